"""Makes the HTML page of some stacks, and finds their frames in it."""

import colorsys
import subprocess

import pytest

from harness.paths import HOSTPROF

STACKS = """\
web;main;parse;parse;scan 30
web;main;parse 10
web;main;send;write_[k] 20
db;main;query_[j];scan 30
db;main;script_[p];small_[i] 10
"""

# The middle of the first frame of that name, its share of the width, and its colour on the canvas.
PLACE = """((name, down) => {
  const { graph } = page, { left, top } = graph.canvas.getBoundingClientRect();
  const box = graph.rows.flat().find(each => each.node.name === name);
  const y = graph.topOf(box.node.depth) - graph.pane.scrollTop;
  const pixel = new OffscreenCanvas(1, 1).getContext('2d');
  pixel.drawImage(graph.canvas, -Math.round(box.x + box.width - 6), -Math.round(y + down));
  return { x: left + box.x + box.width / 2, y: top + y + 9, share: box.width / graph.width,
    rgba: [...pixel.getImageData(0, 0, 1, 1).data] };
})(arguments[0], arguments[1] ?? 4)"""


def write_page(folder, profiles, options=()):
    inputs = [folder / f"{i}.folded" for i in range(len(profiles))]
    for path, stacks in zip(inputs, profiles):
        path.write_text(stacks)
    page = folder / "page.html"
    subprocess.run([HOSTPROF, "diff" if inputs[1:] else "report", "-o", page, *options, *inputs],
                   check=True)
    return page


def share(browser, name):
    return pytest.approx(browser.evaluate(PLACE, name)["share"])


def hue(browser, name, pixels_down=4):
    *rgb, alpha = browser.evaluate(PLACE, name, pixels_down)["rgba"]
    assert alpha == 255, f"{name} is not drawn"
    return round(360 * colorsys.rgb_to_hls(*(part / 255 for part in rgb))[0])


def point_at(browser, name, click=False):
    place = browser.evaluate(PLACE, name)
    browser.point(place["x"], place["y"], click)


def choose_for(browser, name, action):
    """Right-clicks the frame, and presses that button."""
    place = browser.evaluate(PLACE, name)
    browser.point(place["x"], place["y"], click=True, button=2)
    nth = browser.texts("#tooltip button").index(action) + 1
    browser.click(f"#tooltip button:nth-child({nth})")


def choose_in_menu(browser, menu, entry):
    browser.click(f"#{menu} summary")
    browser.click(f"#{menu} [value={entry}]")


def drawn(browser, graph="graph"):
    """Each row of a graph from its root on, as {name: total}."""
    rows = browser.evaluate(
        f"page.{graph}.rows.map(row => row.map(box => [box.node.name, box.node.total]))")
    return [{name: sum(total for each, total in row if each == name) for name, _ in row}
            for row in rows]


def listed(browser):
    return browser.texts("#rows td:last-child")
