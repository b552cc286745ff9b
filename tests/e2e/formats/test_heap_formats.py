"""Profiles in bytes, in every output: sizes for people, and exact numbers for programs."""

import json
import os
import re
import subprocess
from xml.etree import ElementTree

import pytest

from harness.hostprof import Outcome
from harness.languages.go import DEBIAN_GO
from harness.page import listed, point_at
from harness.paths import HOSTPROF
from harness.protobuf import message
from harness.stores import decode

KIB, MIB, GIB = 2**10, 2**20, 2**30
TYPES = [("alloc_objects", "count"), ("alloc_space", "bytes"), ("inuse_objects", "count"),
         ("inuse_space", "bytes")]
HEAP = {"main;cache": (40, 2 * GIB, 30, 3 * GIB // 2), "main;config": (3, 300001, 3, 300001),
        "main;churn": (9000, 10 * GIB, 0, 0)}
FREED = {"main;churn": HEAP["main;churn"]}


def pprof(stacks, types=TYPES, period=512 * KIB):
    names = sorted({name for stack in stacks for name in stack.split(";")})
    strings = ["", *names, "space", "bytes", *(text for pair in types for text in pair)]
    at = strings.index
    return message(
        *((1, message((1, at(name)), (2, at(unit)))) for name, unit in types),
        *((2, message(*((1, at(name)) for name in reversed(stack.split(";"))),
                      *((2, value) for value in values))) for stack, values in stacks.items()),
        *((4, message((1, at(name)), (4, message((1, at(name)))))) for name in names),
        *((5, message((1, at(name)), (2, at(name)))) for name in names),
        *((6, text.encode()) for text in strings),
        (11, message((1, at("space")), (2, at("bytes")))), (12, period))


def in_use(period=512 * KIB, **sizes):
    return pprof({f"main;{name}": (1, GIB, 1, size) for name, size in sizes.items()}, period=period)


@pytest.fixture
def run(tmp_path):
    """An argument that is bytes becomes a file."""
    def run_hostprof(*arguments):
        words = list(arguments)
        for place, word in enumerate(arguments):
            if isinstance(word, bytes):
                words[place] = tmp_path / f"input{place}"
                words[place].write_bytes(word)
        done = subprocess.run([HOSTPROF, *words], cwd=tmp_path, timeout=60, capture_output=True,
                              encoding="utf-8")
        return Outcome(done.returncode, done.stdout, done.stderr)
    return run_hostprof


def words_of(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def svg_texts(svg):
    return [text for text in ElementTree.fromstring(svg).itertext() if text.strip()]


@pytest.mark.parametrize("options, lines", [
    (["--format", "overview"], ["1.5 GiB in use", "1.5 GiB 99.9% cache"]),
    (["--format", "table"], ["By self size:", "293 KiB <0.1% 293 KiB <0.1% config"]),
    (["--format", "table", "--callers", "main"], ["IN USE SHARE CALLS", "1.5 GiB 99.9% cache"]),
    (["--format", "overview", "--sample-index", "alloc_space"],
     ["12 GiB allocated", "10 GiB 83.3% churn"]),
    (["--format", "overview", "--sample-index", "inuse_objects"],
     ["33 objects in use", "30 90.9% cache"]),
    (["--format", "table", "--sample-index", "alloc_objects"],
     ["9043 objects allocated", "By total count:"]),
], ids=["overview", "table", "callers", "allocated", "objects", "table of objects"])
def test_text_says_what_it_shows(run, options, lines):
    text = run("report", pprof(HEAP), *options).stdout

    assert set(lines) <= set(words_of(text)), text
    assert not re.search("sample|time|cpu", text, re.I)


def test_any_column_of_bytes_is_a_size(run):
    sent = pprof({"send": (5 * MIB,)}, types=[("traffic", "bytes")])
    assert run("report", sent, "--format", "table").stdout.startswith("5 MiB of traffic\n")


def test_svg(run):
    texts = svg_texts(run("report", pprof(HEAP), "--format", "svg").stdout)
    assert "cache\ntotal: 1.5 GiB in use (99.9%)\nself: 1.5 GiB in use (99.9%)" in texts

    texts = svg_texts(run("diff", in_use(a=MIB), in_use(a=3 * MIB), "--format", "svg").stdout)
    assert "1 MiB in use before, 3 MiB after (+2 MiB, +200.0%)" in texts
    assert not re.search("sample|time", " ".join(texts))


def test_programs_get_exact_bytes_and_no_freed_stacks(run, tmp_path):
    result = run("report", pprof(HEAP), "-o", "-", "-o", "a.csv", "-o", "a.json", "-o", "a.otlp")

    assert result == Outcome(0, "main;cache 1610612736\nmain;config 300001\n", "")
    assert (tmp_path / "a.csv").read_text().splitlines()[1:] == [
        '"cache",native,"bytes",1610612736,1610612736', '"config",native,"bytes",300001,300001',
        '"main",native,"bytes",0,1610912737']
    both = json.loads((tmp_path / "a.json").read_text())
    firefox, speedscope = both["threads"][0]["samples"], both["profiles"][0]
    assert firefox["weightType"] == speedscope["unit"] == "bytes"
    assert firefox["weight"] == speedscope["weights"] == [1610612736, 300001]
    otlp = decode((tmp_path / "a.otlp").read_bytes())
    for field in 1, 2, 2:  # the resource, its scope, its profile
        otlp = decode(otlp[field][0])
    assert len(otlp[2]) == 2 and otlp[6] == [512 * KIB]


def test_pprof_keeps_all_values_through_filters_and_merges(run, tmp_path):
    result = run("report", pprof(HEAP), pprof(FREED), "--exclude", "config", "-o", "a.pb.gz")

    assert result.lines("heaps are added up")
    command = [DEBIAN_GO, "tool", "pprof", "-raw", tmp_path / "a.pb.gz"]
    raw = words_of(subprocess.check_output(command, env={**os.environ, "GOROOT": ""}, text=True))
    assert {"PeriodType: space bytes", "Period: 524288",
            "alloc_objects/count alloc_space/bytes inuse_objects/count inuse_space/bytes[dflt]"
            } <= set(raw)
    assert [line.split(":")[0] for line in raw if re.match(r"(\d+ ){3}\d+:", line)] == [
        f"40 {2 * GIB} 30 {3 * GIB // 2}", f"18000 {20 * GIB} 0 0"]
    assert run("report", "a.pb.gz", "--sample-index", "alloc_objects").stdout == (
        "main;cache 40\nmain;churn 18000\n")


@pytest.mark.parametrize("name", ["collapsed", "svg", "table", "overview", "csv", "firefox"])
def test_a_heap_that_was_all_freed_gets_a_hint(run, name):
    result = run("report", pprof(FREED), "--format", name)

    hint = "nothing is in use, of 10 GiB that was allocated; report --sample-index alloc_space"
    assert result.status == 0 and len(result.warnings) == 1 and hint in result.warnings[0]
    assert not re.search(r"\b(nan|inf)\b|churn\b(?!\"})", result.stdout)
    assert (hint in result.stdout) == (name == "svg")


def test_a_diff_shows_growth_in_bytes_with_the_noise_of_the_period(run):
    # Three deviations of 100 and 120 MiB, at 512 KiB, are 31 MiB.
    before, after = in_use(leak=100 * MIB, wobble=100 * MIB), in_use(leak=GIB, wobble=120 * MIB)

    lines = words_of(run("diff", before, after, "--format", "overview").stdout)

    assert lines[0] == "200 MiB in use before, 1.12 GiB after (+944 MiB, +472.0%)"
    assert "100 MiB 1 GiB +924 MiB leak" in lines
    assert "120 MiB +20 MiB ~+20.0% 120 MiB +20 MiB ~+20.0% wobble" in words_of(
        run("diff", before, after, "--format", "table").stdout)


def test_normalized_bytes_stay_whole(run):
    result = run("diff", "--normalize", in_use(a=1000, b=2000), in_use(a=500, b=500))
    assert result.stdout == "main;a 333 500\nmain;b 667 500\n"


@pytest.mark.parametrize("before, after, period, status", [
    pytest.param(100, 200, 512 * KIB, 4, id="a leak"),
    pytest.param(0, 50, 512 * KIB, 4, id="a leak where all was freed"),
    pytest.param(100, 120, 512 * KIB, 0, id="noise"),
    pytest.param(100, 120, 4 * KIB, 4, id="the same growth at a short period"),
    pytest.param(0, 0, 512 * KIB, 0, id="all is freed in both"),
])
def test_the_gate(run, before, after, period, status):
    result = run("diff", "--fail-if-grown", "10", "--function", "keep",
                 in_use(period, keep=before * MIB), in_use(period, keep=after * MIB))

    assert result.status == status, result.log
    assert bool(result.lines(f"to {after} MiB in use (+{after - before} MiB, ")) == (status == 4)


def test_the_gate_cannot_judge_objects(run):
    result = run("diff", "--fail-if-grown", "10", "--sample-index", "inuse_objects", pprof(HEAP),
                 pprof(HEAP))
    assert result.status == 1 and "only for its bytes" in result.errors[0]


@pytest.mark.parametrize("command", ["report", "diff"])
@pytest.mark.parametrize("other, advice", [
    (pprof({"main": (2, 20)}, [("samples", "count"), ("cpu", "nanoseconds")], 10), "same --mode"),
    (b"main;[sleep] 5\n", "same --mode"),
    (pprof({"main": (1, 2)}, TYPES[:2]), "--sample-index"),
], ids=["cpu", "waits", "allocated"])
def test_a_heap_mixes_with_nothing_else(run, command, other, advice):
    run(command, pprof(HEAP), other).assert_refused(1, r"against inuse_space \(bytes\)", advice)


def test_the_page(run, browser, tmp_path):
    def open_page(name, *arguments, fragment=""):
        run(*arguments, "-o", name)
        browser.open((tmp_path / name).as_uri() + fragment)

    open_page("heap.html", "report", pprof(HEAP), fragment="#search=config")
    point_at(browser, "cache")
    assert browser.text("#title") == "Heap profile"
    assert "1.5 GiB in use (99.98%)" in browser.text("#tooltip")
    assert browser.text("#matched") == "0.02% matched (293 KiB)"

    open_page("table.html", "report", pprof(HEAP), fragment="#tab=table")
    assert listed(browser) == ["cache", "config", "main"]

    open_page("diff.html", "diff", in_use(a=MIB), in_use(a=3 * MIB))
    assert "1 MiB → 3 MiB in use (+2 MiB, +200%)" in browser.text("#facts")
    assert "once in 512 KiB" in browser.text("#few")

    open_page("freed.html", "report", pprof(FREED))
    assert browser.text("#empty").startswith("Nothing is in use, of 10 GiB")
