"""The formats svg and table, from profiles whose numbers are known."""

import re
import subprocess
from xml.etree import ElementTree

import pytest

from harness.paths import HOSTPROF

SVG = "{http://www.w3.org/2000/svg}"
BEFORE = "app;main;parse 40\napp;main;old 20\napp;main;read_[k] 40\n"
AFTER = "app;main;parse 60\napp;main;fresh 10\napp;main;read_[k] 10\n"


@pytest.fixture
def render(tmp_path):
    """One profile is reported, and two are compared."""
    def run(format_name, *profiles, options=()):
        paths = [tmp_path / f"{index}.folded" for index in range(len(profiles))]
        for path, profile in zip(paths, profiles):
            path.write_bytes(profile.encode(errors="surrogateescape"))
        command = "diff" if len(profiles) == 2 else "report"
        return subprocess.run([HOSTPROF, command, "--format", format_name, *options, *paths],
                              check=True, stdout=subprocess.PIPE).stdout.decode()
    return run


def sections(table):
    """The words of each row, by the heading above it."""
    parts = [part.splitlines() for part in table.split("\n\n")[1:]]
    return {lines[0]: [line.split() for line in lines[1:]] for lines in parts}


def frames(svg):
    """Each frame's rectangle and tooltip, by name."""
    subprocess.run(["xmllint", "--noout", "-"], input=svg.encode(), check=True)
    found = {}
    for group in ElementTree.fromstring(svg).find(f"{SVG}g[@id='frames']"):
        name, *tooltip = group.find(f"{SVG}title").text.split("\n")
        box = group.find(f"{SVG}rect").attrib
        found[name] = {"tooltip": tooltip, "fill": box["fill"],
                       **{key: float(box[key]) for key in ("x", "y", "width")}}
    return found


def test_table_counts_recursion_once(render):
    table = sections(render("table", "a;b;a;b 6\na;c_[k] 3\na 1\n"))

    assert table["By self time:"][1:] == [["6", "60.0%", "6", "60.0%", "b"],
                                          ["3", "30.0%", "3", "30.0%", "c_[k]"],
                                          ["1", "10.0%", "10", "100.0%", "a"]]
    assert [row[-1] for row in table["By total time:"][1:]] == ["a", "b", "c_[k]"]


def test_table_keeps_fractions(render):
    table = render("table", "a 1.05\nb 0.5\n")

    assert table.startswith("1.55 samples")
    assert [row[0] for row in sections(table)["By self time:"][1:]] == ["1.05", "0.5"]


def test_table_says_how_much_it_leaves_out(render):
    table = sections(render("table", "".join(f"f{n} {n}\n" for n in range(1, 41))))

    assert [row[-1] for row in table["By self time (top 25 of 40):"][1:]] == [
        f"f{n}" for n in range(40, 15, -1)]


def test_table_of_a_diff(render):
    table = sections(render("table", BEFORE, AFTER))

    assert [row[:3] + row[-1:] for row in table["Changes in self time:"][1:]] == [
        ["10", "-30", "-75.0%", "read_[k]"], ["0", "-20", "gone", "old"],
        ["60", "+20", "~+50.0%", "parse"], ["10", "+10", "new", "fresh"]]
    assert ["0", "0", "0.0%", "80", "-20", "~-20.0%", "main"] in table["Changes in total time:"]
    assert table["New stacks:"] == [["10", "app;main;fresh"]]
    assert table["Stacks that are gone:"] == [["20", "app;main;old"]]


def test_table_shortens_long_stacks(render):
    table = sections(render("table", "a;b;c;d;e;f;g 1\n", "a;b;c;d;e;f;g;h 1\n"))

    assert table["Stacks that are gone:"] == [["1", "a;b;c;d;e;f;g"]]
    assert table["New stacks:"] == [["1", "a;...;c;d;e;f;g;h"]]


def test_svg_places_frames_by_name_and_time(render):
    drawn = frames(render("svg", BEFORE))
    main = drawn["main"]

    for name, start, share in ("old", 0, 0.2), ("parse", 0.2, 0.4), ("read_[k]", 0.6, 0.4):
        assert drawn[name]["x"] == pytest.approx(main["x"] + start * main["width"], abs=1)
        assert drawn[name]["width"] == pytest.approx(share * main["width"], abs=1)
        assert drawn[name]["y"] < main["y"]
    assert main["tooltip"] == ["total: 100 samples (100.0%)", "self: 0 samples (0.0%)"]


def test_svg_of_a_diff_shows_what_is_new_and_gone(render):
    drawn = frames(render("svg", BEFORE, AFTER))
    grew, shrank = (bytes.fromhex(drawn[name]["fill"][1:]) for name in ("parse", "read_[k]"))

    assert drawn["old"]["tooltip"][0] == "total: 20 to 0 samples (gone)"
    assert drawn["fresh"]["tooltip"][0] == "total: 0 to 10 samples (new)"
    assert drawn["old"]["width"] == pytest.approx(2 * drawn["fresh"]["width"], abs=1)
    assert grew[0] > grew[2] and shrank[0] < shrank[2]


def test_svg_keeps_hostile_names_as_text(render):
    kept = ["</title><script>alert(1)</script>", "a&b]]>'\"", "<!--", "<\u00e9\u6f22" * 200]
    replaced = ["b\x01\x1b", "c\udcff", "d\ufffe\uffff"]
    svg = render("svg", "".join(f"app;{name} 1\n" for name in kept + replaced),
                 options=["--title", "<b>&\x02"])

    assert set(frames(svg)) == {"all", "app", *kept, "b??", "c?", "d??????"}
    assert ElementTree.fromstring(svg).find(f"{SVG}title").text == "<b>&?"


def test_svg_of_a_deep_stack(render):
    assert len(frames(render("svg", ";".join(f"f{n}" for n in range(5000)) + " 1\n"))) == 5001


def test_svg_counts_the_frames_that_are_too_narrow(render):
    svg = render("svg", "wide 1000000\nthin;thinner 1\n")

    assert set(frames(svg)) == {"all", "wide"} and "too narrow to draw: 2." in svg


def test_a_recording_has_both_with_the_same_total(hostprof, busy, tmp_path):
    recording = hostprof.record("-p", busy.pid, "-d", "300ms", "-o", "-", "-o", tmp_path / "a.svg",
                                "-o", tmp_path / "a.table")
    total = f"{recording.stacks.total()} samples"

    assert total in frames((tmp_path / "a.svg").read_text())["all"]["tooltip"][0]
    assert re.match(f"{total}, cpu-clock, .* complete", (tmp_path / "a.table").read_text())
