"""The page: one function's callers and callees, hiding, and what follows the zoom."""

from harness.browser import DOWN, ENTER, UP
from harness.page import (PLACE, STACKS, choose_for, choose_in_menu, drawn, listed, point_at,
                          share, write_page)
from harness.waiting import wait_until

SENDS = """\
web;main;reply;send;copy_[k] 30
web;main;log;send;copy_[k] 10
web;main;log;send;retry;send 5
web;main;idle 55
"""
SCRIPT = """\
py;Py_RunMain;main_[p];_PyEval_EvalFrameDefault;helper;work_[p];python3.11+0x1a0 6
py;Py_RunMain;main_[p];_PyEval_EvalFrameDefault;helper;work_[p];deflate;read_[k] 3
qemu;vm_start 1
"""


def test_the_page_opens_at_the_function_that_was_asked_for(browser, tmp_path):
    browser.open(write_page(tmp_path, [SENDS], ["--callers", "send"]).as_uri())

    assert drawn(browser, "callees") == [{"send": 45}, {"copy": 40, "retry": 5}, {"send": 5}]


def test_callers_and_callees_of_a_box_are_merged(browser, show):
    show(SENDS)

    choose_for(browser, "send", "Callers and callees")
    browser.open(browser.evaluate("location.href"))

    assert drawn(browser, "callers") == [
        {"send": 45}, {"reply": 30, "log": 15}, {"main": 45}, {"web": 45}]
    assert drawn(browser, "callees") == [{"send": 45}, {"copy": 40, "retry": 5}, {"send": 5}]
    assert browser.text("#status") == "send: 45 samples (45%)"
    point_at(browser, "log", click=True)
    assert drawn(browser, "callees")[:2] == [{"log": 15}, {"send": 15}]


def test_a_row_and_the_keys_lead_to_callers_and_callees(browser, show):
    show(SENDS, fragment="#tab=table&search=copy")

    browser.click("#rows .around")
    assert drawn(browser, "callers")[:2] == [{"copy": 40}, {"send": 40}]
    browser.press(UP + UP + ENTER + DOWN)
    assert browser.text("#status") == "copy: 40 samples (40%)"
    browser.press("1" + UP * 3 + "4")
    assert drawn(browser, "callees")[0] == {"main": 100}


def test_a_hidden_function_leaves_its_time_to_its_caller(browser, show):
    show(SENDS)

    choose_in_menu(browser, "hide", "kernel")
    choose_for(browser, "send", "Hide")

    assert drawn(browser)[3:] == [{"idle": 55, "log": 15, "reply": 30}, {"retry": 5}]
    assert browser.texts("#chips button") == ["Hidden: The kernel", "Hidden: send"]
    browser.press("3")
    assert browser.texts("#rows td:first-child")[:4] == ["55", "30", "10", "5"]
    browser.click("#rows .hide")
    assert listed(browser)[0] == "main"
    browser.click("#chips button")
    assert listed(browser)[:2] == ["main", "copy"]


def test_the_interpreter_is_hidden_and_a_library_is_not(browser, show):
    show(SCRIPT)

    choose_in_menu(browser, "hide", "interpreter")

    assert drawn(browser)[1:] == [{"py": 9, "qemu": 1}, {"main": 9, "vm_start": 1}, {"work": 9},
                                  {"deflate": 3}, {"read": 3}]


def test_the_zoom_and_the_filter_outlast_hiding(browser, show):
    show(SCRIPT, fragment="#filter=root:py")
    point_at(browser, "work", click=True)

    choose_in_menu(browser, "hide", "interpreter")
    choose_for(browser, "py", "Hide")
    assert browser.evaluate("page.scene.zoomed.name") == "work"
    browser.click("#chips button")
    assert browser.evaluate("page.scene.zoomed.name") == "work"


def test_the_table_and_the_callers_follow_the_zoom(browser, show):
    show(STACKS)
    point_at(browser, "db", click=True)

    browser.press("3")
    assert browser.texts("#rows tr:first-child td") == ["30", "75.00%"] * 2 + ["native", "scan"]
    assert "parse" not in listed(browser)
    browser.press("2")
    assert drawn(browser)[1] == {"scan": 30, "small": 10}
    point_at(browser, "small", click=True)
    browser.press("3")
    assert browser.texts("#chips button") == ["Zoom: db", "Zoom: small"]
    assert "scan" not in listed(browser)
    browser.click("#chips button")
    assert "parse" in listed(browser)


def test_a_click_in_the_table_brings_a_deep_thin_frame_into_view(browser, show):
    deep = ";".join(f"f{depth}" for depth in range(200))
    show(f"app;hot 100000\napp;other;needle 1\napp;{deep};needle 2\n",
         fragment="#tab=table&search=needle")

    browser.click("#rows button")

    assert browser.text("#status").startswith("needle: 2 samples")
    assert share(browser, "needle") == 1
    wait_until(lambda: browser.evaluate(PLACE, "needle")["rgba"][3] == 255, "it is in sight")


def test_unnamed_frames_are_pale_and_can_be_hidden(browser, show):
    show("app;named 1\napp;libz.so+0x1a0 1\n")

    named, unnamed = (browser.evaluate(PLACE, name)["rgba"][:3]
                      for name in ("named", "libz.so+0x1a0"))
    assert max(unnamed) - min(unnamed) < 30 and max(named) - min(named) > 100
    assert "unnamed" in browser.texts("#legend li")
    choose_in_menu(browser, "hide", "unnamed")
    assert drawn(browser)[2] == {"named": 1}
