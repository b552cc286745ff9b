"""Perl's frames, judged by the calls that the workloads are known to make."""

import re
import subprocess
import time
from pathlib import Path

import pytest

from harness.languages.perl import (Perl, every_perl, is_perl, line_of, natives_after, running,
                                    script, subs)
from harness.languages.scripts import is_whole
from harness.sandboxes.containers import HOST_PROGRAMS
from harness.stacks import TRUNCATED, is_kernel
from harness.times import SLEEP, US_PER_S, ending_in
from harness.waiting import wait_until
from harness.workloads import ENDLESS_MS, SOURCES
from runtimes.test_scripts import main_thread, switches

CHAIN = ("<main>", "Cart::serve", "Cart::total", f"<sort:{line_of('chain', '= sort')}>")
WORK = ("main::work", "main::spin_for")


def has_chain(stack):
    return (is_whole(stack) and subs(stack) in ((*CHAIN, "Cart::heavy"), (*CHAIN, "Cart::light"))
            and bool(natives_after(stack, "Cart::total")) and not is_perl(stack[1]))


def has_no_loop_after(stack, sub):
    return "Perl_runops_standard" not in natives_after(stack, sub)


@every_perl
def test_known_chain_with_lines(hostprof, prepare, perl):
    workload = prepare(*perl.command("chain", ENDLESS_MS))

    recording, stacks = main_thread(hostprof, workload, "--lines")

    stacks.assert_most(has_chain, 0.99, at_least=500)
    heavy = running(stacks, "Cart::heavy")
    assert stacks.share(heavy) == pytest.approx(0.75, abs=0.05)
    places = zip((*CHAIN, "Cart::heavy"),
                 ("serve($ARGV", "Cart->total", "= sort", "= sort", "heavy's loop"))
    frames = [f"{sub} (chain.pl:{line_of('chain', text)})_[pl]" for sub, text in places]
    heavy.assert_most(lambda stack: list(filter(is_perl, stack)) == frames, 0.99, at_least=300)
    assert not recording.warnings
    process = recording.process(workload.pid)
    assert (process["runtime"], process["runtime_version"]) == ("perl", perl.version())


def nameless(word, sub, package=""):
    return f"{package}<{word}:{line_of('rarities', f'sub {sub} ')}>"


# By a sub of rarities.pl: the frames between it and the work, and the C function that it calls
# them by.
RARITIES = {
    "anonymous": ([nameless("anonymous", "anonymous", "Shop::")], None),
    "with_lexical": (["lexical"], None),
    "string": ([nameless("eval", "string")], None),
    "block": ([], None),
    "requiring": (["<require>"], None),
    "doing": (["<do>"], None),
    "loading": (["Missing::AUTOLOAD"], None),
    "replacing": ([], None),
    "target": ([], None),
    "writing": (["Shop::REPORT"], None),
    "合計": ([], None),
    "café": ([], None),
    "deep": (["Shop::descend"] * 501, None),
    "compiling": ([nameless("eval", "compiling"), "Shop::BEGIN:1"], "Perl_call_list"),
    "sorting": ([nameless("sort", "sorting")], "Perl_sortsv_flags"),
    "sorting_by_name": (["Shop::by_work"], "Perl_sortsv_flags"),
    "sorting_numbers": (["Number::value"], "Perl_amagic_call"),
    "finding": ([nameless("anonymous", "finding", "Shop::")], "Util"),
    "fetching": (["Tied::FETCH"], "Perl_call_sv"),
    "relaying": (["Number::value"], "Perl_amagic_call"),
    "relaying_to_block": (["Finder::found"], "Util"),
    "converting": (["Number::value"], "Perl_amagic_call"),
    "destroying": (["Doomed::DESTROY"], "Perl_call_sv"),
    "signalling": (["Shop::handle"], "Perl_call_sv"),
    "matching": ([nameless("pattern", "matching")], "Perl_regexec_flags"),
    "deferring": (["<defer:1>"], "Perl_leave_scope"),
}


