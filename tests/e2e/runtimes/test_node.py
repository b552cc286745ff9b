"""The kinds of frames that V8 has."""

from pathlib import Path

import pytest

from harness.languages.scripts import NODE, Build, builds_of, functions, is_whole, running
from harness.stacks import UNKNOWN, has_run
from harness.workloads import ENDLESS_MS, SOURCES
from runtimes.test_scripts import assert_chain, main_thread


@builds_of(NODE)
def test_less_usual_frames(hostprof, prepare, build):
    stacks = hostprof.follow(prepare(*build.command("rarities", 150))).stacks

    def assert_frames(*frames):
        found = stacks.where(lambda stack: has_run(functions(stack), frames))
        found.assert_most(is_whole, 0.97, 50)

    assert_frames("合計", "spinFor")
    assert_frames(*["descend"] * 501, "spinFor")
    assert_frames("Till.inferred", "spinFor")
    assert_frames("forEach", "<anonymous:33>", "spinFor")
    assert_frames("inWorker", "spinFor")
    assert stacks.holding("fromSlice (sliced-name-é.js)_[js]").total() > 50
    assert running(stacks, "match").holding("RegExp_[j]").total() > 50
    assert running(stacks, "callWasm").holding("WebAssembly_[j]").total() > 50
    # Node's own scripts are external strings.
    assert running(stacks, "compress").holding("zlibBufferSync (node:zlib)_[js]").total() > 20


@builds_of(NODE)
@pytest.mark.parametrize("tier", ["--no-sparkplug", "--always-sparkplug"])
def test_unoptimized_code(hostprof, prepare, build, tier):
    flags = [tier, "--no-opt", *([] if build.version().startswith("18.") else ["--no-maglev"])]
    workload = prepare(*build.command("chain", ENDLESS_MS, flags=flags))

    _, stacks = main_thread(hostprof, workload, "--lines", cpu_s=0.6)

    stacks = running(assert_chain(stacks, NODE), "Cart.heavy")
    stacks.holding("Cart.toJSON (chain.js:15)_[js]").assert_all(bool, 0.99 * stacks.total())
    assert stacks.share(stacks.holding("Cart.heavy (chain.js:21)_[js]")) > 0.5


@builds_of(NODE)
@pytest.mark.parametrize("tier", ["--no-sparkplug", "--always-sparkplug"])
def test_each_call_has_its_own_line(hostprof, prepare, build, tier):
    stacks = hostprof.follow(prepare(*build.command("calls", 150, flags=[tier])), "--lines").stacks

    for line in (8, 9, 10):
        running(stacks, f"line{line}").assert_most(
            lambda stack: f"callAll (calls.js:{line})_[js]" in stack, 0.97, 50)


@builds_of(NODE)
def test_inlined_functions(hostprof, prepare, build):
    _, stacks = main_thread(hostprof, prepare(*build.command("inlined")), "--lines", cpu_s=0.5)

    stacks.assert_most(lambda stack: "outer" in functions(stack) and is_whole(stack), 0.99, 300)
    inlined = stacks.holding("outer (inlined.js:15)_[js]", "middle (inlined.js:10)_[i]",
                             "inner (inlined.js:6)_[i]")
    assert stacks.share(inlined) > 0.5, stacks


def test_perf_map_names_only_what_is_left(hostprof, prepare):
    # The workloads may lie in /tmp themselves.
    own_tmp = ["unshare", "--mount", "sh", "-ec", """
        cd "$0"; mount -t tmpfs tmp /tmp; mkdir -p "$0"; mount --no-canonicalize --bind . "$0"
        cd /tmp; exec "$@" """, SOURCES]
    command = Build(NODE).command("rarities", 150, flags=["--perf-basic-prof"])

    stacks = hostprof.follow(prepare(*own_tmp, *command)).stacks

    assert stacks.holding("合計 (rarities.js)_[js]").total() > 100
    assert not stacks.where(lambda stack: any("合計" in frame and frame.endswith("_[j]")
                                              for frame in stack))
    assert running(stacks, "match").where(lambda stack: "(a|b)*" in str(stack)).total() > 50


def test_text_on_huge_pages(hostprof, prepare):
    workload = prepare(*Build(NODE).command("chain", ENDLESS_MS,
                                            flags=["--use-largepages=silent"]))
    lowest = Path(f"/proc/{workload.pid}/maps").read_text().splitlines()[:8]
    if not any(line.split()[1:] == ["r-xp", "00000000", "00:00", "0"] for line in lowest):
        pytest.skip("this build of Node, or this kernel, does not move the text")

    recording, stacks = main_thread(hostprof, workload, cpu_s=0.6)

    assert_chain(stacks, NODE)
    stacks.assert_most(lambda stack: UNKNOWN not in stack, 0.95, 300)
    assert "--perf-basic-prof" not in recording.log
