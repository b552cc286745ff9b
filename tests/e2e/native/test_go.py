"""Go programs, judged by the call chains in tests/workloads/go."""

import functools

import pytest

from harness import conda
from harness.languages.go import DEBIAN_GO, STRIPPED, THREAD_LOCALS, build_go
from harness.stacks import TRUNCATED, has_run, user_frames
from harness.workloads import SOURCES, build

MAIN = ("runtime.goexit", "runtime.main", "main.main")
SPIN = (*MAIN, "main.outer", "main.inner", "main.leaf")
EXTERNAL = "-ldflags=-s -w -linkmode=external"
PIE = "-buildmode=pie"


@pytest.fixture(scope="module", params=[
    "debian", *(pytest.param(version, marks=pytest.mark.slow)
                for version in ("1.18", "1.21", "1.26"))])
def go_build(request, tmp_path_factory):
    """go_build(PACKAGE, FLAG...) gives a program's path."""
    go = (DEBIAN_GO if request.param == "debian"
          else conda.environment(f"go-nocgo={request.param}") / "bin/go")

    @functools.cache
    def build_once(package, *flags, **options):
        return build_go(tmp_path_factory.mktemp("go"), package, *flags, go=go, **options)

    return build_once


@pytest.fixture
def run_chains(hostprof, prepare, go_build):
    return lambda *modes, options=(): hostprof.follow(
        prepare(go_build("chains", STRIPPED), *modes), *options).stacks


def begins(*chain):
    return lambda stack: user_frames(stack)[:len(chain)] == chain


def in_order(stack, *frames):
    rest = iter(stack)
    return all(frame in rest for frame in frames)


def assert_complete(stacks, share):
    truncated = stacks.holding(TRUNCATED)
    assert stacks.share(truncated) <= 1 - share, f"of {stacks.total()}: {truncated!r}"


@pytest.mark.parametrize("flags, options", [
    pytest.param((), {}, id="plain"),
    pytest.param((STRIPPED,), {}, id="stripped"),
    pytest.param((STRIPPED, PIE), {"cgo": True}, id="pie"),
    pytest.param((EXTERNAL, PIE), {"cgo": True}, id="external-pie"),
    pytest.param((f"{EXTERNAL} -extldflags=-fuse-ld=lld", PIE), {"cgo": True}, id="lld-pie"),
    pytest.param((STRIPPED,), {"architecture": "386"}, id="i386", marks=pytest.mark.slow),
])
def test_frameless_leaf_keeps_its_caller(hostprof, prepare, go_build, flags, options):
    def is_cut_at_signal(stack):
        """A 32-bit program's sample has only one of the two stacks."""
        return (options.get("architecture") == "386" and stack[1:3] == (TRUNCATED, "main.leaf")
                and "runtime.sigtramp" in stack)

    recording = hostprof.follow(prepare(go_build("chains", *flags, **options), "spin"))

    recording.stacks.holding("main.leaf").assert_all(
        lambda stack: begins(*SPIN)(stack) or is_cut_at_signal(stack), at_least=50)
    assert recording.account["guessed"] <= recording.account["written"] / 20


def test_stack_deeper_than_the_copy(run_chains):
    stacks = run_chains("deep").holding("main.leaf")

    stacks.assert_all(
        lambda stack: begins(*MAIN)(stack) and stack.count("main.descend") == 1001, at_least=50)


def test_clock_in_the_vdso(run_chains):
    stacks = run_chains("clock")

    for function in ("time.now", "runtime.nanotime1"):
        stacks.where(lambda stack: function in stack[:-1] and "main.main" in stack).assert_all(
            begins(*MAIN, "main.readClock"), at_least=10)
    assert_complete(stacks, 0.98)


def test_system_stack(run_chains):
    stacks = run_chains(*["statistics"] * 12).holding("runtime.readmemstats_m")

    stacks.assert_all(begins(*MAIN, "main.readMemoryStatistics", "runtime.ReadMemStats",
                             "runtime.systemstack"), at_least=20)


def test_signal_handler(run_chains):
    stacks = run_chains("signals", "signals")

    handling = stacks.where(lambda stack: any("sigreturn" in frame for frame in user_frames(stack)))
    raised = handling.where(begins(*MAIN, "main.raiseSignals"))
    assert raised.total() >= 20 and handling.share(raised) > 0.9, handling
    assert_complete(stacks, 0.98)


def test_growing_a_stack_is_charged_to_its_goroutine(run_chains):
    stacks = run_chains("growth").holding("runtime.copystack")

    charged = stacks.where(lambda stack: begins("runtime.goexit")(stack) and
                           has_run(stack, ("main.grow", "runtime.morestack")))
    assert charged.total() >= 20 and stacks.share(charged) > 0.9, stacks


def test_scheduler_is_charged_to_no_goroutine(run_chains):
    run_chains("yield").holding("runtime.gosched_m").assert_all(
        begins("runtime.mcall"), at_least=20)


