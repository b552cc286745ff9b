"""Headless browsers, driven through WebDriver. They resolve no name, and open only files."""

import base64
import http.client
import json
import os
import re
import shutil

import pytest

from harness import conda, host
from harness.ports import free_port
from harness.processes import Children
from harness.waiting import PATIENCE_S, wait_until

BACKSPACE, ENTER, ESCAPE = "\ue003", "\ue007", "\ue00c"
LEFT, UP, RIGHT, DOWN = "\ue012", "\ue013", "\ue014", "\ue015"


class Browser:
    def __init__(self, folder):
        self.folder = folder
        self.log = folder / "driver.log"
        self.downloads = folder / "downloads"
        self.children = Children()
        self.session = "/session"
        try:
            self.start()
        except BaseException:
            self.close()
            raise

    def start_driver(self, command, announcement, capabilities):
        # Left to itself, chromedriver picks a port for IPv6 that may be taken for IPv4.
        with open(self.log, "w") as output:
            self.children.start([*command, f"--port={free_port()}"], stdout=output, stderr=output,
                                env={**os.environ, "HOME": str(self.folder)})
        wait_until(lambda: re.search(announcement, self.log.read_text()), "the driver listens")
        self.port = int(re.search(announcement, self.log.read_text())[1])
        self.session += "/" + self.call("", capabilities={"alwaysMatch": capabilities})["sessionId"]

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

    def open_narrow(self, url, width):
        """In a frame, because no window is as narrow as a phone."""
        frame = self.folder / "frame.html"
        frame.write_text(f'<body style="margin: 0"><iframe src="{url}" '
                         f'style="width: {width}px; height: 99vh; border: 0"></iframe>')
        self.open(frame.as_uri())
        self.call("/frame", id=0)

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

    def point(self, x, y, click=False, button=0):
        steps = [{"type": "pointerMove", "x": round(x), "y": round(y), "duration": 0}]
        steps += [{"type": kind, "button": button}
                  for kind in ("pointerDown", "pointerUp") if click]
        self.call("/actions", actions=[{"type": "pointer", "id": "mouse", "actions": steps}])

    def tap(self, x, y):
        steps = [{"type": "pointerMove", "x": round(x), "y": round(y), "duration": 0},
                 {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]
        self.call("/actions", actions=[{"type": "pointer", "id": "finger", "actions": steps,
                                        "parameters": {"pointerType": "touch"}}])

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

    def take_download(self, name):
        path = self.downloads / name
        wait_until(lambda: path.exists() and path.stat().st_size, f"{name} is saved")
        content = path.read_bytes()
        path.unlink()
        return content

    def screenshot(self):
        return base64.b64decode(self.call("/screenshot", method="GET"))


class Chromium(Browser):
    def start(self):
        if not shutil.which("chromedriver"):
            is_ubuntu = "ubuntu" in open("/etc/os-release").read()
            (pytest.skip if is_ubuntu else host.lacks)("needs Debian's chromium-driver")
        flags = ["--headless", "--disable-gpu", "--disable-dev-shm-usage", "--window-size=1280,800",
                 "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe",
                 f"--user-data-dir={self.folder}/profile"] + ["--no-sandbox"] * (os.geteuid() == 0)
        prefs = {"download.default_directory": str(self.downloads)}
        self.start_driver(["chromedriver"], r"successfully on port (\d+)\.", {
            "goog:chromeOptions": {"args": flags, "prefs": prefs},
            "goog:loggingPrefs": {"browser": "ALL"}})

    def console(self):
        """The messages since the last call."""
        return self.call("/se/log", type="browser")


class Firefox(Browser):
    """From conda-forge, because Debian has no geckodriver."""

    def start(self):
        programs = conda.environment("firefox", "geckodriver") / "bin"
        prefs = {"network.dns.disabled": True,
                 "browser.download.folderList": 2, "browser.download.dir": str(self.downloads),
                 "browser.download.alwaysOpenPanel": False,
                 "browser.download.viewableInternally.enabledTypes": "",
                 "ui.systemUsesDarkTheme": 0}
        self.log_offset = 0
        self.start_driver(
            [programs / "geckodriver", "--profile-root", self.folder, "--websocket-port=0"],
            r"Listening on 127\.0\.0\.1:(\d+)\n", {"moz:firefoxOptions": {
                "binary": str(programs / "FirefoxApp/firefox"), "prefs": prefs,
                "args": ["--headless", "--width=1280", "--height=800"]}})

    def evaluate(self, expression, *arguments):
        """The driver's scripts cannot see a page's constants, so the page runs it."""
        source = f"window.probe = function() {{ return {expression}; }};"
        return self.call("/execute/sync", args=[source, arguments], script="""
            const script = document.createElement('script');
            script.textContent = arguments[0];
            document.documentElement.appendChild(script).remove();
            return window.probe(...arguments[1]);""")

    def console(self):
        """The errors of pages since the last call. The log has the browser's own too."""
        text = self.log.read_text()
        lines, self.log_offset = text[self.log_offset:].splitlines(), len(text)
        return [line for line in lines if line.startswith("JavaScript error: file:")]
