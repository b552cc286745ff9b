"""Stacks of programs without frame pointers, judged by the call chains in their sources."""

import re
import signal
import subprocess

import pytest

from harness.stacks import TRUNCATED, UNKNOWN, has_run, user_frames
from harness.workloads import FRAME_POINTERS, build

SPIN = ("main", "outer", "inner")


@pytest.mark.parametrize("flags", [
    pytest.param((), id="pie"),
    pytest.param(("-no-pie",), id="fixed-address"),
    pytest.param(("-static",), id="static"),
    pytest.param(("-O0",), id="unoptimized"),
    pytest.param(("-g", "-fno-asynchronous-unwind-tables"), id="debug-frame-only"),
])
def test_plain_chain(hostprof, prepare, flags):
    recording = hostprof.follow(prepare(build("spin", *flags)))

    recording.stacks.assert_chain(*SPIN)
    assert recording.account["guessed"] <= recording.account["written"] / 20


def test_code_without_tables_falls_back_to_frame_pointers(hostprof, prepare):
    program = build("spin", "-fno-asynchronous-unwind-tables", *FRAME_POINTERS)
    recording = hostprof.follow(prepare(program))

    recording.stacks.assert_chain(*SPIN)
    assert recording.account["guessed"] >= recording.stacks.holding("inner").total()


def test_code_with_neither_is_right_or_marked(hostprof, prepare):
    stacks = hostprof.follow(prepare(build("spin", "-fno-asynchronous-unwind-tables"))).stacks

    stacks.holding("inner").assert_all(
        lambda stack: stack[1] == TRUNCATED or has_run(stack, SPIN), at_least=50)


@pytest.mark.parametrize("arguments", [(), ("alternate",)], ids=["same-stack", "alternate-stack"])
def test_signal_handler(hostprof, prepare, arguments):
    program = build("signal_handler", "-falign-functions=1")
    stacks = hostprof.follow(prepare(program, *arguments)).stacks

    stacks.assert_chain("handler", "in_handler")
    stacks.holding("in_handler").assert_all(
        lambda stack: has_run(stack, ("main", "interrupted", "trap_at_entry")))


def test_call_that_ends_its_function(hostprof, prepare):
    program = build("last_call", "-falign-functions=1", "-fno-toplevel-reorder")

    hostprof.follow(prepare(program)).stacks.assert_chain("main", "ends_in_call", "never_returns")


def test_vfork(hostprof, prepare):
    stacks = hostprof.follow(prepare(build("vfork"))).stacks

    stacks.assert_chain("main", "spawn", "in_child", at_least=30)
    stacks.where(lambda stack: any("vfork" in frame for frame in user_frames(stack))).assert_all(
        lambda stack: stack[1] == "_start" and has_run(stack, ("main", "spawn")), at_least=20)


@pytest.mark.parametrize("kib", [32, 1024])
def test_untouched_buffer(hostprof, prepare, kib):
    stacks = hostprof.follow(prepare(build("big_buffer", f"-DBUFFER_KIB={kib}"))).stacks

    stacks.assert_chain("main", "holds_buffer", "below_buffer")


def test_recursion_1000_deep(hostprof, prepare):
    stacks = hostprof.follow(prepare(build("recursion"), 1000)).stacks

    stacks.assert_chain("main", *["descend"] * 1000, "bottom")


def test_stack_past_the_cap_is_marked(hostprof, prepare):
    recording = hostprof.follow(prepare(build("recursion"), 1000), "--stack-bytes", "8K")
    deep = recording.stacks.holding("bottom")

    deep.assert_all(lambda stack: stack[1:102] == (TRUNCATED, *["descend"] * 100), at_least=50)
    assert recording.account["truncated"]["stack_cap"] >= deep.total()


def test_larger_cap_reaches_further(hostprof, prepare):
    program = build("recursion")
    low, high = (hostprof.follow(prepare(program, 2500, 100), "--stack-bytes", cap).stacks
                 for cap in ("64K", "256K"))

    low.holding("bottom").assert_all(lambda stack: stack[1] == TRUNCATED, at_least=20)
    high.assert_chain("main", *["descend"] * 2500, "bottom", at_least=20)


@pytest.mark.parametrize("depth", [2500, 12000])
def test_deep_stack_is_whole_by_default(hostprof, prepare, depth):
    recording = hostprof.follow(prepare(build("recursion"), depth, 1000), "-F", 99)

    recording.stacks.holding("bottom").assert_most(
        lambda stack: stack[1] == "_start" and stack.count("descend") == depth, 0.9, at_least=50)
    assert not any(recording.account["lost"].values())


def test_deep_stacks_are_cut_rather_than_lost_while_the_reader_is_held_up(hostprof, prepare):
    workload = prepare(build("recursion"), 12000, 150)
    run = hostprof.start("-p", workload.pid, "-F", 99)
    run.process.send_signal(signal.SIGSTOP)
    workload.release().wait()
    run.process.send_signal(signal.SIGCONT)
    account = run.finish().account

    assert account["truncated"]["stack_cap"] >= 8
    assert not any(account["lost"].values())


