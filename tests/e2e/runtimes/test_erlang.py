"""Erlang and Elixir, judged by the calls that the workloads are known to make."""

import math
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness.languages.erlang import (DEBIANS, ERLANG_SOURCES, PROGRAMS, Otp, compiled,
                                      elixir_flags, erl, every_otp, functions, is_erlang, running)
from harness.languages.scripts import is_whole
from harness.processes import let_work
from harness.sandboxes.containers import HOST_PROGRAMS
from harness.stacks import TRUNCATED, has_run, is_kernel, user_frames
from harness.times import SLEEP, ending_in
from harness.waiting import wait_until
from harness.workloads import build

NIF_FLAGS = ("-shared", "-fPIC")


def nif_library(compiler="gcc"):
    """Without its ending, as load_nif() takes it."""
    return build("nifs", *NIF_FLAGS, compiler=compiler, name="nifs.so").with_suffix("")


def record(hostprof, workload, *options, cpu_s):
    """Of one that is at work before hostprof starts."""
    let_work(workload.release().pid, 0.02)
    run = hostprof.start("-p", workload.pid, *options)
    # In parts, since each wait has a deadline and the machine may be busy.
    for done in range(0, math.ceil(cpu_s), 4):
        let_work(workload.pid, min(4, cpu_s - done))
    recording = run.stop()
    workload.process.kill()
    return recording


def line_of(source, pattern):
    lines = (ERLANG_SOURCES / source).read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if text.endswith(pattern))


def has_chain(stack):
    """From the thread's native frames to heavy or light."""
    names = [name for name in functions(stack) if not name.startswith("init:")]
    return is_whole(stack) and not any(map(is_erlang, stack[:5])) and names in (
        ["workload:main/1", "shop:serve/0", "shop:total/1", "lists:map/2", "shop:-total/1-fun-0-/1",
         leaf] for leaf in ("shop:heavy/2", "shop:light/2"))


def assert_chain(stacks):
    """The scheduler runs between Erlang's functions, and takes about 1% on a busy machine."""
    def is_in_scheduler(stack):
        return is_whole(stack) and not functions(stack) and "BEAM_[j]" in stack[:-1]

    assert stacks.share(stacks.where(is_in_scheduler)) < 0.05
    stacks.where(lambda stack: not is_in_scheduler(stack)).assert_most(has_chain, 0.99, 800)


@every_otp
def test_known_chain_with_lines(hostprof, prepare, otp):
    workload = prepare(*otp.command("shop"))

    recording = record(hostprof, workload, "--lines", cpu_s=1)

    assert_chain(recording.stacks)
    heavy = running(recording.stacks, "shop:heavy/2")
    assert recording.stacks.share(heavy) == pytest.approx(0.75, abs=0.05)
    call, loop = line_of("shop.erl", "serve's call"), line_of("shop.erl", "heavy's loop")
    heavy.assert_all(lambda stack: f"shop:serve/0 (shop.erl:{call})_[erl]" in stack)
    heavy.assert_most(lambda stack: f"shop:heavy/2 (shop.erl:{loop})_[erl]" in stack, 0.8, 500)
    assert not recording.warnings
    process = recording.process(workload.pid)
    assert (process["runtime"], process["runtime_version"]) == ("beam", otp.release)


@pytest.mark.slow
@pytest.mark.parametrize("otp", map(Otp, ("26", "28", "29")), ids=str)
def test_stripped(hostprof, prepare, tmp_path, otp):
    """Debian's builds are that already."""
    subprocess.run(["strip", otp.copy_programs(tmp_path / "bin")], check=True)

    recording = record(hostprof, prepare(*otp.command("shop", programs=tmp_path / "bin")), cpu_s=1)

    assert_chain(recording.stacks)