@every_perl
def test_less_usual_frames(hostprof, prepare, perl):
    has_defer = perl.version() >= "5.36"

    recording = hostprof.follow(prepare(*perl.command("rarities", 30)))

    stacks = running(recording.stacks, "main::spin")

    def assert_frames(sub, frames, native):
        running(stacks, sub).assert_all(
            lambda stack: is_whole(stack) and subs(stack) == (*frames, *WORK, "main::spin")
            and has_no_loop_after(stack, "main::spin")
            and (not native or native in str(natives_after(stack, frames[-2]))), at_least=5)

    for name, (frames, native) in RARITIES.items():
        if name != "deferring" or has_defer:
            assert_frames(f"Shop::{name}", ["<main>", f"Shop::{name}", *frames], native)
    end = f"Shop::END:{line_of('rarities', 'END {')}"
    assert_frames(end, [end], None)
    assert stacks.holding("<require> (included.pl)_[pl]", "main::work (rarities.pl)_[pl]")
    too_deep = stacks.where(lambda stack: subs(stack).count("Shop::descend") > 501)
    too_deep.assert_all(lambda stack: TRUNCATED in stack and len(subs(stack)) == 1024, at_least=5)


@every_perl
def test_contexts_that_come_and_go(hostprof, prepare, perl):
    sort, block = (f"{start}:{line_of('brief', sub)}>"
                   for start, sub in (("<sort", "sub call_b"), ("main::<anonymous", "sub call_e")))
    callees = {"main::call_a": ("main::in_a",), "main::call_b": (sort, "main::in_b"),
               "main::call_c": ("main::in_c",), "main::call_d": ("Tied::FETCH",),
               "main::call_e": (block,)}

    def is_right(stack):
        main, _, *rest = subs(stack)
        if rest[1:] and rest[0] in ("main::call_b", "main::call_d", "main::call_e"):
            if not natives_after(stack, rest[0]):
                return False
        chain = (rest[0], *callees[rest[0]]) if rest else ()
        return main == "<main>" and tuple(rest) == chain[:len(rest)]

    def has_own_lines(stack):
        """Each of these subs is on one line."""
        places = re.findall(r"main::(\w+) \(brief\.pl:(\d+)\)", " ".join(stack))
        return all(line_of("brief", f"sub {sub} ") == int(line) for sub, line in places)

    recording = hostprof.follow(prepare(*perl.command("brief", 500)), "-F", 4999, "--lines")

    recording.stacks.with_user_stack().assert_most(is_whole, 0.99, at_least=1000)
    stacks = running(recording.stacks, "main::round").where(is_whole)
    stacks.assert_all(lambda stack: is_right(stack) and has_own_lines(stack), at_least=1000)


@every_perl
def test_no_wrong_name_under_churn(hostprof, prepare, perl):
    stacks = hostprof.follow(prepare(*perl.command("churn", 1200)), "-F", 1999).stacks

    def numbers(stack):
        return re.findall(r"\b(?:outer|inner|file|Package)_(\d+)", " ".join(stack))

    stacks.where(numbers).assert_all(lambda stack: len(set(numbers(stack))) == 1, at_least=300)
    inner = stacks.where(lambda stack: "inner_" in str(stack))
    inner.assert_all(lambda stack: is_whole(stack) and len(numbers(stack)) == 6, at_least=300)
    assert len({numbers(stack)[0] for stack in inner}) > 200


def states(pid):
    return {re.search(r"State:\t(.)", status.read_text())[1]
            for status in Path(f"/proc/{pid}/task").glob("*/status")}


@every_perl
def test_threads_at_work_and_asleep(hostprof, prepare, perl):
    workload = prepare(*perl.command("threads", 300))
    wait_until(lambda: states(workload.pid) == {"S"}, "all threads sleep")

    stacks = hostprof.follow(workload, "--mode", "wall", "--group-by", "tid").stacks

    threads = set()
    for sub, leaf in (("main::left", "main::spin"), ("main::right", "main::spin"),
                      ("main::sleeper", "main::sleeper")):
        own = running(running(stacks, sub), leaf)
        own.assert_all(lambda stack: is_whole(stack) and subs(stack)[0] == sub,
                       at_least=0.05 * US_PER_S)
        threads.add(*own.roots())
    assert len(threads - {f"tid={workload.pid}"}) == 3


