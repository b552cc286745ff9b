"""Off-CPU and wall profiles in each format, and what report and diff make of them."""

import re
import subprocess
from xml.etree import ElementTree

import pytest

from harness.paths import HOSTPROF
from harness.stores import decode, varints
from formats.test_pprof import go_pprof

WAITS = """\
web;main;serve;read;schedule_[k];[sleep] 2500000
web;main;store;fsync;schedule_[k];[io-wait] 499001
web;main;work;[runnable] 999
"""
WALL = "".join(sorted([*WAITS.splitlines(keepends=True), "web;main;serve;parse 250000\n",
                       "web;main;work 750000\n"]))


@pytest.fixture
def command(tmp_path):
    for name, stacks in (("wall", WALL), ("waits", WAITS), ("cpu", "web;main;work 3\n")):
        (tmp_path / f"{name}.folded").write_text(stacks)

    def run(words, status=0):
        done = subprocess.run([HOSTPROF, *words.split()], cwd=tmp_path, capture_output=True,
                              text=True)
        assert done.returncode == status, done.stderr
        return done
    return run


def total_by_go(path, *options):
    return re.search(r"Type: (\w+)\n.* of (\d+)us total",
                     go_pprof("-top", "-unit=us", *options, path), re.DOTALL).groups()


def test_pprof_has_each_sort_of_time(command, tmp_path):
    command("report wall.folded -o wall.pb.gz")
    command("report waits.folded -o waits.pb.gz")

    assert total_by_go(tmp_path / "wall.pb.gz") == ("wall", "4000000")
    assert total_by_go(tmp_path / "wall.pb.gz", "-sample_index=cpu") == ("cpu", "1000000")
    assert total_by_go(tmp_path / "wall.pb.gz", "-sample_index=off_cpu") == ("off_cpu", "3000000")
    assert total_by_go(tmp_path / "waits.pb.gz") == ("off_cpu", "3000000")


@pytest.mark.parametrize("name, stacks", [("wall", WALL), ("waits", WAITS)], ids=["wall", "waits"])
def test_pprof_reads_back_whole(command, tmp_path, name, stacks):
    command(f"report {name}.folded -o it.pb.gz")
    go_pprof("-proto", "-output", tmp_path / "twice.pb.gz", *[tmp_path / "it.pb.gz"] * 2)

    assert command("report it.pb.gz").stdout == stacks
    merged = command(f"report it.pb.gz {name}.folded")
    assert "[io-wait] 998002\n" in merged.stdout and not merged.stderr
    assert command("report twice.pb.gz").stdout == merged.stdout


def test_a_reversed_wall_profile_keeps_its_waits(command, tmp_path):
    command("report --reverse wall.folded -o it.pb.gz")

    assert total_by_go(tmp_path / "it.pb.gz", "-sample_index=cpu") == ("cpu", "1000000")


@pytest.mark.parametrize("name, kind, nanoseconds", [("wall", "wall", 4e9),
                                                     ("waits", "off_cpu", 3e9)])
def test_otlp_counts_nanoseconds(command, tmp_path, name, kind, nanoseconds):
    command(f"report {name}.folded -o it.otlp")

    request = decode((tmp_path / "it.otlp").read_bytes())
    strings = [text.decode() for text in decode(request[2][0])[5]]
    profile = decode(decode(decode(request[1][0])[2][0])[2][0])
    assert [strings[index] for [index] in decode(profile[1][0]).values()] == [kind, "nanoseconds"]
    assert sum(sum(varints(decode(sample)[4][0])) for sample in profile[2]) == nanoseconds
    assert "this is OTLP" in command("report it.otlp", status=1).stderr


def test_the_table_gives_a_wait_to_the_function_that_waited(command):
    rows = [" ".join(line.split())
            for line in command("report wall.folded --format table").stdout.splitlines()]

    assert rows[:2] == ["4.00 s of wall time", "1.00 s on CPU, 3.00 s off CPU (75.0%)"]
    assert rows[5:7] == ["2.50 s 62.5% 2.50 s 62.5% 0 2.50 s read",
                         "751.0 ms 18.8% 751.0 ms 18.8% 750.0 ms 999 us work"]
    assert command("report waits.folded --format table").stdout.startswith("3.00 s of off-CPU")


def test_svg_splits_a_frame_that_ran_and_waited(command):
    picture = ElementTree.fromstring(command("report wall.folded --format svg").stdout)
    frames = {group[0].text.split("\n")[0]: group for group in picture.find("*[@id='frames']")}

    def boxes(name):
        return [(float(box.get("height")), box.get("fill")[5:] > box.get("fill")[1:3])
                for box in frames[name].findall("{*}rect")]

    (running, first_is_cool), (waiting, second_is_cool) = boxes("main")
    assert waiting / running == 3 and second_is_cool and not first_is_cool
    assert [is_cool for name in ("parse", "read") for _, is_cool in boxes(name)] == [False, True]
    assert "on CPU: 1.00 s (25.0%)\noff CPU: 3.00 s (75.0%)" in frames["main"][0].text


@pytest.mark.parametrize("words", ["report wall.folded cpu.folded", "diff cpu.folded waits.folded"])
def test_time_and_samples_do_not_mix(command, words):
    assert "same --mode" in command(words, status=1).stderr


def test_waits_join_wall_time_with_a_warning(command):
    merged = command("report waits.folded wall.folded --format table")

    assert merged.stdout.startswith("7.00 s of wall time") and "waits alone" in merged.stderr


def test_a_diff_stays_in_microseconds(command, tmp_path):
    (tmp_path / "after.folded").write_text(WAITS.replace("2500000", "5500000"))
    command("diff --normalize waits.folded after.folded -o it.pb.gz")

    assert "[sleep] 5000000 5500000\n" in command("report it.pb.gz").stdout


def test_a_process_named_like_a_wait_is_not_one(command, tmp_path):
    (tmp_path / "odd.folded").write_text("[sleep] 2\n[sleep];main 3\n")

    assert command("report odd.folded --format table").stdout.startswith("5 samples")
    assert "off CPU" not in command("report odd.folded --format svg").stdout
