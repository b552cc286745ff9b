"""An event is used only once it has delivered samples, and at the rate that was asked for."""

import pytest

from benchmark.switch import switch_of
from harness.processes import let_work
from harness.workloads import build

# The second ioctl on an event is the one that enables the probe's.
SILENT_PROBE = ["strace", "-D", "-P", "anon_inode:[perf_event]", "-e", "trace=ioctl",
                "-e", "inject=ioctl:retval=0:when=2"]


def test_event_that_never_fires_is_refused(hostprof):
    run = hostprof.launch("-e", "dummy,alignment-faults", "-d", 1, "-o", "out.folded")

    run.outcome().assert_refused(3, "dummy", "alignment-faults")
    assert sorted(path.name for path in run.folder.iterdir()) == ["stderr", "stdout"]


def test_dummy_alone_is_refused(hostprof):
    hostprof.run("-e", "dummy", "-d", 1).assert_refused(3, "dummy")


def test_clock_that_never_fires_is_refused(hostprof):
    outcome = hostprof.run("-e", "cpu-clock", "-d", 1, prefix=SILENT_PROBE)

    assert outcome.status == 3 and outcome.lines("cpu-clock: opens, but delivers no samples")


def test_clock_whose_interrupts_come_late_is_used(hostprof):
    run = hostprof.launch_recording("--", build("spin"), 200, prefix=SILENT_PROBE)
    let_work(run.wait_for_log("(INJECTED)").pid, 0.2)
    with switch_of(run.pid, lambda _: True) as switch:
        switch.turn(True)

    run.finish().stacks.assert_chain("main", "outer", "inner")


def test_first_event_that_fires_is_used(hostprof, prepare):
    recording = hostprof.follow(prepare(build("spin")), "-e", "alignment-faults,cpu-clock")

    assert recording.summary["event"] == "cpu-clock"
    assert [(tried["event"], tried["result"] == "ok")
            for tried in recording.summary["events_tried"]] == [("alignment-faults", False),
                                                                ("cpu-clock", True)]
    recording.stacks.assert_chain("main", "outer", "inner")


def test_defaults(hostprof, prepare):
    recording = hostprof.launch("--summary", "summary.json", "--", build("spin"), 400).finish()

    assert recording.summary["events_tried"] == [{"event": "cpu-clock", "result": "ok"}]
    assert recording.summary["frequency_hz"] == 99
    recording.stacks.assert_chain("main", "outer", "inner", at_least=10)


def test_task_clock(hostprof, prepare):
    recording = hostprof.follow(prepare(build("spin")), "-e", "task-clock")

    assert recording.summary["event"] == "task-clock"
    recording.stacks.assert_chain("main", "outer", "inner")


def test_idle_target_passes_verification(hostprof, prepare):
    recording = hostprof.record("-p", prepare(build("spin")).pid, "-d", "100ms")

    assert recording.account["taken"] == 0
    assert not recording.errors


def test_no_verify_takes_a_silent_event(hostprof, busy):
    recording = hostprof.record("-e", "alignment-faults", "-c", 1, "--no-verify", "-d", "100ms",
                                "-p", busy.pid)

    assert recording.summary["event"] == "alignment-faults"
    assert recording.account["taken"] == 0


@pytest.mark.parametrize("option, value, samples", [("-F", 499, 200), ("-c", 500_000, 800)])
def test_rate(hostprof, prepare, option, value, samples):
    stacks = hostprof.follow(prepare(build("spin"), 400), option, value).stacks

    assert stacks.total() == pytest.approx(samples, rel=0.3)
