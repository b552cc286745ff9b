"""LuaJIT, judged by the calls that the workloads are known to make."""

import os
import platform
import re
import shutil
import struct
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from harness import workloads
from harness.languages.lua import (COMPILED, INTERPRETED, OUTER, every_build, functions, has_chain,
                                   lua_frames, openrestys_library, running, script)
from harness.languages.scripts import is_whole
from harness.processes import let_work
from harness.sandboxes.containers import HOST_PROGRAMS
from harness.stacks import has_run, is_kernel
from harness.times import SLEEP, ending_in
from harness.waiting import wait_until
from harness.workloads import ENDLESS_MS, SOURCES
from runtimes.test_scripts import switches

# Each function of calls.lua, and those that call it.
CALLERS = {"round": {"{main}"}, "fibonacci": {"round", "fibonacci"}, "varying": {"round"},
           "select": {"varying"}, "pcall": {"round"}, "guarded": {"pcall"}, "leaf": {"guarded"},
           "table.sort": {"round"}, "is_less": {"table.sort"}, "generate": {"round"},
           "coroutine.yield": {"generate"}, "index": {"round"}, "workload.cpu_ms": {"{main}"},
           "os.clock": {"workload.cpu_ms"}}
ONE_FUNCTION = "local function {0}(work) work() end\nreturn {0}"


def line_of(text):
    lines = script("chain").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


@every_build(COMPILED, INTERPRETED)
def test_known_chain_and_its_lines(hostprof, prepare, build):
    workload = prepare(*build.command("chain", ENDLESS_MS))
    let_work(workload.release().pid, 0.05)
    run = hostprof.start("-p", workload.pid, "--lines")
    let_work(workload.pid, 0.5)
    recording = run.stop()

    stacks, process = recording.stacks, recording.process(workload.pid)
    stacks.assert_most(lambda stack: has_chain(stack) and stack[1].startswith("_start"), 0.99, 400)
    assert stacks.share(running(stacks, "heavy")) == pytest.approx(0.75, abs=0.05)
    assert (process["runtime"], process["runtime_version"]) == ("luajit", build.version())
    assert not recording.warnings

    in_heavy = stacks.where(lambda stack: functions(stack)[-1:] == ("heavy",))
    loop = "" if build.has_jit else ":%d" % line_of("heavy's loop")
    in_heavy.assert_most(lambda stack: lua_frames(stack)[1:] == (
        f"Cart.serve (chain.lua:{line_of('do Cart:total')})_[lua]",
        f"Cart:total (chain.lua:{line_of('gsub')})_[lua]", "string.gsub_[lua]",
        f"{OUTER[-1]} (chain.lua:{line_of('return heavy()')})_[lua]",
        f"heavy (chain.lua{loop})_[lua]"), 0.95, at_least=250)


def assert_less_usual_frames(stacks, has_inlined_frames, at_least):
    def assert_frames(*frames):
        running(stacks, frames[-1]).assert_most(
            lambda stack: is_whole(stack) and functions(stack)[:len(frames) + 1] == (
                "{main}", *frames), 0.95, at_least)

    assert_frames("consume", "relay", "coroutine.resume", "produce")
    assert_frames("look_up", "pcall", "count_all")
    assert_frames("sort_in_c", "compare")
    assert_frames(*["descend"] * 501, "bottom")
    assert_frames("arrive")
    assert_frames("repeat_for_ms", "scramble")
    assert_frames("repeat_for_ms", "collect", "collectgarbage")
    assert_frames("repeat_for_ms", "wave")
    running(stacks, "compare").assert_all(lambda stack: "qsort" in str(stack))
    running(stacks, "scramble").assert_most(lambda stack: "memfrob" in stack, 0.8, at_least)
    running(stacks, "collectgarbage").assert_most(
        lambda stack: functions(stack)[-1] == "{collector}", 0.9, at_least)
    running(stacks, "wave").assert_most(lambda stack: "mislead" not in functions(stack), 0.95, 1)
    if has_inlined_frames:
        running(stacks, "inlining").assert_most(
            lambda stack: has_run(functions(stack), ("inlining", "middle", "costly")), 0.7,
            at_least)


