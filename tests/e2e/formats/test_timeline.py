"""When things happened: in stored profiles, in the page, and for other viewers."""

import gzip
import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import conda, npm
from harness.languages.go import DEBIAN_GO
from harness.stacks import Stacks
from harness.stores import TIMES_FIELD, decode, otlp_times
from harness.waiting import wait_until
from harness.workloads import build

LEFT, UP, RIGHT, SHIFT, ENTER, ESCAPE = "\ue012", "\ue013", "\ue014", "\ue008", "\ue007", "\ue00c"
RATE_HZ = 499
# The middle of a time's cell in the heat map, or its place in the chart above that.
PLACE = """(() => {
  const { charts } = page.timeline;
  const { left, top } = charts.canvas.getBoundingClientRect();
  const cell = Math.floor((arguments[0] - charts.from) / charts.cell);
  const [x, y, width, height] = charts.boxOf(Math.floor(cell / charts.rows), cell % charts.rows, 1);
  return arguments[1] ? [left + x + width / 2, top + y + height / 2]
    : [left + charts.xOf(arguments[0]), top + 20];
})()"""


@dataclass
class Stalling:
    folder: Path
    stacks: Stacks
    stalls: list  # from and until, in seconds since 1970

    @property
    def firefox(self):
        return json.loads((self.folder / "p.json").read_text())

    @property
    def start(self):
        return self.firefox["meta"]["startTime"] / 1000


def record(hostprof, prepare, kind, seconds, period_ms, *options):
    workload = prepare(build("stalls"), kind, seconds, period_ms)
    outputs = [f"--output={name}" for name in ("-", "p.pb.gz", "p.html", "p.json", "p.otlp")]
    run = hostprof.start("-p", workload.pid, "-F", RATE_HZ, *outputs, *options)
    stalls = [tuple(map(float, line.split())) for line in workload.release().wait().splitlines()]
    return Stalling(run.folder, run.finish().stacks, stalls)


def report(hostprof, *arguments):
    outcome = hostprof.run("report", *arguments)
    assert outcome.status == 0, outcome.log
    return outcome.stdout


def samples_of(thread):
    """The time, the weight and the frames of each."""
    def frames(node):
        table = thread["stackTable"]
        return () if node is None else (*frames(table["prefix"][node]),
                                        thread["stringArray"][table["frame"][node]])

    samples = thread["samples"]
    return zip(samples["time"], samples["weight"], map(frames, samples["stack"]))


def column(browser, title):
    place = browser.texts("#columns th").index(title) + 1
    return browser.texts(f"#rows td:nth-child({place})")


def test_a_spike_is_explained_in_the_page(hostprof, prepare, browser):
    run = record(hostprof, prepare, "cpu", 8, 3000)
    began, ended = (time - run.start for time in run.stalls[1])

    for on_heat_map in (True, False):
        browser.open((run.folder / "p.html").as_uri() + "#tab=table")
        assert column(browser, "Function")[0] == "handle_request"
        browser.drag(*(browser.evaluate(PLACE, time, on_heat_map) for time in (began, ended)))
        assert column(browser, "Function")[0] == "rebuild_index"
        browser.click("#compare")
        assert column(browser, "Function")[0] == "rebuild_index"
        assert browser.text("#grown") == "Grew most: rebuild_index"

    browser.open(browser.evaluate("location.href"))
    assert column(browser, "Self change")[0].startswith("+")
    browser.press("1")
    assert "→" in browser.text("#status")
    browser.click("#whole")
    assert browser.text("#status") == f"all: {run.stacks.total():,} samples (100%)"


def test_the_keys_choose_the_time_that_report_does(hostprof, prepare, browser):
    run = record(hostprof, prepare, "cpu", 3, 1000)
    browser.open((run.folder / "p.html").as_uri())

    browser.press(["r", RIGHT, RIGHT, RIGHT, LEFT, *[UP] * 5])
    browser.press([RIGHT, UP], holding=SHIFT)
    part = Stacks.parse(report(hostprof, run.folder / "p.pb.gz", "--since=+1.1s", "--until=+2.14s"))

    assert browser.evaluate("location.hash") == "#range=1.1-2.14"
    assert browser.evaluate("page.scene.root.total") == pytest.approx(part.total(), abs=1)
    browser.press([ENTER, "z"])
    assert browser.evaluate("location.hash") == "#range=1.1-2.14&compare=rest&window=1.1-2.14"
    browser.press([ESCAPE])
    assert browser.evaluate("page.scene.root.total") == run.stacks.total()


@pytest.mark.parametrize("options", [(), ("--unwind", "fp"), ("--mode", "wall")],
                         ids=["cpu", "fp", "wall"])
def test_times_agree_with_the_workload_and_parts_add_up(hostprof, prepare, options):
    run = record(hostprof, prepare, "cpu", 2, 700, *options)
    edges = [time + side / RATE_HZ for stall in run.stalls for time, side in zip(stall, (-1, 1))]

    parts = [Stacks.parse(report(hostprof, run.folder / "p.pb.gz", *window)) for window in (
        [f"--until=@{edges[0]}"],
        *([f"--since=@{since}", f"--until=@{until}"] for since, until in zip(edges, edges[1:])),
        [f"--since=@{edges[-1]}"])]

    assert sum(parts, Stacks()) == run.stacks
    assert all(part.holding("rebuild_index") for part in parts[1::2])
    assert not any(part.holding("rebuild_index") for part in parts[::2])


