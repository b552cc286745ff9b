"""The page's header, keys and history, long names, and a phone's screen."""

import pytest

from harness.page import PLACE, STACKS, point_at, share
from harness.waiting import wait_until

STRING = "std::basic_string<char, std::char_traits<char>, std::allocator<char> >"
ARGUMENTS = ", ".join([STRING] * 25)
LONG_NAME = f"store::detail::Table<{ARGUMENTS}>::rehash({ARGUMENTS}) const"
IS_IN_SIGHT = """[...document.querySelectorAll(arguments[0])].map(each => {
  const { left, right, width } = each.getBoundingClientRect();
  return left >= 0 && right <= innerWidth && width > 20;
})"""


def test_a_long_name_keeps_its_method_and_its_figures(browser, show):
    show(f"app;{LONG_NAME} 1\napp;other 9\n")

    point_at(browser, LONG_NAME)

    assert browser.evaluate("page.graph.rows[2][1].label").endswith("rehash")
    assert browser.text("#tooltip strong") == "store::detail::Table<…>::rehash(…) const"
    assert browser.text("#status").endswith("::rehash(…) const: 1 sample (10%)")
    assert browser.evaluate(IS_IN_SIGHT, "#status span") == [True, True]


@pytest.mark.parametrize("name, shortest", [
    ("ns::Out<int>::operator<<(int)", "…operator<<"),
    ("(anonymous namespace)::F<a<b> >::operator()(int) const", "…operator()"),
    ("<T as core::fmt::Debug>::fmt", "…fmt"),
    ("java.util.HashMap.get", "…get"),
    ("net/http.(*conn).serve", "…serve"),
    ("sort.<locals>.<genexpr> (app.py)", "…<genexpr>"),
    ("work (app.py:12)", "work (app.py:12)"),
    ("libc.so.6+0x1a0", "libc.so.6+0x1a0"),
    ("parse.constprop.0", "parse.constprop.0"),
    ("ns::parse(int) [clone .cold]", "…parse [clone .cold]"),
])
def test_the_method_is_the_last_to_go(browser, show, name, shortest):
    show("a 1\n")

    assert browser.evaluate("shorterNames(arguments[0]).pop()", name) == shortest


def test_a_narrow_table_shows_names_and_figures(browser, show):
    show(STACKS, STACKS + "web;fresh 5\n", fragment="#tab=table", width=400)

    assert set(browser.evaluate(IS_IN_SIGHT, "#rows td:not(.kind)")) == {True}


def test_digits_choose_the_tab_after_a_process_is_chosen(browser, show):
    show("web;a 5\n3d;b 3\n2d;c 1\n")

    browser.click("option[value='root:web']")
    browser.press("3")
    assert browser.evaluate("location.hash") == "#filter=root%3Aweb&tab=table"
    browser.press("f2")
    assert browser.evaluate("location.hash") == "#filter=root%3Aweb&tab=callers"


def test_the_header_and_the_filter_follow_the_selection(browser, show):
    show("web;work 3000000\ndb;work 1000000\ndb;read;[sleep] 6000000\n")

    browser.click("[data-time=on]")
    assert browser.texts("#filter option")[1:] == ["web (75%)", "db (25%)"]
    assert browser.texts("#facts dd") == ["4 s"]
    browser.click("option[value='root:web']")
    assert browser.texts("#facts dd") == ["3 s"]
    browser.click("[data-time=off]")
    assert browser.texts("#filter option:checked") == ["web (0%)"]


def test_back_keeps_the_theme(browser, show):
    show(STACKS)
    point_at(browser, "parse", click=True)
    browser.click("#theme")

    browser.call("/back")

    wait_until(lambda: share(browser, "web") == 0.6, "the zoom is undone")
    assert browser.evaluate("document.documentElement.dataset.theme") == "dark"
    assert browser.evaluate("location.hash") == "#theme=dark"


def test_a_tap_shows_the_figures_and_a_second_zooms(browser, show):
    show(STACKS)
    place = browser.evaluate(PLACE, "parse")

    browser.tap(place["x"], place["y"])
    wait_until(lambda: browser.texts("#tooltip:not([hidden]) button"), "the figures are shown")
    assert browser.text("#tooltip dd") == "40 samples (40%)" and share(browser, "parse") == 0.4
    browser.tap(place["x"] + 40, place["y"])
    wait_until(lambda: share(browser, "parse") == 1, "it is zoomed to")
