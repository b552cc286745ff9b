"""Go's heap is read from the runtime's own profile."""

import re
import subprocess

import pytest

from harness.languages.go import DEBIAN_GO, STRIPPED, build_go
from harness.paths import CACHE
from heap.test_leaks import HEAP, MIB

BLOCK_BYTES = 32768
QUICKLY = ("-pace=20us", "-rounds=12000")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_go(tmp_path_factory.mktemp("go"), "heap")


def record(hostprof, workload, *arguments):
    """Ends the recording first, so that the last reading is of all the work."""
    run = hostprof.start(*HEAP, *(arguments or ("-p", workload.pid)))
    workload.process.stdin.write("\n")
    workload.process.stdin.flush()
    assert workload.process.stdout.readline().startswith("kept")
    return run.stop()


def test_it_agrees_with_go(hostprof, prepare, program, tmp_path):
    own = tmp_path / "own.pb.gz"
    recording = record(hostprof, prepare(program, "-wait", "-stay", *QUICKLY, "-profile", own))
    table = subprocess.check_output([DEBIAN_GO, "tool", "pprof", "-top", "-unit=B", own], text=True,
                                    env={"HOME": tmp_path, "GOCACHE": CACHE / "go"})

    assert recording.stacks.holding("main.leak").total() == pytest.approx(
        int(re.search(r"(\d+)B +\S+% +main\.leak\n", table)[1]), rel=0.01)
    assert recording.lines("reading the heap of 1 Go process") and not recording.warnings


def test_garbage_and_the_earlier_heap_are_left_out(hostprof, prepare, program):
    workload = prepare(program, "-wait", "-stay", *QUICKLY, "-garbage=4", "-old=1000")
    recording = record(hostprof, workload)

    assert recording.stacks.share(recording.stacks.holding("main.leak")) > 0.95
    assert not recording.lines("may be garbage")
    assert recording.summary["heap"]["alloc_bytes"] == pytest.approx(5 * 12000 * BLOCK_BYTES,
                                                                     rel=0.1)


def test_what_no_collection_has_judged_is_said_to_be_doubtful(hostprof, prepare, program):
    recording = record(hostprof, prepare("env", "GOGC=off", program, "-wait", "-stay",
                                         "-rounds=1000"))
    heap = recording.summary["heap"]

    assert heap["go_unjudged_bytes"] == heap["inuse_bytes"] > 1000 * BLOCK_BYTES
    assert recording.lines("may be garbage")


def test_with_cgo_the_heap_counts_once_and_mappings_of_c_count_too(hostprof, prepare, tmp_path):
    program = build_go(tmp_path, "heap", "-tags=mapping", STRIPPED, cgo=True)
    stacks = record(hostprof, prepare(program, "-wait", "-stay", "-rounds=300", "-leak=40",
                                      "-garbage=0")).stacks
    in_go = stacks.holding("main.leak").total()

    assert in_go == pytest.approx(12000 * BLOCK_BYTES, rel=0.15)
    assert stacks.total() - in_go == pytest.approx(300 * MIB, rel=0.02)


def test_inlined_calls_stand_once(hostprof, prepare, program):
    workload = prepare(program, "-wait", "-stay", "-rounds=1000")
    stacks = record(hostprof, workload, "-p", workload.pid, "--inlines").stacks

    assert [frame.removesuffix("_[i]") for frame in stacks.most_common(1)[0][0][1:7]] == [
        "runtime.goexit", "runtime.main", "main.main", "main.repeat", "main.leak", "main.block"]


def test_in_a_container(hostprof, prepare, containers, program):
    chosen = containers.create("/heap", "-wait", "-stay", *QUICKLY, files={"/heap": program})
    recording = record(hostprof, prepare(*chosen.command), "--container", chosen.id)

    assert recording.stacks.holding("main.leak").total() == pytest.approx(12000 * BLOCK_BYTES,
                                                                          rel=0.15)


def test_a_command_counts_from_its_start(hostprof, program):
    run = hostprof.launch_recording(*HEAP, "-o", "out.folded", "--", "sh", "-c", '"$@"; true', "sh",
                                    program, "-old=12000", "-leak=0", "-garbage=0", "-stay",
                                    "-rounds=2000", "-pace=500us")

    assert run.finish(profile="out.folded").stacks.holding("main.oldHeap").total() == (
        pytest.approx(12000 * BLOCK_BYTES, rel=0.15))


def test_without_the_profiler(hostprof, prepare, tmp_path):
    program = build_go(tmp_path, "heap", "-tags=noprofiler")
    recording = record(hostprof, prepare(program, "-wait", "-stay", "-rounds=100"))

    assert not recording.stacks and recording.summary["heap"]["go_without_profiler"] == 1
    assert len(recording.warnings) == 1 and "heap profiler is off" in recording.warnings[0]


@pytest.mark.slow
def test_arm64(shared_guest, tmp_path):
    guest = shared_guest("6.1-arm64")
    program = build_go(tmp_path, "heap", STRIPPED, architecture="arm64")
    workload = guest.prepare(program, "-wait", "-rounds=3000", "-pace=2ms", "-rate=65536")
    stacks = guest.hostprof.follow(workload, *HEAP).stacks

    assert stacks.holding("main.main", "main.leak").total() == pytest.approx(3000 * BLOCK_BYTES,
                                                                             rel=0.15)
