"""Real programs in JavaScript, Ruby and PHP, beside what their runtimes' own profilers see."""

import json
import os
import re
import subprocess
import time
from collections import Counter

import pytest
from benchmark import fpm, wiki

from harness import debian
from harness.languages.scripts import NODE, RUBY, Build, builds_of, function_of, is_script
from harness.stacks import TRUNCATED, UNKNOWN
from harness.workloads import SOURCES
from runtimes.test_php import start_fpm

pytestmark = pytest.mark.slow

EXCIMER_MS = 4000  # of CPU time, which it sees only at the kernel's ticks
WORK_MS = 3000


def assert_complete_and_named(stacks):
    stacks = stacks.with_user_stack()
    stacks.assert_most(lambda stack: TRUNCATED not in stack, 0.99, at_least=1000)
    frames = Counter()
    for stack, count in stacks.items():
        for frame in stack:
            if is_script(frame) or frame == UNKNOWN:
                frames[UNKNOWN not in frame] += count
    print(f"{frames[True]} of {frames.total()} script frames are named")
    assert frames[True] > 0.98 * frames.total() > 5 * stacks.total()


class Functions:
    """The samples of each function: its own, and those with its callees'."""

    def __init__(self, stacks=(), name_of=str):
        """name_of gives nothing for a frame that is to be passed over."""
        self.own, self.total = Counter(), Counter()
        for stack, count in dict(stacks).items():
            if names := list(filter(None, map(name_of, stack))):
                self.own[names[-1]] += count
                self.total.update(dict.fromkeys(names, count))

    def total_share(self, name):
        return self.total[name] / self.own.total()


def assert_same_top_functions(ours, theirs):
    """Their own samples agree less well: those profilers stop only at certain points, or miss the
    innermost frame."""
    top = [name for name, _ in theirs.own.most_common(20)]
    print(*(f"{name}: total {theirs.total_share(name):.1%}, ours {ours.total_share(name):.1%}"
            for name in top), sep="\n")
    assert sum(ours.total_share(name) == pytest.approx(theirs.total_share(name), rel=0.4, abs=0.015)
               for name in top) >= 16
    assert len(set(top) & dict(ours.own.most_common(20)).keys()) >= 7


def with_file(frame):
    """Those profilers give the time of a built-in function to its caller."""
    return function_of(frame) if is_script(frame) and " (" in frame else ""


def last_name(function):
    return "" if function.startswith("<anonymous") else function.rpartition(".")[2]


@builds_of(NODE)
def test_typescript(hostprof, prepare, tmp_path, build):
    stacks = hostprof.follow(prepare(*build.command("compile", WORK_MS))).stacks
    flags = ["--cpu-prof", f"--cpu-prof-dir={tmp_path}", "--cpu-prof-name=theirs.json"]
    prepare(*build.command("compile", WORK_MS, flags=flags)).release().wait()

    assert_complete_and_named(stacks)
    profile = json.loads((tmp_path / "theirs.json").read_text())
    nodes = {node["id"]: node for node in profile["nodes"]}
    theirs, pending = Counter(), [(min(nodes), ())]
    for id, callers in pending:
        frame = nodes[id]["callFrame"]
        stack = (*callers, frame["functionName"]) if frame["url"] else callers
        if "compileFor" in stack:
            theirs[stack] += nodes[id]["hitCount"]
        pending += [(child, stack) for child in nodes[id].get("children", [])]
    outside_collections = stacks.where(lambda stack: "CollectGarbage" not in str(stack))
    assert_same_top_functions(
        Functions(outside_collections, lambda frame: last_name(with_file(frame))),
        Functions(theirs, last_name))


def test_rubocop(hostprof, prepare, tmp_path):
    stacks = hostprof.follow(prepare(*Build(RUBY).command("lint", WORK_MS))).stacks
    prepare(*Build(RUBY).command("lint", WORK_MS, tmp_path / "theirs.json")).release().wait()

    assert_complete_and_named(stacks)
    theirs = Functions()
    for frame in json.loads((tmp_path / "theirs.json").read_text())["frames"].values():
        theirs.own[frame["name"]] += frame["samples"]
        theirs.total[frame["name"]] += frame["total_samples"]
    ours = Functions(stacks, lambda frame: is_script(frame) and re.sub(r"^block .*?in ", "",
                                                                       function_of(frame)))
    assert_same_top_functions(ours, theirs)


def read_collapsed(path):
    stacks = Counter()
    for stack, count in re.findall(r"(.*) (\d+)\n", path.read_text()):
        stacks[tuple(stack.split(";"))] += int(count)
    return stacks


def test_mediawiki(hostprof, children, tmp_path):
    unpacked = debian.unpacked(*wiki.PACKAGES)
    environment = [wiki.install(unpacked, tmp_path), f"PROFILE={tmp_path}/theirs"]

    def serve(ms):
        finish_s = time.monotonic() + ms / 1000
        while time.monotonic() < finish_s:
            assert wiki.PROOF in fpm.request(tmp_path, wiki.index(unpacked), wiki.QUERY)

    server = start_fpm(children, tmp_path, environment=environment)
    serve(1000)
    run = hostprof.start("--comm", "php-fpm*")
    serve(WORK_MS)
    stacks = run.stop().stacks
    server.terminate()
    server.wait()
    server = start_fpm(children, tmp_path, f"-dauto_prepend_file={SOURCES}/php/excimer.php",
                       environment=environment)
    serve(1000)
    # Excimer's timer is a thread. If that had to wait its turn, its samples would gather at the
    # system calls that let it run.
    worker = int(subprocess.check_output(["pgrep", "-P", str(server.pid)]))
    for thread in os.listdir(f"/proc/{worker}/task"):
        os.sched_setaffinity(int(thread), [min(os.sched_getaffinity(0))])
    os.setpriority(os.PRIO_PROCESS, worker, 5)
    (tmp_path / "theirs").unlink()
    theirs = Counter()
    while theirs.total() < EXCIMER_MS:
        serve(500)
        theirs = read_collapsed(tmp_path / "theirs")

    assert_complete_and_named(stacks)
    # It calls the code outside functions by its file.
    ours = Functions(stacks, lambda frame: with_file(re.sub(r"^{main} \((.*)\)", r"\1 ()", frame)))
    assert_same_top_functions(ours, Functions(theirs, os.path.basename))
