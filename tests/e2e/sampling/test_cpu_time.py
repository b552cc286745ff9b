"""The CPU time in a profile is what the threads' own clocks say, and only a clock gives any."""

import gzip
import os

import pytest

from harness.workloads import ENDLESS_MS, build


def profiled_cpu_s(recording, function):
    return recording.stacks.holding(function).total() * recording.summary["period"] / 1e9


def test_an_idle_cpu_changes_nothing(boot):
    """In a guest, since the other CPU must be idle, and at a limit that only an idle CPU reaches:
    eight samples between two ticks."""
    guest = boot("6.12-amd64")
    guest.sh("cd /proc/sys/kernel; echo 99 > perf_cpu_time_max_percent; "
             "echo 2000 > perf_event_max_sample_rate; echo 0 > perf_cpu_time_max_percent")
    workload = guest.prepare("taskset", "1", guest.build("spin"), 2000)

    recording = guest.hostprof.watch([workload], "-F", 199)

    assert not recording.lines("throttling")
    assert recording.summary["frequency_hz"] == 199


@pytest.mark.parametrize("rate_hz", [999, 10_000])
def test_cpu_time_is_that_of_the_threads_clock(hostprof, prepare, rate_hz):
    workload = prepare(build("bursts"), 1, 1000)
    run = hostprof.start("-p", workload.pid, "-F", rate_hz)
    true_s = int(workload.release().wait()) / 1e6
    recording = run.finish()

    assert recording.summary["frequency_hz"] == rate_hz and not recording.lines("throttling")
    assert profiled_cpu_s(recording, "burst") == pytest.approx(true_s, rel=0.2)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_a_sample_does_not_see_what_that_of_another_cpu_has_caused(hostprof, prepare):
    workload = prepare(build("echo"), 1000)
    recording = hostprof.follow(workload, "-F", 199)
    true_percent = int(workload.wait())

    listening = recording.stacks.holding("listen")
    print(true_percent, listening.holding("react").total(), listening.total())
    assert listening.total() > 100
    assert 100 * listening.holding("react").total() / listening.total() < true_percent + 20


def test_the_agent_gives_the_true_rate_of_a_throttled_interval(shared_guest):
    guest = shared_guest("6.12-amd64")
    busy = guest.prepare(guest.build("spin"), ENDLESS_MS).release()
    run = guest.hostprof.launch("agent", "-p", busy.pid, "-F", 999, "--max-cpu", 100,
                                "--interval", "1s", "--format", "pprof", "--output-dir", "/tmp/out")
    run.wait_for_log("hostprof: sampling")

    guest.sh("cd /proc/sys/kernel; echo 99 > perf_cpu_time_max_percent; "
             "echo 250 > perf_event_max_sample_rate")
    run.wait_for_log("the kernel is throttling cpu-clock")
    written = int(guest.sh("ls /tmp/out | wc -l"))
    guest.wait_until(f"[ $(ls /tmp/out | wc -l) -ge {written + 3} ]")
    profile = gzip.decompress(guest.machine.read(guest.sh("realpath /tmp/out/latest.*").strip()))
    guest.restore()

    rate_hz = int(profile.partition(b"#hostprof.frequency_hz=")[2][:3])
    assert 100 <= rate_hz < 950


def test_cycles_are_not_called_time(shared_guest):
    guest = shared_guest("6.1-arm64")
    run = guest.hostprof.launch("-e", "cycles", "-o", "/tmp/cycles.pb.gz", "--",
                                guest.build("spin"), 500)

    assert run.outcome().status == 0
    profile = gzip.decompress(guest.machine.read("/tmp/cycles.pb.gz"))
    # Fields 6, the string table.
    assert b"\x32\x06cycles" in profile and b"\x32\x05count" in profile
    assert b"nanoseconds" not in profile
