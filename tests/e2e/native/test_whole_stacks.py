"""Stacks through code that says nothing of its frames: assembly, what JITs make, and fibers."""

import os
import platform
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import debian
from harness.languages.python import functions, python_command, running
from harness.processes import NOBODY, as_user
from harness.sandboxes.guest_roots import install_library
from harness.sandboxes.guests import FIRST_IN_LINE
from harness.stacks import TRUNCATED, UNKNOWN, has_run, user_frames
from harness.survey import POSTGRES
from harness.workloads import FRAME_POINTERS, SOURCES, build

KERNELS = ("sp_in_register", "sp_in_slot", "empty_tables", "goes_on_elsewhere")
FIBER_STARTS = ("context", "local", "poison", "edge", "stub")
JIT_CHAIN = ("main", "serve", "evaluate", UNKNOWN)


def assert_reaches(stacks, *chain, share=0.98, at_least=50):
    """Nearly all stacks with the chain's last frame are whole, and none has a false caller."""
    def has_true_callers(stack):
        frames = user_frames(stack)
        seen = tuple(frame for frame in frames[:frames.index(chain[-1]) + 1] if frame != TRUNCATED)
        return seen[-len(chain):] == chain[-len(seen):]

    reached = stacks.holding(chain[-1])
    reached.assert_all(has_true_callers, at_least)
    reached.assert_most(lambda stack: stack[1] == "_start" and has_run(stack, chain), share,
                        at_least)


def assert_fiber(stacks, depth=1, at_least=50):
    """The stub has made a call, but has no name."""
    chain = ("task_main", *["handle"] * depth, "crunch")
    stacks.holding("crunch").assert_all(
        lambda stack: has_run(stack[1:len(chain) + 2], chain)
        and (stack[1] == "task_main" or re.fullmatch(r"stub|[\w.]+\+0x\w+", stack[1])), at_least)


@pytest.mark.parametrize("flags", [(), FRAME_POINTERS], ids=["plain", "frame-pointers"])
def test_assembly(hostprof, prepare, flags):
    stacks = hostprof.follow(prepare(build("assembly", *flags), 600)).stacks

    for kernel in KERNELS:
        assert_reaches(stacks, "main", "solve", "multiply", kernel)


def test_openblas(hostprof, prepare):
    [library] = debian.unpacked("libopenblas0-pthread").glob("**/libopenblas.so.0")
    # It picks the same kernels on every machine, if they are to be had.
    choice = ["OPENBLAS_CORETYPE=Nehalem"] if platform.machine() == "x86_64" else []
    workload = prepare("env", f"LD_LIBRARY_PATH={library.parent}:{library.parent.parent}", *choice,
                       "OPENBLAS_NUM_THREADS=1", build("libraries"), "blas")
    stacks = hostprof.follow(workload).stacks

    assert_reaches(stacks, "main", "serve", "multiply", "cblas_dgemm")
    assert stacks.share(stacks.holding("cblas_dgemm")) >= 0.95


@pytest.mark.parametrize("flags", [(), FRAME_POINTERS], ids=["plain", "frame-pointers"])
def test_generated_code_over_stale_return_addresses(hostprof, prepare, flags):
    stacks = hostprof.follow(prepare(build("frameless_jit", *flags), 600)).stacks

    assert_reaches(stacks, *JIT_CHAIN)
    assert_reaches(stacks, *JIT_CHAIN, "helper")


def test_generated_code_that_is_replaced_before_it_can_be_read(hostprof, prepare):
    stacks = hostprof.follow(prepare(build("frameless_jit", "-DNO_DECOYS"), 800, 8)).stacks

    assert_reaches(stacks, *JIT_CHAIN, share=0.75)


def test_a_larger_frame_in_later_code_leads_to_no_false_caller(hostprof, prepare):
    stacks = hostprof.follow(prepare(build("frameless_jit", "-DNO_DECOYS"), 3000, 4)).stacks

    stacks.holding(UNKNOWN).assert_all(
        lambda stack: stack[1:3] == (TRUNCATED, UNKNOWN) or has_run(stack, JIT_CHAIN), at_least=50)


