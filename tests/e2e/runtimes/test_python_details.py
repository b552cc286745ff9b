"""What differs between interpreters: line tables, shim frames, trampolines and cold code."""

import os
import subprocess
from pathlib import Path

import pytest

from harness.languages.python import (OTHER_PYTHONS, functions, interpreter, python_command,
                                      python_frames, python_prefix, running, script, version_of)
from harness.paths import BUILD

pytestmark = pytest.mark.slow

WORK_MS = 400


@pytest.mark.parametrize("python", OTHER_PYTHONS)
def test_line_tables_agree_with_the_interpreter(python):
    subprocess.run([BUILD / "unit/runtime/cpython/lines_test"], check=True,
                   env={**os.environ, "TEST_PYTHON": str(interpreter(python))})


@pytest.mark.parametrize("python", ["3.12", "3.13", "3.14", "3.15"])
def test_perf_trampolines_are_crossed_and_not_shown(hostprof, prepare, python):
    workload = prepare(interpreter(python), "-X", "perf", *script("shop"), WORK_MS)
    perf_map = Path(f"/tmp/perf-{workload.pid}.map")

    try:
        stacks = hostprof.follow(workload).stacks
        assert "py::Cart.total" in perf_map.read_text()
    finally:
        perf_map.unlink(missing_ok=True)

    stacks.holding("deflate").assert_all(
        lambda stack: stack[1] == "_start"
        and functions(stack) == ("<module>", "main", "checkout", "Cart.total", "pack")
        and not any(name.endswith("_[j]") for name in stack), at_least=20)


@pytest.mark.parametrize("python", [python for python in OTHER_PYTHONS if python != "3.9"])
def test_no_shim_stands_under_a_constructor(hostprof, prepare, python):
    workload = prepare(*python_command("rarities", "construct", WORK_MS, python=python))
    init = "Item.__init__" if version_of(python) >= (3, 11) else "__init__"

    stacks = hostprof.follow(workload).stacks

    running(stacks, init).assert_all(
        lambda stack: functions(stack) == ("<module>", "construct", init), at_least=20)


def test_cold_part_of_a_stripped_loop(hostprof, prepare, tmp_path):
    """3.9 is the version whose loops are known by their code alone."""
    stripped = tmp_path / "python"
    subprocess.run(["strip", "-o", stripped, interpreter("3.9")], check=True)
    home = f"PYTHONHOME={python_prefix('3.9')}"
    workload = prepare("env", home, stripped, *script("rarities"), "multiply", WORK_MS)

    stacks = hostprof.follow(workload).stacks

    running(stacks, "__imatmul__").assert_all(
        lambda stack: stack[1] != "[truncated]" and len(python_frames(stack)) == 3, at_least=20)
