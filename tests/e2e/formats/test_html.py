"""The HTML flame graph, in a browser."""

import subprocess
from xml.etree import ElementTree

import pytest

from harness.browser import BACKSPACE, DOWN, ENTER, ESCAPE, LEFT, UP
from harness.page import PLACE, STACKS, hue, point_at, share
from harness.paths import HOSTPROF
from harness.waiting import wait_until
from harness.workloads import build


def test_draws_each_kind_in_its_colour(browser, show):
    show(STACKS)

    assert share(browser, "web") == 0.6 and share(browser, "write") == 0.2
    for name, least, most in (("parse", 3, 49), ("write", 23, 35), ("query", 91, 133),
                              ("small", 167, 185), ("script", 205, 227)):
        assert least <= hue(browser, name) <= most, name
    assert {"native", "kernel", "JIT", "inlined", "Python"} <= set(browser.texts("#legend li"))
    assert browser.evaluate("performance.getEntriesByType('resource')") == []


def test_wall_time_is_split_and_either_part_can_be_hidden(browser, show):
    show("web;main;parse 1000000\nweb;main;read;schedule_[k];[sleep] 3000000\n")

    assert hue(browser, "parse") < 50
    assert hue(browser, "main", 2) < 50 and hue(browser, "main", 8) >= 245
    for name in ("read", "schedule", "[sleep]"):
        assert 245 <= hue(browser, name) <= 263, name
    point_at(browser, "main")
    assert browser.texts("#tooltip dd")[:3] == ["4 s (100%)", "1 s (25%)", "3 s (75%)"]
    browser.click("[data-time=on]")
    assert share(browser, "parse") == 1 and hue(browser, "main") < 50
    browser.press("w")
    assert share(browser, "read") == 1
    browser.press("w3")
    assert browser.texts("#rows tr:first-child td") == [
        "3 s", "75.00%", "3 s", "75.00%", "0", "3 s", "native", "read"]


def test_only_a_wall_profile_has_time_to_hide(browser, show):
    show(STACKS, fragment="#time=off")

    assert share(browser, "web") == 0.6
    assert browser.evaluate("document.getElementById('times').hidden")


def test_tooltip_and_zoom_and_the_way_back(browser, show):
    show(STACKS)

    point_at(browser, "parse")
    assert browser.texts("#tooltip dd")[:2] == ["40 samples (40%)", "10 samples (10%)"]
    point_at(browser, "parse", click=True)
    assert share(browser, "scan") == 0.75
    point_at(browser, "web", click=True)
    assert share(browser, "scan") == 0.5
    browser.call("/back")
    wait_until(lambda: share(browser, "scan") == 0.75, "the zoom is undone")
    browser.click("#reset")
    assert share(browser, "web") == 0.6


@pytest.mark.parametrize("search, matched", [
    ("parse", "40%"), ("^(scan|write)$", "80%"), ("Parse", "0%"), ("scan(", "0%"),
])
def test_search_counts_each_stack_once(browser, show, search, matched):
    show(STACKS)

    browser.press("/" + search)

    assert browser.text("#matched") == f"{matched} matched"


@pytest.mark.parametrize("search, matched", [
    ("[truncated]", "10%"), ("[runnable]", "0%"), ("operator||", "20%"), ("operator()", "0%"),
    ("zzz|", "0%"), ("work|oper", "90%"),
])
def test_a_name_that_is_a_regex_too_is_found_as_typed(browser, show, search, matched):
    show("app;[truncated] 1\napp;operator|| 2\napp;work 7\n")

    browser.press("/" + search)

    assert browser.text("#matched") == f"{matched} matched"


def test_reverse_opens_the_callers_and_keeps_self_time_where_it_was_spent(browser, show):
    show(STACKS, options=["--reverse"])

    assert share(browser, "scan") == 0.6
    browser.press("3")
    assert browser.texts("#rows tr:first-child td") == ["60", "60.00%"] * 2 + ["native", "scan"]


