"""LuaJIT on other kernels and on arm64, from Debian's packages in guests."""

import signal

import pytest

from harness.languages.lua import has_chain, running, script
from harness.sandboxes.guest_roots import install
from harness.sandboxes.guests import MATRIX
from harness.stacks import is_kernel
from harness.workloads import ENDLESS_MS
from runtimes.test_luajit import assert_less_usual_frames, assert_true_callers

pytestmark = pytest.mark.slow


def start(guest, suite, flag, name, *arguments):
    command = install(guest, suite, "/usr/bin/luajit", ("luajit", "libgcc-s1"), (),
                      [script(name), script("workload")])
    return guest.prepare(*command, flag, f"/app/{name}.lua", *arguments)


@pytest.mark.parametrize("flag", ["-jon", "-joff"])
@pytest.mark.parametrize("kernel", MATRIX)
def test_known_chain(shared_guest, kernel, flag):
    guest = shared_guest(kernel)
    workload = start(guest, "bookworm", flag, "chain", ENDLESS_MS)

    guest.let_work(workload.release().pid, 0.3)
    run = guest.hostprof.start("-p", workload.pid, "--lines")
    guest.let_work(workload.pid, 1.5)
    recording = run.stop()
    # That has programs of its own, for the verifier to take or refuse.
    with_waits = guest.hostprof.record("-p", workload.pid, "--mode", "wall", "-d", "300ms")
    workload.process.send_signal(signal.SIGKILL)

    # A starved guest handles its interrupts in bursts, which weigh on one place in the program.
    recording.stacks.where(lambda stack: not is_kernel(stack[-1])).assert_most(has_chain, 0.97,
                                                                               at_least=100)
    assert running(with_waits.stacks, "heavy")
    assert not recording.warnings and not with_waits.warnings


@pytest.mark.parametrize("flag", ["-jon", "-joff"])
@pytest.mark.parametrize("suite", ["bookworm", "trixie"])
def test_less_usual_frames_on_arm64(shared_guest, suite, flag):
    guest = shared_guest("5.10-arm64")

    stacks = guest.hostprof.follow(start(guest, suite, flag, "rarities", 1000)).stacks

    assert_less_usual_frames(stacks, flag == "-joff", at_least=20)


def test_samples_in_the_midst_of_calls_on_arm64(shared_guest):
    guest = shared_guest("5.10-arm64")

    stacks = guest.hostprof.follow(start(guest, "bookworm", "-joff", "calls", 8000)).stacks

    assert_true_callers(stacks, 0.9, at_least=300)