def test_code_that_is_rewritten_to_and_fro_does_not_hide_its_caller(hostprof, prepare):
    """The first samples come before any sign that the code changes."""
    workload = prepare(build("frameless_jit", "-DNO_DECOYS", "-DIN_PLACE"), 3000, 4)
    generated = hostprof.follow(workload).stacks.holding(UNKNOWN)
    whole = generated.where(lambda stack: has_run(stack, JIT_CHAIN))
    wrong = generated.where(
        lambda stack: stack[1:3] != (TRUNCATED, UNKNOWN) and not has_run(stack, JIT_CHAIN))

    assert whole.total() >= 50 and generated.share(whole) >= 0.25, generated
    assert generated.share(wrong) < 0.03, wrong


def test_stale_return_addresses_are_no_callers_of_code_that_is_gone(hostprof, prepare):
    stacks = hostprof.follow(prepare(build("frameless_jit"), 800, 8)).stacks

    stacks.holding(UNKNOWN).assert_all(
        lambda stack: stack[1:3] == (TRUNCATED, UNKNOWN) or has_run(stack, JIT_CHAIN), at_least=50)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 goes by known entries")
@pytest.mark.parametrize("where", ["stale", "nested"])
def test_known_entry_does_not_stand_for_an_unknown_one(hostprof, prepare, where):
    stacks = hostprof.follow(prepare(build("two_entries"), where)).stacks

    assert_reaches(stacks, "main", "wrapper", "calls_plain", UNKNOWN, "first_leaf")
    stacks.holding("second_leaf").assert_all(
        lambda stack: stack[1:4] == (TRUNCATED, UNKNOWN, "second_leaf")
        or has_run(stack, ("calls_jumping", UNKNOWN, "second_leaf")), at_least=50)


def test_generated_code_that_is_never_read_gets_no_callers_and_honest_advice(hostprof, prepare):
    workload = prepare(build("frameless_jit"), 200)
    run = hostprof.start("-p", workload.pid)
    run.process.send_signal(signal.SIGSTOP)
    workload.release().wait()
    run.process.send_signal(signal.SIGCONT)
    recording = run.finish()

    recording.stacks.holding(UNKNOWN).assert_all(lambda stack: stack[1:3] == (TRUNCATED, UNKNOWN),
                                                 at_least=50)
    [advice] = recording.lines("(generated_code)")
    assert f"frameless_jit (pid {workload.pid})" in advice and "build" not in advice


def test_pcre(hostprof, prepare):
    stacks = hostprof.follow(prepare(build("libraries"), "pcre")).stacks

    stacks.holding(UNKNOWN).assert_most(
        lambda stack: stack[1] == "_start" and has_run(stack, ("serve", "filter", "pcre2_match_8")),
        0.98, at_least=200)


@pytest.mark.slow
def test_postgresql_has_the_callers_that_it_has_without_its_jit(hostprof):
    root = debian.unpacked(*POSTGRES)
    query = (SOURCES / "survey/query.sql").read_text()

    def outer_frames(stack):
        return stack[:stack.index("standard_ExecutorRun") + 2]

    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        subprocess.run([*as_user(NOBODY), *debian.program(root, "initdb"), "--no-sync",
                        "--no-locale", f"{folder}/data"], check=True, cwd=folder)
        found = {}
        for setting in ("jit = off", "jit_above_cost = 0"):
            Path(folder, "query.sql").write_text(f"set {setting};\n{query}")
            with open(f"{folder}/query.sql") as script:
                found[setting] = hostprof.record(
                    "-o", "stdout", "--", *as_user(NOBODY), *debian.program(root, "postgres"),
                    "--single", "-D", f"{folder}/data", "postgres", stdin=script).stacks

    [(callers, _)] = found["jit = off"].holding("standard_ExecutorRun").most_common(1)
    generated = found["jit_above_cost = 0"].holding(UNKNOWN)
    generated.assert_most(lambda stack: TRUNCATED not in stack, 0.98, at_least=100)
    generated.where(lambda stack: TRUNCATED not in stack).assert_all(
        lambda stack: outer_frames(stack) == outer_frames(callers))


@pytest.mark.slow
def test_python_jit(hostprof, prepare):
    command = python_command("hot_loop", 1000, python="3.14")
    stacks = hostprof.follow(prepare("env", "PYTHON_JIT=1", *command)).stacks

    stacks.holding("_start").assert_all(lambda stack: stack[1] == "_start")
    running(stacks, "add_tax").assert_most(
        lambda stack: stack[1] == "_start" and "Py_BytesMain" in stack and UNKNOWN not in stack
        and functions(stack) == ("<module>", "main", "checkout", "add_tax"), 0.98, at_least=700)