def test_keys_move_zoom_and_find(browser, show):
    show(STACKS)

    browser.press(UP + UP + LEFT + UP + DOWN + ENTER)
    assert share(browser, "query") == 0.75
    browser.press(BACKSPACE + "/write" + ENTER + "n")
    assert browser.text("#status") == "write: 20 samples (20%)"
    assert 285 < hue(browser, "write") < 300
    browser.press(ESCAPE)
    assert browser.text("#matched") == ""


def test_search_leads_to_a_frame_too_thin_to_draw(browser, show):
    show("app;hot 1000000\napp;cold;needle 1\n", fragment="#search=needle")

    browser.press("n" + ENTER)

    assert share(browser, "needle") == 1


def test_callers_merge_by_the_function_that_ran(browser, show):
    show(STACKS)

    browser.click("[data-tab=callers]")

    assert share(browser, "scan") == 0.6 and share(browser, "query") == 0.3


def test_table_sorts_and_leads_to_the_graph(browser, show):
    show(STACKS, fragment="#tab=table")

    assert browser.texts("#rows tr:first-child td") == ["60", "60.00%"] * 2 + ["native", "scan"]
    browser.click("th:nth-child(3) button")
    assert browser.texts("#rows td:last-child")[0] == "main"
    browser.click("th:last-child button")
    browser.click("th:last-child button")
    assert browser.texts("#rows td:last-child")[:2] == ["write", "web"]
    browser.click("#rows button")
    assert browser.text("#matched") == "20% matched" and share(browser, "write") == 0.2


def test_fragment_keeps_the_view(browser, show):
    show(STACKS)
    browser.click("option[value='root:web']")
    point_at(browser, "parse", click=True)
    browser.click("#theme")
    browser.press("/scan")

    browser.open(browser.evaluate("location.href"))

    assert browser.text("#matched") == "50% matched, 75% of the zoom"
    assert share(browser, "scan") == 0.75
    assert browser.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(21, 23, 28)"


def test_no_samples_is_said(browser, show):
    show(STACKS, fragment="#filter=root:absent")

    browser.press(UP + "23")

    assert not browser.evaluate("document.getElementById('empty').hidden")


def test_nonsense_in_the_fragment_is_ignored(browser, show):
    show(STACKS, fragment="#tab=x&zoom=zz.-1.%&sort=y&change=z&theme=%22")

    assert share(browser, "web") == 0.6


def test_names_stay_text(browser, show):
    names = ["</script><img onerror=console.error(1) src=x>", "<!--<script>", '"\\', "/* SCRIPT */"]
    show("".join(f"{name};{name} 1\n" for name in names), options=("--title", names[0]))

    for name in names:
        point_at(browser, name)
        assert browser.text("#tooltip strong") == name
    browser.press("3")
    assert set(browser.texts("#rows td:last-child")) == set(names)
    assert browser.text("h1") == names[0] and browser.texts("img") == []


def test_deep_stack_scrolls(browser, show):
    show(";".join(f"f{depth}" for depth in range(3000)) + " 1\n")

    browser.press("31")
    point_at(browser, "f0")
    assert browser.text("#tooltip strong") == "f0"
    browser.press("/f2999" + ENTER + "n")
    point_at(browser, "f2999")
    assert browser.text("#tooltip strong") == "f2999"


def test_roots_stay_in_sight_when_the_window_is_resized(browser, show):
    show(";".join(f"f{depth}" for depth in range(200)) + " 1\n")
    inner_height = "document.getElementById('graph').clientHeight"
    outer_height = browser.evaluate("outerHeight")

    for change in -200, 0:
        before = browser.evaluate(inner_height)
        browser.call("/window/rect", width=browser.evaluate("outerWidth"),
                     height=outer_height + change)
        wait_until(lambda: browser.evaluate("page.graph.height") != before, "the page is laid out")
        assert browser.evaluate(PLACE, "f0")["rgba"][3] == 255