@every_build(COMPILED, INTERPRETED)
def test_less_usual_frames(hostprof, prepare, build):
    stacks = hostprof.follow(prepare(*build.command("rarities", 40)), "-F", 1999).stacks

    assert_less_usual_frames(stacks, not build.has_jit or platform.machine() == "x86_64", 40)
    if build.has_jit:
        running(running(stacks, "compile"), "{compiler}").assert_most(is_whole, 0.9, at_least=10)


def assert_true_callers(stacks, share, at_least):
    def has_true_callers(stack):
        names = [name for name in functions(stack) if name not in ("{collector}", "{compiler}")]
        return all(caller in CALLERS.get(callee, ()) for caller, callee in zip(names, names[1:]))

    running(stacks, "round").assert_all(has_true_callers, at_least)
    stacks.assert_most(is_whole, share, at_least)


@every_build(INTERPRETED)
def test_samples_in_the_midst_of_calls(hostprof, prepare, build):
    stacks = hostprof.follow(prepare(*build.command("calls", 400)), "-F", 4999).stacks

    assert_true_callers(stacks, 0.98, at_least=1000)


@every_build(COMPILED)
def test_no_wrong_name_under_churn(hostprof, prepare, build):
    stacks = hostprof.follow(prepare(*build.command("churn", 1000)), "-F", 1999).stacks

    def of_chunks(stack):
        return re.findall(r"(\S+) \(chunk_(\d+)\.lua\)", " ".join(lua_frames(stack)))

    def is_right(stack):
        found = of_chunks(stack)
        text, number = found[0][1], int(found[0][1])
        names = ("{main}", f"{{function:{number + 1}}}", f"{{function:{number}}}")
        return found == [(name, text) for name in names[:len(found)]]

    named = stacks.where(of_chunks)
    named.assert_all(is_right, at_least=250)
    assert len({of_chunks(stack)[0] for stack in named}) > 200
    assert stacks.holding("{function:1} ([string])_[lua]")
    assert not stacks.where(lambda stack: "swordfish" in str(stack))


def test_a_file_that_has_changed_gives_no_names(hostprof, prepare, tmp_path):
    for name in ("chain", "workload"):
        shutil.copy(script(name), tmp_path)
    workload = prepare(*COMPILED.launcher(), tmp_path / "chain.lua", 100)
    (tmp_path / "chain.lua").write_text(script("chain").read_text().replace("heavy", "other"))

    stacks = hostprof.follow(workload).stacks

    assert running(stacks, "{function:%d}" % line_of("function heavy")).total() > 40
    assert not running(stacks, "other")


def test_a_link_that_was_swapped_gives_no_names(hostprof, prepare, tmp_path):
    """As after a rollback: both releases are older than the process."""
    for release, heavy in (("new", "heavy"), ("old", "other")):
        shutil.copytree(script("chain").parent, tmp_path / release)
        (tmp_path / release / "chain.lua").write_text(
            script("chain").read_text().replace("heavy", heavy))
    for link, target in (("kept", "new"), ("swapped", "new"), ("app", "swapped")):
        (tmp_path / link).symlink_to(target)
    prepare(workloads.build("spin"), 100).release().wait()  # the files' clock is coarse
    kept, swapped = [prepare(*COMPILED.launcher(), tmp_path / link / "chain.lua", 300)
                     for link in ("kept", "app")]
    (tmp_path / "swapped").unlink()
    (tmp_path / "swapped").symlink_to("old")

    stacks = hostprof.watch([kept, swapped], "--group-by", "pid").stacks

    assert running(stacks.under(f"pid={kept.pid}"), "heavy")
    assert running(stacks.under(f"pid={swapped.pid}"), "{function:%d}" % line_of("function heavy"))
    assert not running(stacks, "other")


def test_a_file_that_is_changed_and_loaded_again_loses_its_names(hostprof, prepare, tmp_path):
    (tmp_path / "job.lua").write_text(ONE_FUNCTION.format("first"))
    (tmp_path / "next.lua").write_text(ONE_FUNCTION.format("second"))
    prepare(workloads.build("spin"), 100).release().wait()  # the files' clock is coarse

    stacks = hostprof.follow(prepare(*COMPILED.command("reload", tmp_path))).stacks

    assert running(stacks, "before").holding("first (job.lua)_[lua]")
    running(running(stacks, "after"), "workload.spin_for").assert_all(
        lambda stack: "{function:1} (job.lua)_[lua]" in stack, at_least=20)


