"""What is freed, moved and mapped is counted once, at the right stack."""

import os
import signal

import pytest

from harness.waiting import wait_until
from harness.workloads import build
from heap.test_harmless import patched_bytes
from heap.test_leaks import HEAP, MIB

COUNT = 40
JOB_COUNT = 3
MAX_PROCESSES = 128
EVERY_BLOCK = (*HEAP, "-c", "64K")


def mib_by_caller(stacks):
    """Of those that have a block of their own."""
    names = ("kept", "passed_on", "in_child", "first_size", "grown", "shrunk", "refused", "mapped",
             "halved", "reserved", "remapped", "committed")
    return {name: stacks.holding(name).total() / MIB for name in names if stacks.holding(name)}


@pytest.mark.parametrize("flags", [(), ("-Wl,--no-as-needed", "-ljemalloc")],
                         ids=["glibc", "jemalloc"])
@pytest.mark.parametrize("way, mib", [
    ("thread", {"kept": COUNT}),
    ("realloc", {"grown": 3 * COUNT, "shrunk": COUNT / 2, "kept": COUNT}),
    ("map", {"kept": COUNT, "mapped": COUNT, "remapped": 2 * COUNT, "halved": COUNT / 2}),
    ("protect", {"committed": COUNT, "halved": COUNT / 2, "mapped": COUNT}),
    ("earlier", {"committed": COUNT, "remapped": 2 * COUNT}),
], ids=["thread", "realloc", "map", "protect", "earlier"])
def test_exact_amounts(hostprof, prepare, way, mib, flags):
    recording = hostprof.follow(prepare(build("blocks", *flags), way), *EVERY_BLOCK)

    assert mib_by_caller(recording.stacks) == mib
    assert recording.stacks.total() / MIB < sum(mib.values()) + 1


def start_child(parent):
    child = int(parent.process.stdout.readline())

    # The breakpoints that it has inherited go at its first call.
    wait_until(lambda: patched_bytes(child) == patched_bytes(parent.pid), "it has its own")
    os.kill(child, signal.SIGUSR1)
    return child


def test_forked_child(hostprof, prepare):
    parent = prepare(build("blocks"), "fork")
    run = hostprof.start(*EVERY_BLOCK, "-p", parent.pid, "--group-by", "pid")
    child = start_child(parent.release())
    stacks = run.finish().stacks

    assert mib_by_caller(stacks.under(f"pid={parent.pid}")) == {"kept": COUNT}
    assert mib_by_caller(stacks.under(f"pid={child}")) == {"in_child": COUNT / 2}


def test_processes_that_came_one_after_another_do_not_add_up(hostprof, prepare):
    parent = prepare(build("blocks"), "jobs")
    run = hostprof.start(*EVERY_BLOCK, "-p", parent.pid)
    parent.release()
    for _ in range(JOB_COUNT):
        start_child(parent)
    recording = run.finish()

    assert mib_by_caller(recording.stacks) == {"in_child": COUNT}
    assert recording.summary["heap"]["alloc_bytes"] >= JOB_COUNT * COUNT * MIB


def test_processes_past_the_limit_get_no_breakpoint(hostprof, prepare):
    pids = [prepare(build("blocks"), "map").pid for _ in range(MAX_PROCESSES + 1)]
    run = hostprof.start(*HEAP, "-p", ",".join(map(str, pids)))

    assert patched_bytes(pids[-2]) and not patched_bytes(pids[-1])
    assert f"process {pids[-1]} is left out" in run.stop().warnings[0]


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
