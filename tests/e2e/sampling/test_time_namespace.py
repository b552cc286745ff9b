"""hostprof in a time namespace, where its clock differs from that of the kernel's events."""

import time

import pytest

from harness.stacks import Stacks
from harness.waiting import wait_until
from harness.workloads import build


@pytest.fixture(params=["behind", "ahead"])
def shifted(request):
    """The command that shifts the clocks. They may not go below zero."""
    seconds = -int(time.monotonic() * 0.9) if request.param == "behind" else 100_000
    return ["unshare", "--time", f"--monotonic={seconds}", f"--boottime={seconds}", "--fork"]


def test_wall_time_is_all_there(hostprof, busy, shifted):
    recording = hostprof.record("--mode", "wall", "-p", busy.pid, "-d", "1s", prefix=shifted)

    assert recording.stacks.holding("main", "outer", "inner").total() == pytest.approx(
        recording.summary["duration_s"] * 1e6, rel=0.3)


def test_each_interval_of_the_agent_has_its_samples(hostprof, busy, shifted, tmp_path):
    folder = tmp_path / "profiles"
    hostprof.launch("agent", "-p", busy.pid, "-F", 199, "--interval", "1s", "--format", "collapsed",
                    "--output-dir", folder, prefix=shifted)

    def intervals():
        return sorted(path for path in folder.glob("*.folded") if path.stem != "latest")

    wait_until(lambda: len(intervals()) >= 3, "three intervals are written")
    for path in intervals()[1:3]:
        Stacks.parse(path.read_text()).assert_chain("main", "outer", "inner", at_least=3)


def test_program_that_starts_and_ends_is_named(hostprof, shifted):
    recording = hostprof.record("--", build("spin"), 200, prefix=shifted)

    recording.stacks.assert_chain("main", "outer", "inner")
