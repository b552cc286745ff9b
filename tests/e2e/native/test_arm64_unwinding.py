"""Stacks on arm64, judged by the call chains in their sources. One guest makes two recordings.

test_kernels.py has what both architectures share, and test_arm64_cpus.py pointer authentication.
"""

import shutil
import subprocess

import pytest

from harness.languages.go import STRIPPED, THREAD_LOCALS, build_go
from harness.sandboxes.guests import FIRST_IN_LINE
from harness.stacks import TRUNCATED, has_run, user_frames
from harness.workloads import SOURCES

SOME = 3
SPIN = ("main", "outer", "inner")
GO_MAIN = ("runtime.goexit", "runtime.main", "main.main")
NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
FRAMELESS_LEAF = ("-nostdlib", "-static", "-fno-omit-frame-pointer", "-momit-leaf-frame-pointer")


@pytest.fixture(scope="module", params=[
    "6.1-arm64",
    *(pytest.param(f"{other}-arm64", marks=pytest.mark.slow) for other in ("5.10", "6.12"))])
def guest(request, shared_guest):
    return shared_guest(request.param)


def build_32_bit(folder, instruction_set):
    program = folder / instruction_set
    subprocess.run(["clang", "--target=armv7-linux-gnueabihf", f"-m{instruction_set}", "-O2",
                    "-nostdlib", "-static", "-fuse-ld=lld", SOURCES / "stacks/freestanding.c",
                    "-o", program], check=True)
    return program


def run_briefly(guest, endless_program):
    pid = int(guest.sh(f"{guest.copy(endless_program)} </dev/null >/dev/null 2>&1 & echo $!"))
    guest.let_work(pid, 0.3)
    guest.sh(f"kill {pid}")


def record(guest, workloads, endless_programs, *options):
    run = guest.hostprof.start(*options, prefix=FIRST_IN_LINE)
    for program in endless_programs:
        run_briefly(guest, program)
    for workload in workloads:
        workload.release()
    for workload in workloads:
        workload.wait()
    print(run.read("stderr"))  # pytest shows it if hostprof has ended early
    return run.stop().stacks


@pytest.fixture(scope="module")
def go_chains(tmp_path_factory):
    return build_go(tmp_path_factory.mktemp("go"), "chains", STRIPPED, architecture="arm64")


@pytest.fixture(scope="module")
def stacks(guest, go_chains, tmp_path_factory):
    build, prepare = guest.build, guest.prepare
    folder = tmp_path_factory.mktemp("programs")
    workloads = [
        prepare(build("signal_handler"), "alternate"),
        prepare(build("spin", *NO_TABLES, name="no_tables"), 200),
        prepare(build("library_calls", "-static", name="static"), "qsort"),
        prepare(build("last_call", "-falign-functions=1", "-fno-toplevel-reorder")),
        prepare(build("big_buffer", "-DBUFFER_KIB=1024")),
        prepare(build("vfork")),
        prepare(build_go(folder, "callbacks", cgo=True, architecture="arm64")),
        prepare(build_go(tmp_path_factory.mktemp("go"), "callbacks", THREAD_LOCALS, cgo=True,
                         architecture="arm64").rename(folder / "thread_locals")),
        prepare(shutil.copy(go_chains, folder / "deep"), "deep", "deep"),
        prepare(go_chains, *["clock"] * 8, "signals", "signals", "growth", "yield",
                "threads", *["statistics"] * 3),
    ]
    endless = [build("freestanding", *FRAMELESS_LEAF),
               *(build_32_bit(folder, name) for name in ("arm", "thumb"))]
    return record(guest, workloads, endless)


@pytest.fixture(scope="module")
def by_frame_pointers(guest, go_chains):
    return record(guest, [guest.prepare(go_chains, "spin")],
                  [guest.build("freestanding", *FRAMELESS_LEAF)], "--unwind", "fp")


def begins(*chain):
    return lambda stack: user_frames(stack)[:len(chain)] == chain


@pytest.mark.parametrize("recording", ["stacks", "by_frame_pointers"])
def test_caller_of_a_leaf_is_in_the_link_register(guest, request, recording):
    request.getfixturevalue(recording).under("freestanding").holding("inner").assert_all(
        begins("_start", "outer", "inner"), at_least=SOME)


def test_caller_of_a_go_leaf_by_frame_pointers(guest, by_frame_pointers):
    if guest.kernel.version == "5.10":
        pytest.skip("this kernel follows only frame records at multiples of 16, and Go's are not")
    by_frame_pointers.holding("main.leaf").assert_all(
        lambda stack: has_run(stack, ("main.main", "main.outer", "main.inner", "main.leaf")),
        at_least=SOME)


