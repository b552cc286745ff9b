"""What holds alike for Node, Ruby and PHP, judged by the calls that the workloads are known to
make."""

import re
import subprocess
import time

import pytest

from harness.languages.scripts import (DEBIANS, INSTALLED, NODE, PHP, RUBY, USUAL, Build, builds_of,
                                       every_build, function_of, functions, is_script, is_whole,
                                       running, script_frames, usual_builds)
from harness.processes import let_work
from harness.sandboxes.containers import HOST_PROGRAMS
from harness.stacks import has_run, is_kernel
from harness.times import SLEEP, US_PER_S, ending_in
from harness.waiting import wait_until
from harness.workloads import ENDLESS_MS, SOURCES


def has_chain(stack, language):
    """From the program's entry, through the outer frames and native code, to heavy or light."""
    names = functions(stack)
    chains = [(*language.outer, *language.callback, leaf)
              for leaf in (language.heavy, language.light)]
    if not is_whole(stack) or not any(has_run(names, chain) for chain in chains):
        return False
    places = {function_of(frame): at for at, frame in enumerate(stack) if is_script(frame)}
    between = stack[places[language.outer[-1]] + 1:places[language.callback[0]]]
    return bool(between) and not is_script(stack[1])


def assert_chain(stacks, language, share=0.99, at_least=300):
    stacks.assert_most(lambda stack: has_chain(stack, language), share, at_least)
    return stacks


def main_thread(hostprof, workload, *options, cpu_s=1.0):
    """Of one that is at work before hostprof starts."""
    let_work(workload.release().pid, 0.3)
    run = hostprof.start("-p", workload.pid, "--group-by", "tid", *options)
    let_work(workload.pid, cpu_s)
    recording = run.stop()
    return recording, recording.stacks.under(f"tid={workload.pid}")


@builds_of(NODE, RUBY, PHP, quick=(INSTALLED, DEBIANS))
def test_known_chain(hostprof, prepare, build):
    language, workload = build.language, prepare(*build.command("chain", ENDLESS_MS))

    recording, stacks = main_thread(hostprof, workload, cpu_s=1.5)

    stacks = assert_chain(stacks, language)
    assert stacks.share(running(stacks, language.heavy)) == pytest.approx(0.75, abs=0.05)
    total = next(name for name in language.outer if name.endswith("total"))
    assert stacks.holding(f"{total} (chain.{language.extension})_[{language.extension}]")
    assert not recording.warnings
    process = recording.process(workload.pid)
    assert (process["runtime"], process["runtime_version"]) == (language.runtime, build.version())


@every_build
def test_lines(hostprof, prepare, build):
    language, source = build.language, build.script("chain")
    lines = source.read_text().splitlines()

    def line_of(pattern):
        return next(number for number, text in enumerate(lines, 1) if re.search(pattern, text))

    def has_line(stack, function, line):
        return any(frame.startswith(f"{function} ({source.name}:{line})") for frame in stack)

    _, stacks = main_thread(hostprof, prepare(*build.command("chain", ENDLESS_MS)), "--lines",
                            cpu_s=0.5)

    stacks = stacks.where(lambda stack: functions(stack)[-1:] == (language.heavy,))
    serve = next(name for name in language.outer if name.endswith("serve"))
    call = line_of(r"\btotal\b.* while|\)..?total")
    stacks.assert_most(lambda stack: has_line(stack, serve, call), 0.99, at_least=200)
    # Some JITs keep no line for the innermost frame. None is better than another.
    in_loop = stacks.where(lambda stack: has_line(stack, language.heavy, line_of("heavy's loop")))
    stacks.assert_most(lambda stack: stack in in_loop or any(
        frame.startswith(f"{language.heavy} ({source.name})") for frame in stack), 0.98, 200)
    if "jit" not in build.variant and str(build) != "node-24":
        assert stacks.share(in_loop) > 0.9


@every_build
def test_no_wrong_name_under_churn(hostprof, prepare, build):
    # On a busy machine, many of Node's functions are gone before they are read.
    count, flags = (4000, ["--stress-compaction"]) if build.language is NODE else (2000, [])
    workload = prepare(*build.command("churn", count, flags=flags))

    stacks = hostprof.follow(workload, "-F", 1999).stacks

    def numbers(stack):
        return re.findall(r"\b(?:outer|inner|file)_(\d+)", " ".join(script_frames(stack)))

    named = stacks.where(numbers)
    named.assert_all(lambda stack: len(set(numbers(stack))) == 1, at_least=500)
    named.where(lambda stack: "inner_" in str(stack)).assert_all(
        lambda stack: "outer_" in str(stack) or not is_whole(stack), at_least=300)
    named.assert_all(lambda stack: not any(re.fullmatch(r"(outer|inner)_\d+_\[\w+\]", frame)
                                           for frame in stack))
    assert len({numbers(stack)[0] for stack in named}) > 300


@usual_builds
def test_script_that_lives_200_ms(hostprof, build):
    """Nothing of its runtime is known or loaded when it starts."""
    recording = hostprof.record("--", *build.command("chain", 200, "at-once"))

    running(recording.stacks, build.language.heavy).assert_most(
        lambda stack: has_chain(stack, build.language), 0.95, at_least=80)


