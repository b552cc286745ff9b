"""Time over a CPU quota, and stacks that go on to their waker, in each output."""

import csv
import json
import re
import subprocess

import pytest

from formats.test_overview import on_terminal, report, rows
from harness.page import choose_for, choose_in_menu, drawn, hue, listed, point_at, share
from harness.paths import HOSTPROF

WAIT = "shop;main;checkout;pthread_mutex_lock;futex_wait_[k];[sleep]"
UNLOCK = "main;rebuild;pthread_mutex_unlock;futex_wake_[k];try_to_wake_up_[k]"
# The thread "save" is called as a function is, and comes before it.
OFF_CPU = f"""\
{WAIT};[woken by];pool-1;{UNLOCK} 3000000
{WAIT};[woken by];pool-2;[truncated];{UNLOCK} 1000000
{WAIT};[woken by];save 1500000
{WAIT} 500000
shop;main;parse;[throttled] 800000
shop;main;save;fsync;[io-wait];[woken by];[interrupt];end_io_[k];__wake_up_[k] 1200000
"""
WALL = OFF_CPU + "shop;main;rebuild 2000000\n"


def functions(stacks, *options):
    lines = report(stacks, "--format=csv", *options).splitlines()
    return {row["function"]: row for row in csv.DictReader(lines)}


def test_only_the_waiter_is_charged():
    table = functions(WALL)

    assert {name: int(row["self"]) for name, row in table.items() if row["self"] != "0"} == {
        "pthread_mutex_lock": 6000000, "parse": 800000, "fsync": 1200000, "rebuild": 2000000}
    assert (table["rebuild"]["total"], table["rebuild"]["off_cpu"]) == ("2000000", "0")
    assert (table["save"]["total"], table["save"]["kind"]) == ("1200000", "native")
    assert table["main"]["off_cpu"] == "8000000"
    assert not {"[woken by]", "pool-1", "pthread_mutex_unlock", "[truncated]"} & set(table)


@pytest.mark.parametrize("line", OFF_CPU.splitlines(), ids=range(6))
def test_each_shape_alone_is_off_cpu_time(line):
    root = functions(line)["shop"]

    assert root["unit"] == "microseconds" and "off_cpu" not in root


@pytest.mark.parametrize("options", [(), ("--reverse",)], ids=["upright", "reversed"])
def test_pprof_keeps_the_halves(tmp_path, options):
    def totals(table):
        return {name: (row["total"], row["off_cpu"], row["kind"]) for name, row in table.items()}

    report(WALL, *options, "-o", tmp_path / "p.pb.gz")

    assert totals(functions("", tmp_path / "p.pb.gz")) == totals(functions(WALL))
    assert sorted(report("", tmp_path / "p.pb.gz", *options).splitlines()) == sorted(
        WALL.splitlines())


def test_the_overview_names_the_holder():
    assert rows(report(OFF_CPU, "--format=overview")) == [
        "shop",
        "  checkout [sleep]  in a lock or condition",
        "    woken by rebuild  in pool-1 and 1 more",
        "    woken by save",
        "  save [io-wait]  in fsync",
        "    woken by end_io_[k]  in [interrupt]",
        "  parse [throttled]"]


def test_many_wakers_fit_one_screen():
    stacks = "".join(f"app;wait_{i};[sleep];[woken by];thread;wake_{j} {1000 - i}\n"
                     for i in range(30) for j in range(4))

    text, _ = on_terminal("report", stdin=stacks)

    assert rows(text)[1:6] == [
        "  wait_0 [sleep]", *(f"    woken by wake_{j}  in thread" for j in range(3)),
        "  wait_1 [sleep]"]


def test_the_table_lists_waits_by_waker():
    functions_part, wakers_part = report(OFF_CPU, "--format=table").split("By waker:")

    assert "rebuild" not in functions_part
    assert re.findall(r"([\d.]+)%  (.*)", wakers_part) == [
        ("50.0", "checkout [sleep], woken by rebuild in pool-1 and 1 more"),
        ("18.8", "checkout [sleep], woken by save"),
        ("15.0", "save [io-wait], woken by end_io_[k] in [interrupt]")]