def test_times_take_little_room_and_other_readers_pass_over_them(hostprof, prepare):
    run = record(hostprof, prepare, "cpu", 2, 700, "-F", 1999)
    timed, plain = run.folder / "p.pb.gz", run.folder / "plain.pb.gz"
    whole = gzip.decompress(timed.read_bytes())
    [times] = decode(whole)[TIMES_FIELD]
    plain.write_bytes(gzip.compress(whole[:whole.rindex(b"\xc2\x3e", 0, -len(times))], 1))
    assert not decode(gzip.decompress(plain.read_bytes()))[TIMES_FIELD]

    with_times, without = (subprocess.check_output([DEBIAN_GO, "tool", "pprof", "-raw", path])
                           for path in (timed, plain))

    assert with_times == without and b"rebuild_index" in without
    assert timed.stat().st_size - plain.stat().st_size <= 4 * run.stacks.total()


def test_firefox_and_otlp_have_each_sample_at_its_time(hostprof, prepare):
    run = record(hostprof, prepare, "cpu", 1, 700)
    [(began, ended)] = run.stalls
    [thread] = run.firefox["threads"]
    request = decode((run.folder / "p.otlp").read_bytes())
    profile = decode(decode(decode(request[1][0])[2][0])[2][0])

    in_otlp = sorted(time / 1e9 for one in profile[2] for time in otlp_times(decode(one)))
    in_firefox = [run.start + time / 1000 for time in thread["samples"]["time"]]
    in_stall = [run.start + time / 1000 for time, _, frames in samples_of(thread)
                if "rebuild_index" in frames]

    assert thread["name"] == "stalls" and len(in_otlp) == run.stacks.total()
    assert in_firefox == pytest.approx(in_otlp, abs=1e-5, rel=0)
    assert len(in_stall) == run.stacks.holding("rebuild_index").total()
    assert began - 1 / RATE_HZ <= min(in_stall) and max(in_stall) <= ended + 1 / RATE_HZ


def lengths_us(run):
    return [1e6 * (ended - began) for began, ended in run.stalls]


def test_min_wait_finds_the_long_waits_among_the_short(hostprof, prepare):
    run = record(hostprof, prepare, "wait", 3, 1000, "--mode", "off-cpu", "-F", 19,
                 "--min-wait", "150ms")
    stacks = run.stacks.holding("serve")

    stacks.assert_most(lambda stack: "query_database" in stack, 0.7, at_least=1)
    assert stacks.holding("query_database").total() == pytest.approx(sum(lengths_us(run)), rel=0.4)


def test_waits_have_a_count_and_a_maximum(hostprof, prepare, browser):
    run = record(hostprof, prepare, "wait", 3, 1000, "--mode", "off-cpu", "-F", 99)
    table = report(hostprof, run.folder / "p.pb.gz", "--format", "table")
    count, longest_ms = re.search(r" (\d+) +([\d.]+) ms  clock_nanosleep\n", table).groups()
    long_ones = Stacks.parse(report(hostprof, run.folder / "p.pb.gz", "--min-wait", "150ms"))
    markers = run.firefox["threads"][0]["markers"]

    # Outside its stalls, the workload naps twice in 3 ms, if it gets a CPU at once.
    assert 200 <= int(count) <= 2 * 2400 / 3 + 10
    assert 200 <= float(longest_ms) <= max(lengths_us(run)) / 1000 + 0.1
    assert long_ones.holding("query_database").total() == pytest.approx(sum(lengths_us(run)),
                                                                        rel=0.4)
    for began, _ in run.stalls:
        assert any(abs(run.start + start / 1000 - began) < 0.05 and end - start >= 199
                   for start, end in zip(markers["startTime"], markers["endTime"]))

    browser.open((run.folder / "p.html").as_uri() + "#tab=table&search=^clock_nanosleep$")
    assert column(browser, "Waits") == [f"{int(count):,}"]
    assert float(column(browser, "Longest")[0].split()[0]) == pytest.approx(float(longest_ms),
                                                                            abs=0.1)


@pytest.mark.slow
def test_the_firefox_profiler_reads_it(hostprof, prepare, tmp_path):
    program = [conda.environment("nodejs=24") / "bin/node",
               npm.package("@firefox-devtools/profiler-cli", "0.10.0") / "dist/profiler-cli.js"]
    run = record(hostprof, prepare, "wait", 2, 1000, "--mode", "wall")

    def ask(*words):
        return subprocess.run([*program, *words], text=True, stdout=subprocess.PIPE,
                              env={**os.environ, "HOME": tmp_path}).stdout

    # This gives up on its daemon after half a second, but leaves it to start.
    ask("load", run.folder / "p.json")
    try:
        wait_until(lambda: "stalls" in ask("thread", "list"), "the profile is loaded")
        functions = json.loads(ask("thread", "functions", "--json"))["functions"]
        markers = ask("thread", "markers", "--min-duration", "150")
    finally:
        ask("stop", "--all")

    [found] = [function for function in functions if function["name"] == "query_database"]
    assert found["totalSamples"] == pytest.approx(
        run.stacks.holding("query_database").total() / 1000)
    assert "[sleep]" in markers


@pytest.mark.slow
def test_speedscope_reads_it(hostprof, prepare, chromium):
    viewer = npm.package("speedscope", "1.25.0") / "dist/release/index.html"
    run = record(hostprof, prepare, "cpu", 1, 700)

    chromium.open(viewer.as_uri())
    (chooser,) = chromium.call("/element", using="css selector", value="#file").values()
    chromium.call(f"/element/{chooser}/value", text=str(run.folder / "p.json"))
    wait_until(lambda: "Sandwich" in chromium.text("body"), "speedscope has read the file")
    chromium.press("3")
    wait_until(lambda: "rebuild_index" in chromium.text("body"), "speedscope lists the functions")

    [row] = [row for row in chromium.texts("tr") if "rebuild_index" in row]
    assert row.startswith(f"{run.stacks.holding('rebuild_index').total()} (")
    chromium.console()
