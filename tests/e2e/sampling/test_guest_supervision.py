"""CPUs that come and go, and a kernel that throttles. Only a guest may be treated like this."""

import pytest

from harness.workloads import ENDLESS_MS

SWITCH = "/sys/devices/system/cpu/cpu1/online"


@pytest.fixture
def guest(shared_guest):
    shared = shared_guest("6.12-amd64")
    yield shared
    shared.restore()


@pytest.mark.parametrize("before, during", [("0", "1"), ("1", "0 1")],
                         ids=["offline-at-start", "goes-and-returns"])
def test_cpu_that_comes_online_is_sampled(guest, before, during):
    spin = guest.build("spin")
    guest.sh(f"echo {before} > {SWITCH}")
    run = guest.hostprof.start("--comm", "spin", "--group-by", "cpu")

    guest.sh(f"for state in {during}; do echo $state > {SWITCH}; done")
    run.wait_for_log("CPU 1 has come online")
    guest.prepare("taskset", "2", spin, 1000).release().wait()
    recording = run.stop()

    recording.stacks.under("cpu=1").assert_chain("main", "outer", "inner", at_least=10)
    assert not recording.warnings


def test_throttling_is_said_and_the_true_rate_given(guest):
    busy = guest.prepare(guest.build("spin"), ENDLESS_MS).release()
    run = guest.hostprof.start("-p", busy.pid, "-F", 999)

    # The limit can be set only while the kernel is free to change it too.
    guest.sh("cd /proc/sys/kernel; echo 99 > perf_cpu_time_max_percent; "
             "echo 250 > perf_event_max_sample_rate")
    run.wait_for_log("the kernel is throttling cpu-clock")
    guest.let_work(busy.pid, 1)
    summary = run.stop().summary

    assert summary["throttled_s"] > 0 and summary["frequency_hz"] < 950
    lowered = guest.hostprof.record("-p", busy.pid, "-F", 999, "-d", "200ms")
    assert lowered.lines("perf_event_max_sample_rate") and lowered.summary["frequency_hz"] <= 250
