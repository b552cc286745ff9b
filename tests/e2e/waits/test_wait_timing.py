"""The timing of waits in BPF: execs, crowds, and a host that cannot sweep."""

import os
import re
import signal
import time
from pathlib import Path

import pytest

from harness.languages.python import python_command
from harness.processes import stat_fields
from harness.stacks import TRUNCATED
from harness.times import SLEEP, US_PER_S, assert_time, ending_in, read_stopwatches
from harness.workloads import ENDLESS_MS, build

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


def follow_crowd(hostprof, prepare, crowd_arguments, *options):
    """Gives the recording, and the workload's stopwatches."""
    workload = prepare(build("crowd"), *crowd_arguments)
    recording = hostprof.follow(workload, "--mode", "wall", "-F", 99, *options)
    return recording, read_stopwatches(workload.wait())


def assert_all_time_is_counted(recording, watches):
    lost_us = recording.summary["time"]["lost_s"] * US_PER_S
    # No thread can time its own exit, at which thousands wait for one another.
    assert (0.98 * watches["lives"].wall_us < recording.stacks.total() + lost_us
            < 1.02 * watches["joined"].wall_us)


def test_2000_busy_threads(hostprof, prepare):
    recording, watches = follow_crowd(hostprof, prepare, (2000, 3000))

    assert_all_time_is_counted(recording, watches)
    true = recording.stacks.where(lambda stack: "member" in stack and TRUNCATED not in stack)
    assert true.total() > 0.9 * watches["lives"].wall_us


@pytest.mark.slow
def test_10000_threads_that_start_later(hostprof, prepare):
    recording, watches = follow_crowd(hostprof, prepare, (10000, 1000, 1_500_000))

    assert not recording.lines("too many threads")
    assert_all_time_is_counted(recording, watches)


@pytest.mark.slow
@pytest.mark.parametrize("threads, nap_us", [(10000, 700_000), (2000, 2000)])
def test_threads_that_outlast_the_run_add_up_to_their_ages(hostprof, prepare, threads, nap_us):
    workload = prepare(build("crowd"), threads, ENDLESS_MS, nap_us)
    run = hostprof.start("--mode", "wall", "-F", 99, "-p", workload.pid, "-d", 4)
    start_s = time.clock_gettime(time.CLOCK_BOOTTIME)
    workload.release()
    recording = run.finish()
    workload.process.send_signal(signal.SIGSTOP)

    duration_s = recording.summary["duration_s"]
    births_s = [int(stat_fields(f"{workload.pid}/task/{tid}")[19]) / os.sysconf("SC_CLK_TCK")
                for tid in os.listdir(f"/proc/{workload.pid}/task")]
    ages_s = sum(min(max(start_s + duration_s - birth_s, 0), duration_s) for birth_s in births_s)
    counted_s = recording.stacks.total() / US_PER_S + recording.summary["time"]["lost_s"]
    assert counted_s == pytest.approx(ages_s, rel=0.03)


def test_threads_without_room_are_counted(hostprof, prepare):
    host_threads = int(re.search(r"/(\d+)", Path("/proc/loadavg").read_text())[1])
    recording, watches = follow_crowd(hostprof, prepare,
                                      (2 * host_threads + 10000, 1000, 1_500_000),
                                      "-K", "--max-memory", "48M")

    [missing] = re.findall(r"(\d+) waits count as lost", "\n".join(recording.warnings))
    assert int(missing) > 1000
    assert_all_time_is_counted(recording, watches)


def test_waits_are_timed_where_seccomp_prevents_sweeps(hostprof):
    # Without --seccomp-bpf each system call is a wait, and so many leave the sleep to a sweep.
    denied = ["strace", "--seccomp-bpf", "-f", "-o", "/dev/null", "-e", "trace=faccessat2",
              "-e", "inject=faccessat2:error=EPERM"]

    recording = hostprof.record(*OFF_CPU, "--", "sleep", "0.3", prefix=denied)

    assert "already asleep are not shown" in "".join(recording.warnings)
    assert_time(ending_in(recording.stacks.holding("clock_nanosleep"), SLEEP), 300_000)
