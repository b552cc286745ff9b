"""The timing of waits in BPF: execs, crowds, and a host that cannot sweep."""

import re
from pathlib import Path

import pytest

from harness.languages.python import python_command
from harness.times import SLEEP, assert_time, ending_in

OFF_CPU = ("--mode", "off-cpu")


def test_thread_that_execs_and_so_changes_its_tid(hostprof, prepare):
    recording = hostprof.follow(prepare(*python_command("exec_in_thread", 0.5)), *OFF_CPU)

    assert not recording.warnings
    assert_time(ending_in(recording.stacks.under("sleep"), SLEEP), 500_000)
    # Neither thread of the old program is still taken for waiting.
    old_us = recording.stacks.total() - recording.stacks.under("sleep").total()
    assert old_us < 2 * (recording.summary["duration_s"] * 1e6 - 500_000)


@pytest.mark.slow
def test_threads_from_before_the_run_all_have_room(hostprof, prepare):
    workload = prepare(*python_command("crowd", 5000))

    recording = hostprof.record(*OFF_CPU, "-K", "-p", workload.pid, "-d", "1")

    assert not recording.warnings
    assert_time(recording.stacks, 5001 * recording.summary["duration_s"] * 1e6, within=0.02)


@pytest.mark.slow
def test_threads_without_room_are_counted(hostprof, prepare):
    host_threads = int(re.search(r"/(\d+)", Path("/proc/loadavg").read_text())[1])
    run = hostprof.start(*OFF_CPU, "-K")

    prepare(*python_command("crowd", 2 * host_threads + 6000))

    [missing] = re.findall(r"(\d+) waits are missing", "\n".join(run.stop().warnings))
    assert int(missing) > 1000


def test_waits_are_timed_where_seccomp_prevents_sweeps(hostprof):
    # Without --seccomp-bpf each system call is a wait, and so many leave the sleep to a sweep.
    denied = ["strace", "--seccomp-bpf", "-f", "-o", "/dev/null", "-e", "trace=faccessat2",
              "-e", "inject=faccessat2:error=EPERM"]

    recording = hostprof.record(*OFF_CPU, "--", "sleep", "0.3", prefix=denied)

    assert "already asleep are not shown" in "".join(recording.warnings)
    assert_time(ending_in(recording.stacks.holding("clock_nanosleep"), SLEEP), 300_000)
