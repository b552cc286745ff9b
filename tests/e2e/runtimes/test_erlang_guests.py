"""Erlang on other kernels and on arm64, from Debian's packages in guests."""

import signal
from pathlib import PurePosixPath

import pytest

from harness.languages.erlang import DEBIANS, LIBRARIES, PROGRAMS, compiled, erl, running
from harness.languages.scripts import is_whole
from harness.sandboxes.guest_roots import folders_of, install
from harness.sandboxes.guests import MATRIX
from runtimes.test_erlang import assert_c_on_erlang, assert_only_true_callers, has_chain, nif_library

ROOT = PurePosixPath("/usr/lib/erlang")

pytestmark = pytest.mark.slow


def install_erlang(guest, suite):
    """Gives the root, and the command that runs a workload."""
    packages = ("erlang-base", *LIBRARIES)
    [erts] = (folders_of(guest, suite, packages)[0] / str(ROOT)[1:]).glob("erts-*")
    programs = ROOT / erts.name / "bin"
    patterns = [*(programs / name for name in PROGRAMS), ROOT / "bin/no_dot_erlang.boot",
                ROOT / "lib/kernel-*/ebin/*", ROOT / "lib/stdlib-*/ebin/*"]
    chroot, root, _ = install(
        guest, suite, f"{programs}/beam.smp", packages, [str(path)[1:] for path in patterns],
        [*compiled(DEBIANS).iterdir(), nif_library(guest.compiler).with_suffix(".so")])
    *environment, erlexec = erl(ROOT, programs)[:7]
    return root, [*environment, chroot, root, erlexec, *erl(ROOT, programs)[7:], "-pa", "/app",
                  "-run", "workload", "main"]


def record(guest, command, *options, cpu_s):
    workload = guest.prepare(*command)
    guest.let_work(workload.release().pid, 0.3)
    run = guest.hostprof.start("-p", workload.pid, *options)
    guest.let_work(workload.pid, cpu_s)
    recording = run.stop()
    workload.process.send_signal(signal.SIGKILL)
    assert not recording.warnings
    return recording.stacks


@pytest.mark.parametrize("kernel", MATRIX)
def test_known_chain(shared_guest, kernel):
    """The wait modes have programs of their own, for the verifier to take or refuse."""
    guest = shared_guest(kernel)
    root, command = install_erlang(guest, "bookworm")

    stacks = record(guest, [*command, "shop"], "--lines", cpu_s=2)
    with_waits = record(guest, [*command, "shop"], "--mode", "wall", cpu_s=0.3)
    guest.sh(f"rm -r {root}")

    stacks.assert_most(has_chain, 0.9, at_least=100)
    assert any("shop:heavy/2 (shop.erl:" in stack[-1] for stack in stacks)
    assert running(with_waits, "shop:heavy/2")
    with_waits.assert_most(is_whole, 0.9, at_least=1)


@pytest.mark.parametrize("suite", ["bookworm", "trixie"])
def test_calls_on_arm64(shared_guest, suite):
    guest = shared_guest("6.1-arm64")
    root, command = install_erlang(guest, suite)

    in_c = record(guest, [*command, "natives", "/app/nifs"], cpu_s=8)
    calls = record(guest, [*command, "calls"], cpu_s=6)
    guest.sh(f"rm -r {root}")

    assert_c_on_erlang(in_c, share=0.95, at_least=5)
    assert_only_true_callers(calls, at_least=300)
    calls.assert_most(is_whole, 0.95, at_least=300)