def test_deep_stack_of_a_sleeper_is_whole(hostprof, prepare):
    workload = prepare(build("recursion", "-DWAITS_AT_BOTTOM"), 5000)
    stacks = hostprof.record("-p", workload.pid, "--mode", "off-cpu", "-d", "300ms").stacks

    stacks.assert_chain("main", *["descend"] * 5000, "bottom")


def frames_below(stack, caller):
    frames = user_frames(stack)
    return frames[frames.index(caller) + 1:]


@pytest.mark.parametrize("function", ["memset", "qsort"])
def test_through_libc(hostprof, prepare, function):
    stacks = hostprof.follow(prepare(build("library_calls"), function)).stacks

    stacks.assert_chain("main", f"call_{function}")
    assert stacks.share(stacks.holding(f"call_{function}")) > 0.95


def test_lazy_binding(hostprof, prepare):
    # With LD_BIND_NOT, every call goes through the dynamic linker's resolver.
    program = build("library_calls", "-Wl,-z,lazy")
    stacks = hostprof.follow(prepare("env", "LD_BIND_NOT=1", program, "getpid"), "-F", 4999).stacks

    assert not stacks.holding(TRUNCATED)
    stacks.assert_chain("main", "call_getpid")
    # The trampoline keeps its frame's address in rbx, which its callees save and overwrite.
    below_trampoline = stacks.holding("call_getpid").where(
        lambda stack: len(frames_below(stack, "call_getpid")) >= 3)
    assert below_trampoline.total() >= 20, stacks


def test_vdso(hostprof, prepare):
    stacks = hostprof.follow(prepare(build("library_calls"), "clock")).stacks

    assert not stacks.holding(TRUNCATED) and not stacks.holding(UNKNOWN)
    stacks.assert_chain("main", "call_clock")
    # The first frame below is libc's. The second has one of the vDSO's two names for it, or none.
    in_vdso = stacks.holding("call_clock").where(
        lambda stack: len(frames_below(stack, "call_clock")) >= 2)
    in_vdso.assert_all(
        lambda stack: re.fullmatch(r"(__vdso_)?clock_gettime|\[vdso\]\+0x[0-9a-f]+",
                                   frames_below(stack, "call_clock")[1]), at_least=30)


def test_stripped_program_shows_where_its_functions_start(hostprof, prepare, tmp_path):
    stripped = tmp_path / "stripped"
    subprocess.run(["strip", "-o", stripped, build("spin")], check=True)
    symbols = subprocess.check_output(["nm", "--defined-only", build("spin")], text=True)
    starts = {name: int(start, 16) for start, _, name in map(str.split, symbols.splitlines())}

    stacks = hostprof.follow(prepare(stripped)).stacks

    assert stacks.share(stacks.holding(*[f"stripped+{starts[name]:#x}" for name in SPIN])) > 0.9


@pytest.mark.parametrize("linking", [(), ("-static",)], ids=["dynamic", "static"])
class TestMusl:
    def test_own_code(self, hostprof, prepare, linking):
        stacks = hostprof.follow(prepare(build("spin", *linking, compiler="musl-gcc"))).stacks

        stacks.where(lambda stack: stack[-1] == "inner").assert_all(
            lambda stack: has_run(stack, SPIN), at_least=50)

    @pytest.mark.parametrize("function", ["memset", "qsort"])
    def test_libc_is_right_or_marked(self, hostprof, prepare, linking, function):
        program = build("library_calls", *linking, compiler="musl-gcc")
        stacks = hostprof.follow(prepare(program, function)).stacks

        right_or_marked = stacks.where(
            lambda stack: stack[1] == TRUNCATED or has_run(stack, ("main", f"call_{function}")))
        # The rest is for the moments before and after the call.
        assert stacks.total() - right_or_marked.total() <= 3, stacks
        assert stacks.total() >= 50


class TestFramePointerMode:
    def test_chain_and_kernel_frames(self, hostprof, prepare):
        workload = prepare(build("user_and_kernel", *FRAME_POINTERS))
        recording = hostprof.follow(workload, "--unwind", "fp")

        assert recording.summary["unwind"] == "fp"
        recording.stacks.where(lambda stack: stack[-1] == "compute").assert_all(
            lambda stack: has_run(stack, ("main", "compute")), at_least=50)
        assert recording.stacks.holding("vfs_read_[k]").total() >= 50

    def test_deep_stack_is_marked(self, hostprof, prepare):
        workload = prepare(build("recursion", *FRAME_POINTERS), 1000)
        stacks = hostprof.follow(workload, "--unwind", "fp").stacks

        stacks.holding("bottom").assert_all(
            lambda stack: stack[1:52] == (TRUNCATED, *["descend"] * 50), at_least=50)

    def test_program_without_them_is_not_called_complete(self, hostprof, prepare):
        stacks = hostprof.follow(prepare(build("spin")), "--unwind", "fp").stacks

        stacks.holding("inner").assert_all(lambda stack: stack[1] == TRUNCATED, at_least=50)