def test_off_cpu(hostprof, prepare):
    """One wait has begun before hostprof, and the naps begin later."""
    workload = prepare(*Perl().command("waits"))
    wait_until(lambda: states(workload.pid) == {"S"}, "it sleeps")
    run = hostprof.start("-p", workload.pid, "--mode", "off-cpu")
    time.sleep(0.1)
    before = switches(workload.pid)
    workload.release()
    wait_until(lambda: switches(workload.pid) > before + 10, "it has napped")

    asleep = ending_in(run.stop().stacks, SLEEP)

    running(asleep, "main::sleep_long").assert_all(
        lambda stack: is_whole(stack) and subs(stack)[0] == "<main>", at_least=0.05 * US_PER_S)
    running(asleep, "main::nap").assert_all(
        lambda stack: is_whole(stack) and any(map(is_kernel, stack)), at_least=0.05 * US_PER_S)


def test_renamed_and_stripped_in_a_container(hostprof, prepare, containers, tmp_path):
    stored, otlp = tmp_path / "out.pb.gz", tmp_path / "out.otlp"
    subprocess.run(["strip", *Perl().launcher(), "-o", tmp_path / "billing"], check=True)
    container = containers.create("/app/billing", script("chain"), 300, uid=8888,
                                  files={"/app/billing": tmp_path / "billing"}, read_only=True,
                                  host_folders=[*HOST_PROGRAMS, SOURCES])

    recording = hostprof.watch([prepare(*container.command)], "--group-by", "tid", "-o", "-",
                               "-o", stored, "-o", otlp)

    recording.stacks.under(f"tid={container.pid}").where(subs).assert_most(has_chain, 0.95, 150)
    assert recording.process(container.pid)["runtime"] == "perl"
    for name in ("collapsed", "table", "svg"):
        assert "Cart::heavy (chain.pl)" in hostprof.run("report", stored, "--format", name).stdout
    assert b"\n\x04perl" in otlp.read_bytes()


def test_embedded_and_left_to_another_thread(hostprof, prepare, tmp_path):
    perl = Perl()
    flags = perl.output("print $Config{ccflags}").split()
    library = perl.output("print $Config{libperl}")
    subprocess.run(["gcc", "-pthread", *flags, "-isystem", perl.headers(),
                    SOURCES / "perl/perl_host.c", f"-l:{library}", "-o", tmp_path / "host"],
                   check=True)
    workload = prepare(tmp_path / "host", script("chain"), 500)

    stacks = hostprof.follow(workload, "--group-by", "tid").stacks

    stacks.holding("perl_run").assert_most(has_chain, 0.95, at_least=100)
    stacks.under(f"tid={workload.pid}").holding("main").assert_all(
        lambda stack: is_whole(stack) and not subs(stack), at_least=50)


def test_unknown_version_gets_native_frames_and_one_warning(hostprof, prepare, tmp_path):
    [program], future = Perl().launcher(), tmp_path / "future"
    listing = subprocess.check_output(["objdump", "-T", "-h", program], text=True)
    address, section = re.search(r"^(\w+) .* (\.\S+)\s.* PL_version$", listing, re.M).groups()
    start, offset = re.search(rf" {re.escape(section)} +\w+ +(\w+) +\w+ +(\w+)", listing).groups()
    content = bytearray(Path(program).read_bytes())
    content[int(address, 16) - int(start, 16) + int(offset, 16)] = 98
    future.write_bytes(content)
    future.chmod(0o755)

    recording = hostprof.watch([prepare(future, script("chain"), 100) for _ in range(2)])

    [warning] = recording.warnings
    assert re.search(r"Perl 5\.98\.\d+ \(/.*\) gets only native frames", warning)
    assert recording.stacks.holding("Perl_runops_standard").total() > 100
    assert not recording.stacks.where(subs)


def test_sampler_is_loaded_ahead_of_the_host_s_own_work(hostprof, tmp_path):
    """Until then a script has no frames, however short its life is."""
    tracer = ["strace", "-f", "--seccomp-bpf", "-y", "-e", "write,sched_setattr",
              "-o", tmp_path / "calls"]

    recording = hostprof.record("--", "perl", script("chain"), 1000, "at-once", prefix=tracer)

    assert running(recording.stacks, "Cart::heavy")
    calls = (tmp_path / "calls").read_text()
    [tid] = re.findall(r'/(\d+)/comm>, "hostprof-load"', calls)
    assert re.search(rf"(?m)^{tid} +sched_setattr\({tid}, .*nice=-20", calls)