@pytest.mark.parametrize("how", FIBER_STARTS)
def test_fiber(hostprof, prepare, how):
    assert_fiber(hostprof.follow(prepare(build("fibers"), how)).stacks)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the frame is written for x86-64")
def test_large_frame_without_rules_is_no_start_of_a_fiber(hostprof, prepare):
    stacks = hostprof.follow(prepare(build("fibers", "-DOPAQUE_FRAME"), "context")).stacks

    stacks.holding("crunch").assert_all(lambda stack: stack[1] in (TRUNCATED, "task_main"),
                                        at_least=50)


def test_fiber_gets_the_whole_copy(hostprof, prepare):
    workload = prepare(build("fibers"), "context", 200, 50)

    assert_fiber(hostprof.follow(workload, "--stack-bytes", "64K").stacks, depth=50)


def test_deep_fiber_gets_more(hostprof, prepare):
    stacks = hostprof.follow(prepare(build("fibers"), "context", 2000, 150), "-F", 199).stacks
    whole = stacks.where(lambda stack: TRUNCATED not in stack)

    assert_fiber(whole, depth=150)
    assert stacks.share(whole) >= 0.7


def test_huge_frame_is_left_out_of_the_copies(hostprof, prepare):
    program = build("big_buffer", "-DBUFFER_KIB=4096", "-DIS_FILLED", "-DBURN_MS=1500")
    # No more than this is ever copied, so the callers are there only if the frame is not.
    stacks = hostprof.follow(prepare(program), "--stack-bytes", "64K").stacks

    assert_reaches(stacks, "main", "holds_buffer", "below_buffer", share=0.7)


def test_advice_names_the_process_and_the_place(hostprof, prepare):
    workload = prepare(build("recursion"), 1000)
    recording = hostprof.follow(workload, "--stack-bytes", "8K")

    [advice] = recording.lines("(stack_cap)")
    assert f"recursion (pid {workload.pid}): leave --stack-bytes out" in advice


class TestArm64:
    @pytest.fixture(scope="class")
    def stacks(self, shared_guest):
        guest = shared_guest("6.1-arm64")
        slowly = "-DROUNDS=30000"
        workloads = [guest.prepare(guest.build("assembly", slowly), 800),
                     guest.prepare(guest.build("frameless_jit", slowly), 800),
                     *(guest.prepare(guest.build("fibers", name=how), how) for how in FIBER_STARTS)]
        return guest.hostprof.watch(workloads, prefix=FIRST_IN_LINE).stacks

    @pytest.mark.parametrize("kernel", KERNELS)
    def test_assembly(self, stacks, kernel):
        assert_reaches(stacks, "main", "solve", "multiply", kernel, at_least=3)

    def test_generated_code(self, stacks):
        assert_reaches(stacks.under("frameless_jit"), *JIT_CHAIN, at_least=10)

    @pytest.mark.parametrize("how", FIBER_STARTS)
    def test_fiber(self, stacks, how):
        assert_fiber(stacks.under(how), at_least=3)

    @pytest.mark.slow
    @pytest.mark.parametrize("work, packages, library, chain", [
        ("pcre", ("libpcre2-8-0",), "libpcre2-8.so.0", ("filter", "pcre2_match_8")),
        ("blas", ("libopenblas0-serial", "libgfortran5", "libgcc-s1"), "libopenblas.so.0",
         ("multiply", "cblas_dgemm"))])
    def test_library(self, shared_guest, work, packages, library, chain):
        guest = shared_guest("6.1-arm64")
        folder = install_library(guest, "bookworm", library, packages)
        workload = guest.prepare("env", f"LD_LIBRARY_PATH={folder}", guest.build("libraries"), work,
                                 2000)
        stacks = guest.hostprof.follow(workload, prefix=FIRST_IN_LINE).stacks

        stacks.where(lambda stack: "serve" in stack or TRUNCATED in stack).assert_most(
            lambda stack: stack[1] == "_start", 0.98, at_least=50)
        assert stacks.share(stacks.holding("main", "serve", *chain)) >= 0.9
