"""The replay of tests/scale, which fails unless every stack comes out as it was made."""

import subprocess

import pytest

from harness.paths import BUILD


@pytest.mark.parametrize("scenario, samples", [
    ("base", 15000),
    pytest.param("agent", 150000, marks=pytest.mark.slow),
    pytest.param("all*10", 50000, marks=pytest.mark.slow),
])
def test_a_large_host_is_profiled_in_full(scenario, samples):
    result = subprocess.run([BUILD / "scale/replay", "-r", "1", "-n", str(samples), scenario],
                            capture_output=True, text=True)

    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines()[-1].startswith(scenario)
