"""Off-CPU and wall time on other kernels and on arm64."""

import pytest

from harness.sandboxes.guests import FIRST_IN_LINE, MATRIX
from harness.stacks import UNKNOWN, is_kernel
from harness.times import (IO_WAIT, SLEEP, assert_time, assert_whole_run, ending_in, on_cpu,
                           read_stopwatches)
from waits.test_off_cpu import assert_waits

USUAL = (("5.10-amd64", "off-cpu"), ("5.10-arm64", "off-cpu"), ("6.12-amd64", "wall"))


@pytest.mark.parametrize("kernel, mode", [
    pytest.param(kernel, mode, marks=() if (kernel, mode) in USUAL else pytest.mark.slow)
    for kernel in MATRIX for mode in ("off-cpu", "wall")])
def test_waits_of_the_whole_host(shared_guest, kernel, mode):
    guest = shared_guest(kernel)
    guest.prepare(guest.build("waits", name="sleeper"))
    workload = guest.prepare(guest.build("waits"), "mutex", "pipe", "vfork", "crowd")

    run = guest.hostprof.launch_recording("--mode", mode, prefix=FIRST_IN_LINE)
    run.wait_for_log("hostprof: sampling")
    truth = read_stopwatches(workload.release().wait())
    recording = run.stop()
    guest.restore()

    stacks = recording.stacks
    assert not recording.warnings
    for caller, function in (("contender", "take_lock"), ("await_writer", "read_pipe")):
        assert_waits(stacks, SLEEP, caller, function)
        assert_time(stacks.holding(function), truth[function].off_cpu_us, within=0.3)
    assert_waits(stacks, IO_WAIT, "spawn", "lend_memory")
    assert_waits(stacks, SLEEP, "main", "await_release")
    assert_whole_run(stacks.under("sleeper").holding("await_release"), recording, within=0.1)
    # Its wait from before the run has no stack if it ends before the first sweep.
    asleep = ending_in(stacks.under("kthreadd"), SLEEP)
    asleep.where(lambda stack: stack[1:-1] != (UNKNOWN,)).assert_all(
        lambda stack: "kthreadd_[k]" in stack and all(map(is_kernel, stack[1:-1])),
        at_least=0.8 * asleep.total() or 1)
    assert bool(on_cpu(stacks.holding("crowded_work"))) == (mode == "wall")