def assert_c_on_erlang(stacks, share=0.99, at_least=20):
    for caller, in_c in [("in_nif/0", "crunch"), ("in_dirty_nif/0", "crunch"),
                         ("in_builtin/2", "phash2_1"), ("in_comparison/3", "eq"),
                         ("in_collector/2", "erts_garbage_collect")]:
        chain = ("workload:main/1", "natives:serve/1", f"natives:{caller}")
        reached = running(stacks, chain[-1]).holding(in_c)
        reached.assert_all(lambda stack: is_whole(stack) and has_run(functions(stack), chain) and
                           not any(map(is_erlang, stack[stack.index(in_c):])), at_least)
        stacks.holding(in_c).assert_most(
            lambda stack: is_whole(stack) and "natives:serve/1" in functions(stack),
            share, at_least)
    stacks.holding("plain_nif").assert_all(
        lambda stack: functions(stack)[-1:] == ("natives:in_nif/0",) or
        not functions(stack) and not is_whole(stack))
    assert running(stacks, "natives:a function whose name is too long for the kind of binary that "
                           "holds most atoms/0")


@every_otp
@pytest.mark.parametrize("flags", [(), pytest.param(("+JPperf", "fp"), marks=pytest.mark.slow)],
                         ids=["usual", "frame_pointers"])
def test_c_stands_on_erlang(hostprof, prepare, otp, flags):
    if flags and int(otp.release) < 27:
        flags = ("+JPperf", "true")
    workload = prepare(*otp.command("natives", nif_library(), flags=flags))

    stacks = record(hostprof, workload, "-F", 4999, cpu_s=0.6).stacks

    remove_perf_files(workload.pid)
    assert_c_on_erlang(stacks)


def assert_only_true_callers(stacks, at_least):
    def is_right(stack):
        steps = re.findall(r"calls:f(\d)_(\w)", " ".join(stack))
        return (has_run(functions(stack), ("workload:main/1", "calls:serve/1"))
                and functions(stack).count("calls:serve/1") == 1
                and [int(depth) for depth, _ in steps] == list(range(1, len(steps) + 1))
                and len({ending for _, ending in steps}) <= 1)

    whole = stacks.where(lambda stack: "calls:f" in str(stack) and is_whole(stack))
    whole.assert_all(is_right, at_least)
    # That is the last function, and the stubs that all the others use follow it.
    assert not running(stacks, "calls:module_info/1")


@every_otp
def test_stale_return_addresses_are_no_callers(hostprof, prepare, otp):
    stacks = record(hostprof, prepare(*otp.command("calls")), "-F", 4999, cpu_s=0.4).stacks

    assert_only_true_callers(stacks, at_least=1000)
    stacks.assert_most(is_whole, 0.99, at_least=1000)


@pytest.mark.slow
def test_a_stack_that_the_collector_moves_ends_at_its_bottom(hostprof, prepare):
    """The heap's bounds disagree for a few instructions, which one sample in 20,000 sees."""
    stacks = record(hostprof, prepare(*DEBIANS.command("calls")), "-F", 19999, cpu_s=20).stacks

    stacks.holding("erts_garbage_collect_nobump").assert_all(
        lambda stack: functions(stack).count("calls:serve/1") <= 1, at_least=1000)


@every_otp
def test_a_process_that_ends_gets_no_frames_of_another(hostprof, prepare, otp):
    stacks = record(hostprof, prepare(*otp.command("spawns")), "-F", 4999, cpu_s=0.2).stacks

    stacks.holding("erts_continue_exit_process").assert_all(
        lambda stack: is_whole(stack) and not functions(stack), at_least=20)


@every_otp
def test_no_wrong_name_under_hot_code_loading(hostprof, prepare, otp):
    stacks = hostprof.follow(prepare(*otp.command("churn", 300)), "-F", 1999).stacks

    def numbers(stack):
        return re.findall(r"\b(?:module|outer|inner)_(\d{4})", " ".join(functions(stack)))

    named = stacks.where(lambda stack: ":inner_" in str(stack))
    named.assert_all(lambda stack: len(set(numbers(stack))) == 1 and ":outer_" in str(stack) and
                     f"churn:{'odd' if int(numbers(stack)[0]) % 2 else 'even'}/2" in
                     functions(stack), at_least=300)
    assert len({numbers(stack)[0] for stack in named}) > 200
    assert not stacks.where(lambda stack: "[unknown]_[erl]" in stack)


