"""Counts are true to the time spent, and every sample is accounted for."""

import signal
import subprocess
from pathlib import Path

import pytest

from harness.hostprof import RATE_HZ
from harness.processes import cpu_seconds, let_work
from harness.stacks import TRUNCATED, user_frames
from harness.workloads import ENDLESS_MS, FRAME_POINTERS, build


@pytest.mark.parametrize("unwind, flags", [("full", ()), ("fp", FRAME_POINTERS)])
def test_shares_and_count_match_cpu_time(hostprof, prepare, unwind, flags):
    workload = prepare(build("shares", *flags))
    stacks = hostprof.follow(workload, "--unwind", unwind).stacks
    cpu_s = int(workload.wait()) / 1000

    for function, share in [("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1)]:
        assert stacks.share(stacks.holding("main", function)) == pytest.approx(share, abs=0.05)
    assert stacks.total() == pytest.approx(cpu_s * RATE_HZ, rel=0.2)


def record_while_stalled(hostprof, workload, cpu_s, *arguments):
    run = hostprof.start("-p", workload.pid, *arguments)
    run.process.send_signal(signal.SIGSTOP)
    let_work(workload.release().pid, cpu_s)
    workload.process.send_signal(signal.SIGSTOP)
    run.process.send_signal(signal.SIGCONT)
    return run.stop()


def test_overflowing_ring_is_counted(hostprof, prepare):
    workload = prepare(build("recursion"), 1000, ENDLESS_MS)
    recording = record_while_stalled(hostprof, workload, 0.6, "-F", 4999)

    assert recording.account["lost"]["ring_full"] > 0
    assert recording.account["taken"] == pytest.approx(cpu_seconds(workload.pid) * 4999, rel=0.3)
    assert any("ring_full" in warning for warning in recording.warnings)
    cut = recording.stacks.holding(TRUNCATED)
    whole = recording.stacks.where(lambda stack: TRUNCATED not in stack)
    whole.assert_chain("main", *["descend"] * 1000, "bottom", at_least=10)
    # The ring's last quarter holds more of these than the rest does of whole ones.
    assert recording.account["truncated"]["stack_cap"] == cut.total() > whole.total()
    cut.assert_all(lambda stack: user_frames(stack)[1:3] == ("descend", "descend"))


def test_draining_a_backlog_takes_no_lock_on_the_address_space(hostprof, prepare, tmp_path):
    workload = prepare(build("recursion"), 1000, ENDLESS_MS)
    run = hostprof.start("-p", workload.pid, "-F", 999)
    let_work(workload.release().pid, 0.01)
    run.process.send_signal(signal.SIGSTOP)
    let_work(workload.pid, 0.2)
    [drain] = [path.parent.name for path in Path(f"/proc/{run.pid}/task").glob("*/comm")
               if path.read_text() == "hostprof-drain\n"]
    calls = tmp_path / "calls"
    with subprocess.Popen(["strace", "-p", drain, "-o", calls, "-e", "mprotect,epoll_wait"],
                          stderr=subprocess.PIPE, text=True) as tracer:
        assert "attached" in tracer.stderr.readline()
        run.process.send_signal(signal.SIGCONT)
        let_work(workload.pid, 0.5)
        recording = run.stop()

    assert recording.account["written"] > 100 and "epoll_wait" in calls.read_text()
    assert calls.read_text().count("mprotect") < 10


def is_path_to_tip(stack):
    frames = user_frames(stack)
    return frames[-26:-25] == ("main",) and set(frames[-25:-1]) <= {"zero", "one"}


def assert_frame_pointer_paths(stacks):
    """Not all: at a function's first and last instructions, frame pointers skip its caller."""
    tips = stacks.holding("tip")
    assert tips.total() >= 1000
    assert tips.share(tips.where(is_path_to_tip)) > 0.95, tips


@pytest.mark.slow
def test_50000_distinct_stacks(hostprof, prepare):
    stacks = hostprof.follow(prepare(build("many_stacks"), 3500), "-F", 19997).stacks

    assert len(stacks) >= 50_000
    assert not stacks.holding(TRUNCATED)
    stacks.holding("tip").assert_all(is_path_to_tip, at_least=40_000)


@pytest.mark.slow
def test_50000_distinct_stacks_counted_in_bpf(hostprof, prepare):
    workload = prepare(build("many_stacks", *FRAME_POINTERS), 3500)
    recording = hostprof.follow(workload, "-F", 19997, "--unwind", "fp")

    assert recording.account["taken"] >= 50_000
    assert_frame_pointer_paths(recording.stacks)


def test_overflow_is_counted_with_frame_pointers(hostprof, prepare):
    workload = prepare(build("many_stacks", *FRAME_POINTERS), ENDLESS_MS)
    recording = record_while_stalled(hostprof, workload, 5, "-F", 19997, "--unwind", "fp")

    assert sum(recording.account["lost"].values()) > 0
    assert_frame_pointer_paths(recording.stacks)