@pytest.mark.parametrize("change, name", [
    ("true", "first"), ("cp next/job.lua app/", "{function:1}"),
    ("mv app old; mv next app", "{function:1}")], ids=["none", "file", "folder"])
def test_a_worker_runs_what_its_parent_loaded(hostprof, prepare, tmp_path, change, name):
    for folder, function in (("app", "first"), ("next", "second")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "job.lua").write_text(ONE_FUNCTION.format(function))
    prepare(workloads.build("spin"), 100).release().wait()  # the files' clock is coarse
    parent = prepare(*COMPILED.command("worker", tmp_path / "app"))
    subprocess.run(["sh", "-ec", change], cwd=tmp_path, check=True)

    stacks = hostprof.follow(parent).stacks

    assert {frame for stack in stacks for frame in stack if "(job.lua)" in frame} == {
        f"{name} (job.lua)_[lua]"}


def test_only_files_that_the_process_could_read_give_names(hostprof, prepare):
    """The program claims each as the name of a chunk."""
    user, group = 8888, 8889
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "shut").mkdir(0o700)
        files = {"public": (0, 0, 0o644), "own": (user, 0, 0o600), "shared": (0, group, 0o640),
                 "private": (0, 0, 0o640), "barred": (0, group, 0o604), "listed": (0, 0, 0o644),
                 "shut/inner": (0, 0, 0o644), "shut/linked": (0, 0, 0o644), "far": (0, 0, 0o644)}
        for path, (uid, gid, mode) in files.items():
            (folder / path).write_text(ONE_FUNCTION.format("from_" + Path(path).name))
            os.chown(folder / path, uid, gid)
            (folder / path).chmod(mode)
        (folder / "link").symlink_to("shut/linked")
        (folder / "detour").symlink_to("./" * 2000 + "far")
        # The owner, the user, the group, the mask and the others.
        acl = ((1, 6, -1), (2, 0, user), (4, 4, -1), (16, 4, -1), (32, 4, -1))
        os.setxattr(folder / "listed", "system.posix_acl_access",
                    struct.pack("<I" + "HHi" * len(acl), 2, *sum(acl, ())))
        for source in (*COMPILED.launcher(), script("claims"), script("workload")):
            shutil.copy(source, folder)
        shutil.copy(folder / "luajit", folder / "setgid")
        (folder / "setgid").chmod(0o2755)
        prepare(workloads.build("spin"), 100).release().wait()  # the files' clock is coarse
        claims = [folder / path for path in ("../" * 5 + name + "/public", "own", "shared",
                                             "private", "barred", "listed", "shut/inner", "link",
                                             "detour")]
        plain, setgid = [prepare("setpriv", f"--reuid={user}", f"--regid={user}",
                                 f"--groups={group}", folder / program, folder / "claims.lua",
                                 *claims) for program in ("luajit", "setgid")]

        stacks = hostprof.watch([plain, setgid], "--group-by", "pid").stacks

    def names(workload):
        own = stacks.under(f"pid={workload.pid}")
        assert own.holding("{function:1} (private)_[lua]")
        return {name for stack in own for name in functions(stack) if name.startswith("from_")}

    assert names(plain) == {"from_public", "from_own", "from_shared"}
    assert not names(setgid)


@pytest.mark.slow
def test_threads_of_a_program_that_has_loaded_it(hostprof, prepare):
    workload = prepare(workloads.build("lua_threads"), openrestys_library(), script("chain"), 300)

    stacks = hostprof.follow(workload, "--group-by", "tid").stacks.where(lua_frames)

    stacks.assert_most(lambda stack: has_chain(stack) and "run_script" in stack, 0.95, 200)
    assert len(stacks.roots()) == 2


