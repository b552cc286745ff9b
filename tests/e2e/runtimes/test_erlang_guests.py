"""Erlang on other kernels and on arm64, from Debian's packages in guests."""

import signal
import subprocess
from contextlib import contextmanager
from pathlib import PurePosixPath

import pytest

from harness.languages.erlang import DEBIANS, LIBRARIES, PROGRAMS, compiled, erl, running
from harness.languages.scripts import is_whole
from harness.sandboxes.guest_roots import folders_of, install
from harness.sandboxes.guests import MATRIX
from runtimes.test_erlang import (assert_c_on_erlang, assert_only_true_callers, has_chain,
                                  nif_library)

ROOT = PurePosixPath("/usr/lib/erlang")


def install_erlang(guest, suite):
    """Gives the root, and the command that runs a workload."""
    packages = ("erlang-base", *LIBRARIES)
    files = folders_of(guest, suite, packages)[0] / ROOT.relative_to("/")
    programs = ROOT / next(files.glob("erts-*")).name / "bin"
    chroot, root, _ = install(guest, suite, f"{programs}/beam.smp", packages,
                              app_files=[nif_library(guest.compiler).with_suffix(".so")])
    # An emulated guest takes half a second for each file that is sent to it.
    names = [*(programs.relative_to(ROOT) / name for name in PROGRAMS), "bin/no_dot_erlang.boot",
             *(path.relative_to(files) for path in files.glob("lib/*/ebin")
               if path.parent.name.startswith(("kernel-", "stdlib-")))]
    guest.machine.write(f"{root}/erlang.tar", subprocess.check_output(
        ["tar", "-c", "-C", files, *names, "-C", compiled(DEBIANS), "."]))
    guest.sh(f"tar -xf {root}/erlang.tar -C {root}{ROOT}")
    # Without that, BEAM tries to open it for ever.
    guest.sh(f"mkdir {root}/dev; mknod {root}/dev/null c 1 3; head -c 1 /dev/random >/dev/null")

    command = erl(ROOT, programs)
    at = command.index(f"{programs}/erlexec")
    return root, [*command[:at], chroot, root, *command[at:], "-pa", ROOT,
                  "-run", "workload", "main"]


@contextmanager
def working(guest, *command):
    workload = guest.prepare(*command)
    guest.let_work(workload.release().pid, 0.3)
    yield workload
    workload.process.send_signal(signal.SIGKILL)


def record(guest, workload, *options, cpu_s):
    run = guest.hostprof.start("-p", workload.pid, *options)
    guest.let_work(workload.pid, cpu_s)
    recording = run.stop()
    assert not recording.warnings
    return recording.stacks


@pytest.mark.parametrize("kernel", [pytest.param("5.10-amd64", marks=pytest.mark.slow),
                                    "5.10-arm64"])
def test_a_lookalike_keeps_its_native_frames(shared_guest, kernel):
    """It has the sampler loaded, and takes a fraction of the time that BEAM needs to start."""
    guest = shared_guest(kernel)
    workload = guest.prepare(guest.build("lookalike", "-rdynamic"), 500)

    recording = guest.hostprof.follow(workload)

    assert recording.process(workload.pid)["runtime"] == "beam"
    assert not recording.warnings
    recording.stacks.assert_chain("main", "pretend", at_least=20)


@pytest.mark.slow
@pytest.mark.parametrize("kernel", MATRIX)
def test_known_chain(shared_guest, kernel):
    guest = shared_guest(kernel)
    root, command = install_erlang(guest, "bookworm")

    with working(guest, *command, "shop") as workload:
        stacks = record(guest, workload, "--lines", cpu_s=2)
        # That has programs of its own, for the verifier to take or refuse.
        with_waits = record(guest, workload, "--mode", "wall", cpu_s=0.3)
    guest.sh(f"rm -r {root}")

    # Emulation makes the scheduler, which runs between Erlang's functions, a tenth of the work.
    stacks.where(lambda stack: "erts_schedule" not in stack).assert_most(has_chain, 0.95,
                                                                         at_least=100)
    assert any("shop:heavy/2 (shop.erl:" in stack[-1] for stack in stacks)
    assert running(with_waits, "shop:heavy/2")
    with_waits.assert_most(is_whole, 0.9, at_least=1)


@pytest.mark.slow
@pytest.mark.parametrize("suite", ["bookworm", "trixie"])
def test_calls_on_arm64(shared_guest, suite):
    guest = shared_guest("6.1-arm64")
    root, command = install_erlang(guest, suite)

    with working(guest, *command, "natives", "/app/nifs") as workload:
        in_c = record(guest, workload, cpu_s=8)
    with working(guest, *command, "calls") as workload:
        calls = record(guest, workload, cpu_s=6)
    guest.sh(f"rm -r {root}")

    assert_c_on_erlang(in_c, share=0.95, at_least=5)
    assert_only_true_callers(calls, at_least=300)
    calls.assert_most(is_whole, 0.95, at_least=300)