def test_new_threads(run_chains):
    stacks = run_chains("threads")

    assert stacks.holding("runtime.clone").total() >= 5
    assert_complete(stacks, 0.98)


@pytest.mark.parametrize("flags", [(), (PIE,), (THREAD_LOCALS,), (THREAD_LOCALS, PIE)],
                         ids=["fixed-address", "pie", "thread-locals", "thread-locals-pie"])
def test_calls_to_c_and_back(hostprof, prepare, go_build, flags):
    stacks = hostprof.follow(prepare(go_build("callbacks", *flags, cgo=True))).stacks
    to_c = ("runtime.goexit", "main.callC", "runtime.cgocall", "runtime.asmcgocall", "c_outer")
    and_back = (*to_c, "calledBack", "crosscall2", "runtime.cgocallback", "main.calledBack")

    stacks.holding("c_outer", "c_spin").assert_all(
        lambda stack: in_order(stack, *to_c), at_least=50)
    stacks.holding("main.leaf").assert_all(lambda stack: in_order(stack, *and_back), at_least=20)
    stacks.holding("c_spin").where(lambda stack: not has_run(stack, ("c_outer", "c_spin"))) \
        .assert_all(lambda stack: in_order(stack, *and_back, "runtime.asmcgocall", "c_spin"),
                    at_least=20)


def test_stripped_program_with_thread_locals_that_starts_later(hostprof, prepare, go_build):
    program = go_build("callbacks", THREAD_LOCALS, STRIPPED, cgo=True)
    run = hostprof.start()
    prepare(program).release().wait()
    stacks = run.stop().stacks.under("callbacks")

    stacks.holding("main.leaf").assert_all(
        lambda stack: in_order(stack, "runtime.goexit", "main.callC", "runtime.asmcgocall",
                               "runtime.cgocallback", "main.calledBack"), at_least=20)
    assert_complete(stacks, 0.98)


def test_thread_with_thread_locals_that_was_asleep_in_c(hostprof, prepare, go_build):
    workload = prepare(go_build("callbacks", THREAD_LOCALS, cgo=True), "sleep")

    stacks = hostprof.record("--mode", "off-cpu", "-p", workload.pid, "-d", "300ms").stacks

    stacks.holding("c_sleep").assert_all(
        lambda stack: in_order(stack, "runtime.goexit", "main.sleepInC", "runtime.asmcgocall"))


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["c-archive", "c-shared"])
def test_library_in_a_c_program(hostprof, prepare, go_build, mode):
    library = go_build("library", f"-buildmode={mode}", cgo=True)
    command = ((build("go_host"), library) if mode == "c-shared" else
               (build("go_host", "-DIS_LINKED", "-Wl,--undefined=Serve", library),))
    stacks = hostprof.follow(prepare(*command)).stacks
    to_c = ("call_go", "Serve", "crosscall2", "runtime.cgocallback", "main.Serve",
            "runtime.asmcgocall", "c_work")

    for root in (("_start", "main"), ("other_thread",)):
        own = stacks.holding(root[-1])
        own.holding("c_spin").assert_all(lambda stack: in_order(stack, *root, *to_c), at_least=20)
        own.holding("main.cold").assert_all(
            lambda stack: in_order(stack, *root, *to_c, "calledBack", "runtime.cgocallback",
                                   "main.calledBack"), at_least=20)
    stacks.holding("without_go").assert_all(
        lambda stack: not any(frame.startswith("runtime.") for frame in stack), at_least=10)
    assert_complete(stacks, 0.98)


def test_inlines(run_chains):
    run_chains("spin", options=["--inlines"]).holding("main.leaf").assert_all(
        lambda stack: in_order([frame.removesuffix("_[i]") for frame in stack],
                               "main.outer", "main.folded", "main.inner"), at_least=50)


def test_lines(run_chains):
    lines = (SOURCES / "go/chains/main.go").read_text().split("\n")
    stacks = run_chains("spin", options=["--inlines", "--lines"])

    for function, callee in (("main.outer", "folded"), ("main.folded", "inner")):
        line = next(n for n, text in enumerate(lines, 1) if text.endswith(f"// calls {callee}"))
        stacks.where(lambda stack: stack[-1].startswith("main.leaf")).assert_all(
            lambda stack: any(frame.startswith(function) and f"main.go:{line})" in frame
                              for frame in stack), at_least=50)


@pytest.mark.slow
def test_stripped_server_under_load(hostprof, prepare, go_build):
    recording = hostprof.follow(prepare(go_build("server", STRIPPED)))

    assert_complete(recording.stacks, 0.99)
    recording.stacks.holding("main.handle").assert_all(
        lambda stack: in_order(stack, "net/http.(*conn).serve", "main.handle") or
        TRUNCATED in stack, at_least=100)
