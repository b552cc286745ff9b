"""An event that falls silent during the run gives way to the next."""

import ctypes
import fcntl
import os
from pathlib import Path

import pytest

from harness.hostprof import RATE_HZ
from harness.processes import let_work
from harness.workloads import build

SYS_PIDFD_GETFD = 438
PERF_EVENT_IOC_DISABLE = 0x2401


def silence_sampling_events(pid):
    """Disables the perf events that hostprof opened first, which are the ones that sample."""
    links = sorted(Path(f"/proc/{pid}/fd").iterdir(), key=lambda link: int(link.name))
    events = [int(link.name) for link in links if "perf_event" in os.path.realpath(link)]
    pidfd = os.pidfd_open(pid)
    for number in events[:len(events) // 2]:
        event = ctypes.CDLL(None).syscall(SYS_PIDFD_GETFD, pidfd, number, 0)
        fcntl.ioctl(event, PERF_EVENT_IOC_DISABLE, 0)
        os.close(event)
    os.close(pidfd)


@pytest.mark.parametrize("events, rate, results", [
    ("cpu-clock,page-faults,task-clock", ("-F", RATE_HZ),
     {"cpu-clock": "stopped delivering samples", "task-clock": "ok"}),
    ("cpu-clock", ("-c", 10**9 // RATE_HZ), {"cpu-clock": "ok"}),
], ids=["next-event", "same-event-again"])
def test_silent_event_is_replaced_at_the_same_rate(hostprof, prepare, busy, events, rate, results):
    later = prepare(build("spin", name="later"), 400)
    run = hostprof.start("-p", f"{busy.pid},{later.pid}", "-e", events, *rate)

    silence_sampling_events(run.pid)
    run.wait_for_log("cpu-clock stopped delivering samples")
    later.release().wait()
    recording = run.stop()

    tried = recording.summary["events_tried"]
    assert {attempt["event"]: attempt["result"] for attempt in tried} == results
    assert recording.summary["event"] == list(results)[-1]
    assert recording.stacks.under("later").total() == pytest.approx(0.4 * RATE_HZ, rel=0.25)


def test_a_rare_event_may_be_silent(hostprof, busy):
    run = hostprof.start("-p", busy.pid, "-e", "page-faults,cpu-clock", "-c", 10**9)
    let_work(busy.pid, 2.5)
    recording = run.stop()

    assert recording.summary["event"] == "page-faults" and not recording.warnings
