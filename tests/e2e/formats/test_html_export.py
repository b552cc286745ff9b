"""What the page saves of its view."""

import struct
import subprocess
from xml.etree import ElementTree

from harness.page import STACKS, choose_in_menu, point_at
from harness.paths import HOSTPROF


def export(browser, kind):
    choose_in_menu(browser, "export", kind)
    return browser.take_download(f"page-view.{kind}")


def titles(svg):
    return [title.text for title in ElementTree.fromstring(svg).iterfind(".//{*}title")]


def test_collapsed_stacks_are_those_of_the_view(browser, show):
    show(STACKS)
    assert sorted(export(browser, "folded").decode().splitlines()) == sorted(STACKS.splitlines())

    point_at(browser, "web", click=True)
    choose_in_menu(browser, "hide", "kernel")
    point_at(browser, "parse")
    browser.press("h")

    assert export(browser, "folded") == b"web;main 10\nweb;main;scan 30\nweb;main;send 20\n"


def test_collapsed_stacks_of_a_diff_are_as_the_command_gives(browser, show, tmp_path):
    show("a;up 10\na;old 5\n", "a;up 25\na;fresh 1\n")

    assert export(browser, "folded") == subprocess.check_output(
        [HOSTPROF, "diff", "--format", "collapsed", "0.folded", "1.folded"], cwd=tmp_path)


def test_pictures_hold_the_whole_zoom(browser, show):
    show("app;other 1\napp;" + ";".join(f"f{depth}" for depth in range(100)) + " 3\n")
    point_at(browser, "f0", click=True)

    svg, png = export(browser, "svg"), export(browser, "png")

    assert titles(svg)[0] == "f99: 3 samples (75%)" and len(titles(svg)) == 102
    size = tuple(2 * int(ElementTree.fromstring(svg).get(side)) for side in ("width", "height"))
    assert png.startswith(b"\x89PNG") and struct.unpack(">II", png[16:24]) == size
    assert len(png) > 50_000, "it is blank"


def test_a_picture_has_both_callers_and_callees(browser, show):
    show("a;b;c 1\n")
    point_at(browser, "b")
    browser.press("4")

    assert [title[0] for title in titles(export(browser, "svg"))] == ["a", "b", "b", "c"]


def test_names_stay_text_in_a_picture(browser, show):
    name = "</text><script>alert(1)</script>&amp]]>"
    show(f"{name} 1\n", options=("--title", name + "\x01\uffff"))

    svg = export(browser, "svg")

    assert f"{name}: 1 sample (100%)" in titles(svg)
    assert ElementTree.fromstring(svg).find(".//{*}script") is None