def test_renamed_in_a_container_with_a_relative_path(hostprof, prepare, containers):
    container = containers.create(
        "sh", "-c", "cd /app/lua && exec ../billing ./chain.lua 300", uid=8888, read_only=True,
        files={"/app/billing": COMPILED.launcher()[0], "/app/lua/chain.lua": script("chain"),
               "/app/lua/workload.lua": script("workload")}, host_folders=[*HOST_PROGRAMS, SOURCES])
    written = time.time()
    # File times are coarse, and a source that may be newer than its process gives no names.
    wait_until(lambda: time.time() > written + 0.1, "the sources are surely older than the process")

    recording = hostprof.watch([prepare(*container.command)], "--group-by", "tid")

    recording.stacks.under(f"tid={container.pid}").where(lua_frames).assert_most(
        has_chain, 0.95, at_least=200)
    assert recording.process(container.pid)["runtime"] == "luajit"


@pytest.mark.parametrize("mode", ["off-cpu", pytest.param("wall", marks=pytest.mark.slow)])
@every_build(COMPILED)
def test_waits(hostprof, prepare, build, mode):
    """One wait has begun before its recording. The naps begin later, and come to be compiled."""
    workload = prepare(*build.command("waits"))
    wait_until(lambda: "State:\tS" in open(f"/proc/{workload.pid}/status").read(), "it sleeps")
    earlier = hostprof.record("-p", workload.pid, "--mode", mode, "-d", "50ms").stacks
    run = hostprof.start("-p", workload.pid, "--mode", mode)
    before = switches(workload.pid)
    workload.release()
    wait_until(lambda: switches(workload.pid) > before + 120, "it has napped")

    asleep = ending_in(run.stop().stacks, SLEEP)

    ending_in(earlier, SLEEP).assert_all(lambda stack: is_whole(stack) and functions(stack) == (
        "{main}", "sleep_long", "workload.wait_for_start", "io.read"))
    naps = asleep.where(lambda stack: "usleep" in stack)
    naps.assert_all(lambda stack: is_whole(stack) and any(map(is_kernel, stack))
                    and functions(stack) in (("{main}",), ("{main}", "nap")), at_least=200_000)
    assert running(naps, "nap")


def test_unknown_version_gets_native_frames_and_one_warning(hostprof, prepare, tmp_path):
    copy = tmp_path / "luajit"
    copy.write_bytes(COMPILED.launcher()[0].read_bytes().replace(b"LuaJIT 2.1", b"LuaJIT 9.1"))
    copy.chmod(0o755)

    recording = hostprof.watch([prepare(copy, "-joff", script("chain"), 60) for _ in range(2)])

    [warning] = recording.warnings
    assert re.search(r"LuaJIT 9\.1.* gets only native frames", warning)
    assert recording.stacks.holding("lua_pcall").total() > 80
    assert not recording.stacks.where(lua_frames)


@pytest.mark.slow
def test_script_that_lives_200_ms(hostprof):
    """Nothing of its runtime is known or loaded when it starts."""
    recording = hostprof.record("--", *COMPILED.command("chain", 200, "at-once"))

    running(recording.stacks, "heavy").assert_most(has_chain, 0.95, at_least=50)


@pytest.mark.slow
def test_stripped_bytecode(hostprof, prepare, tmp_path):
    dump = f"io.write(string.dump(loadfile('{script('chain')}'), true))"
    (tmp_path / "chain.luac").write_bytes(
        subprocess.check_output([*COMPILED.launcher(), "-e", dump]))
    shutil.copy(script("workload"), tmp_path)

    stacks = hostprof.follow(prepare(*COMPILED.launcher(), tmp_path / "chain.luac", 200)).stacks

    running(stacks, "string.gsub").assert_most(
        lambda stack: functions(stack)[:6] == (*["{function}"] * 3, "string.gsub",
                                               *["{function}"] * 2), 0.95, at_least=100)


@pytest.mark.slow
def test_formats_and_top_know_the_language(hostprof, prepare, tmp_path):
    stored, otlp, frame = tmp_path / "out.pb.gz", tmp_path / "out.otlp", "heavy (chain.lua)"
    workload = prepare(*COMPILED.command("chain", ENDLESS_MS)).release()

    hostprof.record("-p", workload.pid, "-d", "500ms", "-o", "-", "-o", stored, "-o", otlp)

    for name in ("collapsed", "table", "svg", "html"):
        assert frame in hostprof.run("report", stored, "--format", name).stdout
    assert b"\n\6luajit" in otlp.read_bytes()
    assert frame in hostprof.run("top", "-d", 1, "-p", workload.pid).stdout
