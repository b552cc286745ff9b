"""Headless Chromium, driven through WebDriver. It resolves no name, and opens only files."""

import base64
import http.client
import json
import os
import re
import shutil

import pytest

from harness import host
from harness.processes import Children
from harness.waiting import PATIENCE_S, wait_until

BACKSPACE, ENTER, ESCAPE = "\ue003", "\ue007", "\ue00c"
LEFT, UP, RIGHT, DOWN = "\ue012", "\ue013", "\ue014", "\ue015"


class Browser:
    def __init__(self, folder):
        if not shutil.which("chromedriver"):
            is_ubuntu = "ubuntu" in open("/etc/os-release").read()
            (pytest.skip if is_ubuntu else host.lacks)("needs Debian's chromium-driver")
        self.children = Children()
        self.session = "/session"
        try:
            self.start(folder)
        except BaseException:
            self.close()
            raise

    def start(self, folder):
        log = folder / "chromedriver.log"
        with open(log, "w") as output:
            self.children.start(["chromedriver", "--port=0"], stdout=output, stderr=output,
                                env={**os.environ, "HOME": str(folder)})
        announcement = re.compile(r"successfully on port (\d+)\.")
        wait_until(lambda: announcement.search(log.read_text()), "chromedriver listens")
        self.port = int(announcement.search(log.read_text())[1])
        flags = ["--headless", "--disable-gpu", "--disable-dev-shm-usage", "--window-size=1280,800",
                 "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe",
                 f"--user-data-dir={folder}/profile"] + ["--no-sandbox"] * (os.geteuid() == 0)
        self.session += "/" + self.call("", capabilities={"alwaysMatch": {
            "goog:chromeOptions": {"args": flags},
            "goog:loggingPrefs": {"browser": "ALL"}}})["sessionId"]

    def close(self):
        self.children.end_all()

    def call(self, command, method="POST", **body):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)
        connection.request(method, self.session + command,
                           json.dumps(body) if method == "POST" else None)
        response = connection.getresponse()
        value = json.load(response)["value"]
        connection.close()
        assert response.status == 200, value
        return value

    def open(self, url):
        self.call("/url", url="about:blank")
        self.call("/url", url=url)

    def evaluate(self, expression, *arguments):
        return self.call("/execute/sync", script=f"return {expression}", args=arguments)

    def texts(self, selector):
        return self.evaluate("[...document.querySelectorAll(arguments[0])].map(e => e.textContent)",
                             selector)

    def text(self, selector):
        return self.texts(selector)[0]

    def click(self, selector):
        (found,) = self.call("/element", using="css selector", value=selector).values()
        self.call(f"/element/{found}/click")

    def point(self, x, y, click=False):
        steps = [{"type": "pointerMove", "x": round(x), "y": round(y), "duration": 0}]
        steps += [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp") if click]
        self.call("/actions", actions=[{"type": "pointer", "id": "mouse", "actions": steps}])

    def drag(self, start, end):
        moves = [{"type": "pointerMove", "x": round(x), "y": round(y)} for x, y in (start, end)]
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self.call("/actions", actions=[
            {"type": "pointer", "id": "mouse", "actions": [moves[0], down, moves[1], up]}])

    def press(self, keys, holding=None):
        steps = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        if holding:
            steps = [{"type": "keyDown", "value": holding}, *steps,
                     {"type": "keyUp", "value": holding}]
        self.call("/actions", actions=[{"type": "key", "id": "keys", "actions": steps}])

    def console(self):
        """The messages since the last call."""
        return self.call("/se/log", type="browser")

    def screenshot(self):
        return base64.b64decode(self.call("/screenshot", method="GET"))