@usual_builds
def test_renamed_and_stripped_in_a_container(hostprof, prepare, containers, tmp_path, build):
    subprocess.run(["strip", build.program, "-o", tmp_path / "billing"], check=True)
    container = containers.create("/app/billing", build.script("chain"), 800, uid=8888,
                                  files={"/app/billing": tmp_path / "billing"}, read_only=True,
                                  host_folders=[*HOST_PROGRAMS, SOURCES])

    recording = hostprof.watch([prepare(*container.command)], "--group-by", "tid")

    stacks = recording.stacks.under(f"tid={container.pid}").where(script_frames)
    assert_chain(stacks, build.language, share=0.95)
    assert recording.process(container.pid)["runtime"] == build.language.runtime


@usual_builds
def test_formats_and_top_know_the_language(hostprof, prepare, tmp_path, build):
    language, stored, otlp = build.language, tmp_path / "out.pb.gz", tmp_path / "out.otlp"
    frame = f"{language.heavy} (chain.{language.extension})"
    workload = prepare(*build.command("chain", ENDLESS_MS)).release()

    recording = hostprof.record("-p", workload.pid, "-d", "500ms", "-o", "-", "-o", stored,
                                "-o", otlp)

    assert recording.stacks.holding(f"{frame}_[{language.extension}]")
    for name, text in {"collapsed": f"{frame}_[{language.extension}]", "table": frame,
                       "svg": frame, "html": frame}.items():
        assert text in hostprof.run("report", stored, "--format", name).stdout
    word = "v8js" if language is NODE else language.runtime
    assert re.search(b"\n%c%s" % (len(word), word.encode()), otlp.read_bytes())
    assert frame in hostprof.run("top", "-d", 1, "-p", workload.pid).stdout


def test_all_at_once(hostprof, prepare):
    workloads = [prepare(*build.command("chain", 600)) for build in USUAL]

    recording = hostprof.watch(workloads, "--group-by", "tid")

    for build, workload in zip(USUAL, workloads):
        stacks = recording.stacks.under(f"tid={workload.pid}").where(script_frames)
        assert_chain(stacks, build.language, share=0.95)
    assert not recording.warnings


@every_build
@pytest.mark.parametrize("mode", ["off-cpu", "wall"])
def test_waits(hostprof, prepare, build, mode):
    """One wait has begun before hostprof, and the naps begin later."""
    workload = prepare(*build.command("waits"))
    wait_until(lambda: "State:\tS" in open(f"/proc/{workload.pid}/status").read(), "it sleeps")
    run = hostprof.start("-p", workload.pid, "--mode", mode)
    time.sleep(0.3)
    before = switches(workload.pid)
    workload.release()
    wait_until(lambda: switches(workload.pid) > before + 40, "it has napped")

    asleep = ending_in(run.stop().stacks, SLEEP)

    def sleeping_in(pattern):
        return asleep.where(lambda stack: any(map(re.compile(pattern).search, functions(stack))))

    sleeping_in("sleep_?[lL]ong$").assert_all(is_whole, at_least=0.2 * US_PER_S)
    naps = sleeping_in("nap$")
    naps.assert_all(lambda stack: is_whole(stack) and any(map(is_kernel, stack)),
                    at_least=0.1 * US_PER_S)


def switches(pid):
    status = open(f"/proc/{pid}/status").read()
    return int(re.search(r"^voluntary_ctxt_switches:\s*(\d+)", status, re.M)[1])


def with_unknown_version(language, folder):
    """A copy of the file that holds the runtime, which says that it is of a later version. Node
    would not start then, so it says that its pointers are compressed."""
    build = Build(language)
    listing = subprocess.check_output(["ldd", build.program], text=True)
    [holder] = re.findall(rf"=> (\S+/lib{language.runtime}\S+)", listing) or [build.program]
    content = bytearray(open(holder, "rb").read())
    if language is NODE:
        symbols = subprocess.check_output(["objdump", "-TF", "-h", holder], text=True)
        [(address, section)] = re.findall(r"(?m)^(\w+) .* (\.\S+)\t.*v8dbg_TaggedSize$", symbols)
        [(start, offset)] = re.findall(rf"\d {re.escape(section)} +\w+ +(\w+) +\w+ +(\w+)", symbols)
        content[int(address, 16) - int(start, 16) + int(offset, 16)] = 4
    else:
        mark = b"By: PHP/" if language is PHP else b"\0"
        version = build.version().encode()
        content = content.replace(mark + version + b"\0", mark + b"9" + version[1:] + b"\0")
    copy = folder / str(holder).rpartition("/")[2]
    copy.write_bytes(content)
    copy.chmod(0o755)
    return ["env", f"LD_LIBRARY_PATH={folder}", copy if holder == build.program else build.program,
            *(["--disable-gems"] if language is RUBY else [])]


@usual_builds
def test_unknown_version_gets_native_frames_and_one_warning(hostprof, prepare, tmp_path, build):
    launcher = with_unknown_version(build.language, tmp_path)
    workloads = [prepare(*launcher, build.script("chain"), 200) for _ in range(2)]

    recording = hostprof.watch(workloads)

    [warning] = recording.warnings
    assert re.search(r" \d+\.\d.* gets only native frames", warning)
    assert recording.stacks.total() > 300 and not recording.stacks.where(script_frames)
