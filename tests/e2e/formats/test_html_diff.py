"""The page of a diff: its table, and the changes that noise can explain."""

import json
import re

import pytest

from harness.page import PLACE, listed, point_at, write_page
from harness.workloads import build

GREY = [0xdc, 0xdd, 0xe0, 255]


def test_the_table_sorts_by_growth_and_lists_one_sort_of_change(browser, show):
    show("up 10\ndown 40\nold 10\n", "up 30\ndown 10\nfresh 15\n", fragment="#tab=table")

    assert listed(browser) == ["down", "up", "fresh", "old"]
    browser.click("th button")
    assert listed(browser) == ["up", "fresh", "old", "down"]
    for only, names in ("new", ["fresh"]), ("gone", ["old"]), ("grew", ["up", "fresh"]), \
            ("shrank", ["old", "down"]):
        browser.click(f"#only [value={only}]")
        assert listed(browser) == names


@pytest.fixture
def show_sampled(browser, tmp_path):
    """Opens a diff in which a sample counts for as much as is given."""
    def open_page(before, after, sample_before, sample_after):
        page = write_page(tmp_path, [before, after])
        fields = json.dumps({"sampleBefore": sample_before, "sampleAfter": sample_after})[1:-1]
        text, count = re.subn(r'"sampleBefore":[^,]+,"sampleAfter":[^,]+', fields, page.read_text())
        assert count == 1
        page.write_text(text)
        browser.open(page.as_uri())
    return open_page


def test_noise_is_marked_up_to_three_sigmas(browser, show_sampled):
    # 3 * sqrt(1000 * 2 + 1170) is 168.9.
    show_sampled("chance 1000\nreal 1000\n", "chance 1168\nreal 1170\n", 2, 1)

    assert [browser.evaluate(PLACE, name, 15)["rgba"] == GREY
            for name in ("chance", "real")] == [True, False]
    for name, is_noise in ("chance", True), ("real", False):
        point_at(browser, name)
        assert ("Noise" in browser.texts("#tooltip dt")) == is_noise
    assert browser.text("#few") == ""
    browser.press("3")
    assert browser.texts("#rows td.noise") == ["+168 (+16.8%)"] * 2
    browser.click("#only [value=real]")
    assert listed(browser) == ["real"]


@pytest.mark.parametrize("sample, said", [(1, ""), (2, "50 before and 300 after"), (0, "")])
def test_too_few_samples_are_said(browser, show_sampled, sample, said):
    show_sampled("a 100\n", "a 300\n", sample, 1)

    assert said in browser.text("#few") and bool(browser.text("#few")) == bool(said)


def test_nothing_is_marked_if_a_sample_s_worth_is_unknown(browser, show_sampled):
    show_sampled("a 10\n", "a 11\n", 0, 0)

    browser.press("3")

    assert browser.texts("#rows td.noise") == [] and browser.text("#few") == ""


def test_a_range_against_the_rest_knows_its_noise(browser, hostprof):
    run = hostprof.launch_recording("-o", "page.html", "-o", "-", "--", build("spin"))
    total = run.finish().account["written"]
    browser.open((run.folder / "page.html").as_uri())
    length = browser.evaluate("page.timeline.profile.moments.length")
    start = round(length / 2, 3)

    browser.open((run.folder / "page.html").as_uri() + f"#range={start}-{start + .02}&compare=rest")

    outside, within = (int(count.replace(",", "")) for count in re.search(
        r"([\d,]+) outside the range and (\d+) in it", browser.text("#few")).groups())
    assert outside + within == total
    scale = .02 / (length - .02)
    is_noise = abs(within - outside * scale) < 3 * (outside * scale * scale + within) ** .5
    assert browser.text("#status").endswith("within noise") == is_noise