@pytest.mark.slow
@pytest.mark.parametrize("depth", [10_000, 100_000])
def test_a_recursion_is_one_frame_or_is_cut(hostprof, prepare, depth):
    stacks = record(hostprof, prepare(*DEBIANS.command("deep", depth)), cpu_s=0.1).stacks

    outer = ("deep:run/1",) if depth == 10_000 else ()
    running(stacks, "deep:bottom/1").assert_all(
        lambda stack: (TRUNCATED not in stack) == bool(outer) and
        functions(stack)[-3:] == (*outer, "deep:descend/1", "deep:bottom/1"), at_least=50)


@every_otp
@pytest.mark.parametrize("mode", ["off-cpu", pytest.param("wall", marks=pytest.mark.slow)])
def test_waits(hostprof, prepare, tmp_path, otp, mode):
    """One wait has begun before hostprof, and the naps begin later."""
    os.mkfifo(tmp_path / "fifo")
    workload = prepare(*otp.command("waits", tmp_path / "fifo", nif_library(),
                                    flags=("+SDio2",)))
    tasks = Path(f"/proc/{workload.pid}/task")
    wait_until(lambda: any(re.search("fifo_open|wait_for_partner", path.read_text())
                           for path in tasks.glob("*/stack")), "it waits for the FIFO")

    run = hostprof.start("-p", workload.pid, "--mode", mode)
    let_work(workload.release().pid, 0.2)
    asleep = ending_in(run.stop().stacks, SLEEP)

    asleep.assert_most(is_whole, 0.99, at_least=100_000)
    running(asleep, "waits:wait_long/1").assert_all(
        lambda stack: is_whole(stack) and any(map(is_kernel, stack)), at_least=100_000)
    asleep.holding("dirty_nif").assert_all(
        lambda stack: functions(stack)[-2:] == ("waits:naps/0", "natives:in_dirty_nif/0"), 10_000)


def test_renamed_in_a_container(hostprof, prepare, containers, tmp_path):
    """It starts after hostprof, so its sampler is loaded on the way."""
    DEBIANS.copy_programs(tmp_path / "bin").rename(tmp_path / "bin/billing.smp")
    command = [word.replace("EMU=beam", "EMU=billing") for word in erl(DEBIANS.root, "/app")]
    container = containers.create(
        *command, "-pa", compiled(DEBIANS), "-run", "workload", "main", "shop", uid=8888,
        files={f"/app/{name}": tmp_path / "bin" / name
               for name in ("billing.smp", *PROGRAMS)},
        host_folders=[*HOST_PROGRAMS, DEBIANS.root, compiled(DEBIANS)], read_only=True)

    run = hostprof.start("--group-by", "pid")
    prepare(*container.command).release()
    let_work(container.pid, 0.4)
    recording = run.stop()

    stacks = recording.stacks.under(f"pid={container.pid}")
    running(stacks, "shop:serve/0").assert_most(has_chain, 0.99, at_least=300)
    assert recording.process(container.pid)["runtime"] == "beam"


def test_elixir_in_every_format(hostprof, prepare, tmp_path):
    stored, otlp = tmp_path / "out.pb.gz", tmp_path / "out.otlp"
    workload = prepare(*DEBIANS.command("elixir_work", "run", ERLANG_SOURCES / "shop.ex",
                                        flags=elixir_flags()))

    stacks = record(hostprof, workload, "--lines", "-o", "-", "-o", stored, "-o", otlp,
                    cpu_s=0.2).stacks

    price = running(stacks, "Shop.Cart.price/2")
    price.assert_all(lambda stack: is_whole(stack) and has_run(
        functions(stack), ("workload:main/1", "Shop.serve/0", "Shop.total/1")), at_least=100)
    loop = line_of("shop.ex", "price's loop")
    assert price.holding(f"Shop.Cart.price/2 (shop.ex:{loop})_[erl]")
    for name in ("collapsed", "table", "svg", "html"):
        assert "Shop.Cart.price/2" in hostprof.run("report", stored, "--format", name).stdout
    assert b"\n\x04beam" in otlp.read_bytes()