@pytest.mark.parametrize("comm, chain", [
    ("no_tables", SPIN),
    ("static", ("main", "call_qsort")),
    ("last_call", ("main", "ends_in_call", "never_returns")),
    ("big_buffer", ("main", "holds_buffer", "below_buffer")),
    ("vfork", ("main", "spawn", "in_child")),
])
def test_chain(stacks, comm, chain):
    stacks.under(comm).assert_chain(*chain, at_least=SOME)


def test_inside_vfork(stacks):
    stacks.where(lambda stack: any("vfork" in frame for frame in user_frames(stack))).assert_all(
        lambda stack: stack[1] == "_start" and has_run(stack, ("main", "spawn")), at_least=SOME)


def test_alternate_signal_stack(stacks):
    stacks.holding("in_handler").assert_all(
        lambda stack: stack[1] == "_start" and has_run(stack, ("main", "interrupted")),
        at_least=SOME)


@pytest.mark.parametrize("comm", ["arm", "thumb"])
def test_32_bit_code_gives_its_innermost_frame_and_says_so(stacks, comm):
    stacks.under(comm).holding("inner").assert_all(
        lambda stack: user_frames(stack) == (TRUNCATED, "inner"), at_least=SOME)


@pytest.mark.parametrize("leaf", ["c_spin", "main.leaf"])
@pytest.mark.parametrize("comm", ["callbacks", "thread_locals"])
def test_goroutine_is_found_from_c_and_back(stacks, comm, leaf):
    stacks.under(comm).holding(leaf).assert_all(
        lambda stack: stack[1] == "runtime.goexit" and {"main.callC", "c_outer"} <= set(stack),
        at_least=SOME)


@pytest.mark.slow
def test_go_library_in_a_c_program(guest, tmp_path):
    library = build_go(tmp_path, "library", "-buildmode=c-shared", cgo=True, architecture="arm64")
    stacks = record(guest, [guest.prepare(guest.build("go_host"), library)], []).under("go_host")

    for leaf in ("c_spin", "main.cold"):
        stacks.holding(leaf).assert_all(
            lambda stack: TRUNCATED not in stack and
            {"call_go", "main.Serve", "c_work"} <= set(stack), at_least=SOME)


def test_go_stack_deeper_than_the_copy(stacks):
    """Before Go 1.21, frame pointers end at the frames that were there when the stack moved."""
    deep = stacks.under("deep").holding("main.leaf")

    deep.assert_all(lambda stack: stack[1] == TRUNCATED or begins(*GO_MAIN)(stack))
    assert deep.holding("main.main.func1", *["main.descend"] * 1001, "main.leaf"), deep


@pytest.mark.parametrize("frames, chain", [
    ("runtime.walltime;__kernel_clock_gettime", (*GO_MAIN, "main.readClock")),
    ("runtime.readmemstats_m", (*GO_MAIN, "main.readMemoryStatistics", "runtime.ReadMemStats")),
    ("internal/runtime/syscall.Syscall6;__kernel_rt_sigreturn;runtime.sigtramp",
     (*GO_MAIN, "main.raiseSignals")),
    ("runtime.copystack", ("runtime.goexit",)),
    ("runtime.gosched_m", ("runtime.mcall",)),
], ids=["vdso", "system-stack", "signal", "growth", "scheduler"])
def test_go_changes_stacks(stacks, frames, chain):
    """The runtime does a little of the same for its own ends."""
    def holds_frames(stack):
        """Go 1.23 has moved its runtime's packages."""
        moved = tuple(frame.replace("runtime/internal", "internal/runtime") for frame in stack)
        return has_run(moved, frames.split(";"))

    if "walltime" in frames and stacks.holding("runtime.walltime", "el0t_64_sync_[k]"):
        pytest.skip("this Go does not use this kernel's vDSO, and makes the system call itself")
    stacks.under("chains").where(holds_frames).assert_most(begins(*chain), share=0.7, at_least=SOME)


def test_go_stacks_are_complete(stacks):
    stacks.under("chains").assert_most(lambda stack: TRUNCATED not in stack, 0.95, at_least=50)


def test_a_new_go_thread_does_not_take_its_parents_caller(stacks):
    assert not stacks.holding(TRUNCATED, "runtime.newosproc", "runtime.clone")
