"""What is freed, moved and mapped is counted once, at the right stack."""

import os
import signal

import pytest

from harness.waiting import wait_until
from harness.workloads import build
from heap.test_harmless import patched_bytes
from heap.test_leaks import HEAP, MIB

COUNT = 40
EVERY_BLOCK = (*HEAP, "-c", "64K")


def mib_by_caller(stacks):
    """Of those that have a block of their own."""
    names = ("kept", "passed_on", "in_child", "first_size", "grown", "shrunk", "refused", "mapped",
             "halved", "reserved", "remapped")
    return {name: stacks.holding(name).total() / MIB for name in names if stacks.holding(name)}


@pytest.mark.parametrize("flags", [(), ("-Wl,--no-as-needed", "-ljemalloc")],
                         ids=["glibc", "jemalloc"])
@pytest.mark.parametrize("way, mib", [
    ("thread", {"kept": COUNT}),
    ("realloc", {"grown": 3 * COUNT, "shrunk": COUNT / 2, "kept": COUNT}),
    ("map", {"kept": COUNT, "mapped": COUNT, "remapped": 2 * COUNT, "halved": COUNT / 2}),
], ids=["thread", "realloc", "map"])
def test_exact_amounts(hostprof, prepare, way, mib, flags):
    recording = hostprof.follow(prepare(build("blocks", *flags), way), *EVERY_BLOCK)

    assert mib_by_caller(recording.stacks) == mib
    assert recording.stacks.total() / MIB < sum(mib.values()) + 1


def test_forked_child(hostprof, prepare):
    parent = prepare(build("blocks"), "fork")
    run = hostprof.start(*EVERY_BLOCK, "-p", parent.pid, "--group-by", "pid")
    child = int(parent.release().process.stdout.readline())

    # The breakpoints that it has inherited go at its first call.
    wait_until(lambda: patched_bytes(child) == patched_bytes(parent.pid), "it has its own")
    os.kill(child, signal.SIGUSR1)
    stacks = run.finish().stacks

    assert mib_by_caller(stacks.under(f"pid={parent.pid}")) == {"kept": COUNT}
    assert mib_by_caller(stacks.under(f"pid={child}")) == {"in_child": COUNT / 2}


@pytest.mark.slow
def test_a_full_table_is_counted_as_lost(hostprof, prepare):
    recording = hostprof.follow(prepare(build("blocks"), "fill"), *HEAP, "-c", "1")
    account = recording.account

    assert account["lost"]["heap_full"] > 1000
    assert recording.lines("raise -c")


@pytest.mark.parametrize("arguments, pattern", [
    ((), "-p"),
    (("-F", "99", "-p", "1"), "-F"),
    (("-e", "cycles", "-p", "1"), "-e"),
    (("-c", "0", "-p", "1"), "-c"),
])
def test_usage(hostprof, arguments, pattern):
    hostprof.run(*HEAP, *arguments).assert_refused(2, pattern)


def test_a_stripped_static_program_is_refused(hostprof, prepare):
    workload = prepare(build("leak", "-static", "-s"))

    hostprof.run(*HEAP, "-p", workload.pid).assert_refused(2, "found no allocator")