def remove_perf_files(pid):
    for name in (f"perf-{pid}.map", f"jit-{pid}.dump"):
        Path("/tmp", name).unlink(missing_ok=True)


def compiling(*flags, otp=DEBIANS):
    return otp.command("elixir_work", "compile", ERLANG_SOURCES / "shop.ex",
                       flags=(*elixir_flags(), *flags))


@pytest.mark.parametrize("otp", [DEBIANS, pytest.param(Otp("26"), marks=pytest.mark.slow)], ids=str)
def test_elixir_compiler_is_complete(hostprof, prepare, otp):
    stacks = record(hostprof, prepare(*compiling(otp=otp)), cpu_s=1).stacks

    stacks.assert_most(is_whole, 0.98, at_least=800)
    stacks.assert_most(functions, 0.9, at_least=800)
    assert stacks.where(lambda stack: "elixir_module:compile/" in str(functions(stack)))


@pytest.mark.slow
def test_elixir_compiler_agrees_with_its_perf_map(hostprof, prepare):
    """By frame pointers, hostprof has only the kernel's chain and the map's names."""
    workload = prepare(*compiling("+JPperf", "true"))
    by_map = hostprof.start("-p", workload.pid, "--unwind", "fp", "-F", 3989)
    # The tenth function has under 1%, so it takes this long to outgrow the sampling noise.
    walked = record(hostprof, workload, "-F", 3967, cpu_s=24).stacks
    mapped = by_map.finish().stacks
    remove_perf_files(workload.pid)

    def innermost_shares(stacks, name_of):
        counts = Counter()
        for stack, count in stacks.items():
            counts[name_of(user_frames(stack))] += count
        del counts[None]
        return Counter({name: count / counts.total() for name, count in counts.items()})

    def mapped_name(frames):
        """The time in shared code is its caller's."""
        own = [frame for frame in frames if not frame.startswith("$global::")]
        found = own and re.fullmatch(r"\$(\S+):(\S+)_\[j\]", own[-1].replace("'", ""))
        return re.sub(r"^Elixir\.(.*):", r"\1.", f"{found[1]}:{found[2]}") if found else None

    ours = innermost_shares(walked, lambda frames: functions(frames[-1:])[0]
                            if functions(frames[-1:]) else None)
    theirs = innermost_shares(mapped, mapped_name)
    print(ours.most_common(10), theirs.most_common(10))
    walked.assert_most(is_whole, 0.98, at_least=10_000)
    for one, other in [(ours, theirs), (theirs, ours)]:
        for name, share in one.most_common(10):
            assert other[name] == pytest.approx(share, rel=0.4), name


def test_unknown_version_gets_native_frames_and_one_warning(hostprof, prepare, tmp_path):
    program = DEBIANS.copy_programs(tmp_path / "bin")
    banner = f"Erlang/OTP {DEBIANS.release}%s".encode()
    program.write_bytes(program.read_bytes().replace(banner, b"Erlang/OTP 99%s"))
    workloads = [prepare(*DEBIANS.command("shop", programs=program.parent)) for _ in range(2)]

    run = hostprof.start()
    for workload in workloads:
        let_work(workload.release().pid, 0.1)
    recording = run.stop()

    [warning] = [text for text in recording.warnings if "Erlang" in text]
    assert re.search(r"Erlang/OTP 99 .* gets only native frames", warning)
    assert recording.stacks.total() > 150 and not recording.stacks.where(functions)


def test_a_build_for_musl_gets_a_warning(hostprof, prepare):
    program = build("lookalike", "-rdynamic", compiler="musl-gcc")

    [warning] = hostprof.follow(prepare(program, 50)).warnings

    assert "builds for musl" in warning


def test_false_starts_of_the_banner_do_not_hold_hostprof_up(hostprof, prepare):
    workload = prepare(build("lookalike", "-rdynamic", "-DFALSE_STARTS"), 300)

    recording = hostprof.follow(workload)

    assert not recording.warnings
    assert recording.process(workload.pid)["runtime"] == "beam"