def test_svg_of_a_diff_has_the_colours_of_the_page(browser, show, tmp_path):
    show("noise 100\nup 100\ndown 300\nsame 100\nold 100\n",
         "noise 102\nup 130\ndown 100\nsame 100\nfresh 100\n", options=("-o", tmp_path / "d.svg"))

    fills = {frame.find("{*}title").text.split()[0]: frame.find("{*}rect").get("fill")
             for frame in ElementTree.parse(tmp_path / "d.svg").iterfind(".//{*}g[{*}title]")}
    for name in "noise", "up", "down", "same", "old", "fresh":
        on_page = browser.evaluate(PLACE, name)["rgba"][:3]
        assert list(bytes.fromhex(fills[name][1:])) == pytest.approx(on_page, abs=1), name


def test_diff_shows_what_grew_shrank_came_and_went(browser, show):
    show("app;up 10\napp;down 30\napp;old 10\n", "app;up 25\napp;down 10\napp;fresh 15\n")

    assert share(browser, "old") == 0.1 and share(browser, "fresh") == 0.15
    hues = [hue(browser, name) for name in ("up", "down", "fresh", "old")]
    assert hues == pytest.approx([6, 214, 42, 172], abs=2)
    point_at(browser, "up")
    assert browser.texts("#tooltip dd")[:2] == ["10 → 25 samples (+150%)"] * 2
    browser.press("3")
    assert browser.texts("#rows td:first-child")[:4] == [
        "−20 (−66.67%)", "+15 (+150%)", "+15 (new)", "−10 (gone)"]


def test_recording_has_a_header_and_its_processes(browser, hostprof):
    run = hostprof.launch_recording("-o", "page.html", "-o", "-", "--", build("spin"))
    recording = run.finish()
    browser.open((run.folder / "page.html").as_uri())

    facts = dict(zip(browser.texts("#facts dt"), browser.texts("#facts dd")))
    assert {"Host", "Start", "Duration", "Complete", "Lost"} <= set(facts)
    assert facts["Event"] == "cpu-clock at 999 Hz"
    assert facts["Total"] == f"{recording.account['written']:,} samples"
    browser.click("option[value^='process:spin']")
    browser.press(ESCAPE + "/^inner$")
    assert float(browser.text("#matched").partition("%")[0]) > 50


def message(*fields):
    """Protobuf of (number, value), for numbers and lengths that fit in a byte."""
    return b"".join(bytes([number << 3, value]) if isinstance(value, int)
                    else bytes([number << 3 | 2, len(value)]) + value for number, value in fields)


def test_filter_by_container_process_or_pid(browser, tmp_path):
    strings = ["", "samples", "count", "main", "process.executable.name", "process.pid",
               "container.id", "container.name", "web", "db", "c0ffee", "beef", "shop"]

    def sample(count, *values):
        labels = [message((1, key), (3, value) if key == 5 else (2, strings.index(value)))
                  for key, value in enumerate(values, start=4)]
        return 2, message((1, 1), (2, count), *((3, label) for label in labels))

    (tmp_path / "in.pprof").write_bytes(message(
        (1, message((1, 1), (2, 2))),
        sample(50, "web", 7, "c0ffee", "shop"), sample(30, "web", 8), sample(20, "db", 9, "beef"),
        (4, message((1, 1), (4, message((1, 1))))), (5, message((1, 1), (2, 3))),
        *((6, text.encode()) for text in strings)))
    subprocess.run([HOSTPROF, "report", "-o", "page.html", "in.pprof"], cwd=tmp_path, check=True)
    browser.open((tmp_path / "page.html").as_uri())

    for choice, total in ("container:shop", 50), ("container:beef", 20), ("process:web", 80), \
            ("pid:8 web", 30):
        browser.click(f"option[value='{choice}']")
        assert browser.text("#status") == f"all: {total} samples (100%)"
