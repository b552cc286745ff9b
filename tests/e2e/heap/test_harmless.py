"""A program that is probed does just what it does otherwise."""

import os
import signal
from pathlib import Path

import pytest

from harness.sandboxes.guests import MATRIX
from harness.waiting import wait_until
from harness.workloads import build
from heap.test_leaks import ALLOCATORS, HEAP

STATUS = 7


def patched_bytes(pid):
    """How many bytes of the C library's code differ from the file's."""
    fields = next(line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
                  if " r-xp " in line and "/libc." in line)
    start, end = (int(address, 16) for address in fields[0].split("-"))
    with open(f"/proc/{pid}/mem", "rb") as memory, open(fields[5], "rb") as file:
        ours = os.pread(memory.fileno(), end - start, start)
        files = os.pread(file.fileno(), end - start, int(fields[2], 16))
    return sum(one != other for one, other in zip(ours, files))


def become_busy(workload):
    assert workload.release().process.stdout.readline() == "busy\n"
    return workload


def ending(workload):
    workload.process.send_signal(signal.SIGUSR1)
    return workload.wait(), workload.process.returncode


@pytest.mark.parametrize("is_killed", [False, True], ids=["to-the-end", "killed-midway"])
@pytest.mark.parametrize("allocator", ["glibc", "jemalloc", "tcmalloc"])
def test_seccomp_and_exceptions(hostprof, prepare, allocator, is_killed):
    flags = ALLOCATORS[allocator]["flags"] if allocator in ALLOCATORS else ()
    program = build("guarded", *flags, compiler="g++")
    alone = ending(become_busy(prepare(program)))
    workload, bystander = prepare(program), prepare(program)

    run = hostprof.start(*HEAP, "-p", workload.pid)
    become_busy(workload)
    assert patched_bytes(workload.pid) and not patched_bytes(bystander.pid)
    if is_killed:
        run.process.kill()
        wait_until(lambda: not patched_bytes(workload.pid), "the breakpoints are gone")

    assert ending(workload) == alone and alone[0].endswith(" 0 wrong\n") and alone[1] == STATUS
    assert is_killed or run.finish().summary["heap"]["alloc_bytes"]


@pytest.mark.parametrize("kernel", [
    pytest.param(kernel, marks=() if kernel.startswith("5.10") else pytest.mark.slow)
    for kernel in MATRIX])
def test_other_kernels(shared_guest, prepare, kernel):
    guest = shared_guest(kernel)
    alone, _ = ending(become_busy(prepare(build("guarded", compiler="g++"))))
    workload = guest.prepare(build("guarded", "-static-libstdc++", "-static-libgcc",
                                   compiler=guest.compiler.replace("gcc", "g++")))

    run = guest.hostprof.start(*HEAP, "-p", workload.pid)
    workload.release().process.wait_for_text("stdout", "busy")
    assert "[uprobes]" in guest.sh(f"cat /proc/{workload.pid}/maps")
    run.process.send_signal(signal.SIGKILL)
    run.process.wait()
    workload.process.send_signal(signal.SIGUSR1)

    assert (workload.wait(), workload.process.wait()) == (f"busy\n{alone}", STATUS)