def test_filters_keep_the_halves():
    assert report(OFF_CPU, "--hide", ".").splitlines() == [
        "[io-wait];[woken by];[interrupt] 1200000", "[sleep] 500000",
        "[sleep];[woken by];pool-1 3000000", "[sleep];[woken by];pool-2 1000000",
        "[sleep];[woken by];save 1500000", "[throttled] 800000"]
    assert functions(WALL, "--include", "woken by.*rebuild")["checkout"]["total"] == "4000000"
    assert report(WALL, "--callers", "rebuild") == "rebuild;main;shop 2000000\n"
    assert "checkout" not in report(WALL, "--callers", "rebuild", "--format=overview")


def test_a_diff_charges_the_waiter_and_shows_both_halves(tmp_path):
    (tmp_path / "before").write_text(f"{WAIT} 500000\n")

    def diff(name):
        return subprocess.check_output([HOSTPROF, "diff", f"--format={name}", tmp_path / "before",
                                        "-"], input=OFF_CPU, text=True)

    table = {row["function"]: row for row in csv.DictReader(diff("csv").splitlines())}
    assert "rebuild" not in table and table["save"]["kind"] == "native"
    assert f"{WAIT};[woken by];pool-1;{UNLOCK}\n" in diff("table")
    assert re.search(r"save \[io-wait\].*\n.*woken by end_io", diff("overview"))


def test_firefox_has_a_category_for_the_waker():
    document = json.loads(report(WALL, "--format=firefox"))
    [thread] = document["threads"]
    names = [category["name"] for category in document["meta"]["categories"]]

    found = {(name, names[category]) for name, category
             in zip(thread["stringArray"], thread["frameTable"]["category"])}

    assert {("rebuild", "Native"), ("rebuild", "Waker"), ("[throttled]", "Wait")} <= found
    assert ("checkout", "Waker") not in found


@pytest.mark.parametrize("options", [(), ("--reverse",)], ids=["upright", "reversed"])
def test_the_svg_tells_the_halves_apart(options):
    svg = report(WALL, "--format=svg", *options)
    frames = re.findall(r"<title>(.*)\n(.*?):[^<]*</title><rect [^>]*fill='#(\w+)'", svg)

    for name, label, colour in frames:
        red, green, blue = bytes.fromhex(colour)
        assert (green > blue > red) == (label == "waits that it ended"), name
    assert {label for name, label, _ in frames if name == "rebuild"} == {
        "total", "waits that it ended"}
    assert {label for name, label, _ in frames if name == "checkout"} == {"total"}
    assert ">waker</text>" in svg


def test_the_page_tells_the_halves_apart(browser, show):
    show(WALL)

    for name in ("checkout", "[sleep]", "[throttled]"):
        assert 245 <= hue(browser, name) <= 263, name
    for name in ("[woken by]", "pool-1", "pthread_mutex_unlock", "futex_wake"):
        assert 140 <= hue(browser, name) <= 158, name
    assert {"waker", "waker, kernel"} <= set(browser.texts("#legend li"))
    point_at(browser, "pool-1")
    assert browser.texts("#tooltip dt") == ["Waits that it ended", "Kind"]
    assert browser.texts("#tooltip dd") == ["3 s (30%)", "thread, of the waker"]
    browser.click("[data-time=on]")
    assert share(browser, "rebuild") == 1
    browser.click("[data-time=off]")
    assert share(browser, "checkout") == 0.75
    browser.press("3")
    assert listed(browser)[0] == "pthread_mutex_lock"
    assert not {"rebuild", "pool-1", "[woken by]"} & set(listed(browser))


def test_hiding_on_the_page_keeps_the_halves(browser, show):
    show("py;get (a.py)_[p];lock;[sleep];[woken by];holder;start;put (a.py)_[p] 1000\n")

    choose_in_menu(browser, "hide", "interpreter")
    choose_for(browser, "[woken by]", "Hide")

    assert [name for row in drawn(browser) for name in row] == [
        "all", "py", "get (a.py)", "lock", "[sleep]", "holder", "start", "put (a.py)"]
    assert 140 <= hue(browser, "put (a.py)") <= 158
    browser.press("3")
    assert listed(browser)[0] == "lock" and "put (a.py)" not in listed(browser)
