"""Drives Chromium through its debugging pipe, so that clicks and keys are real input events."""

import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PROGRAM = shutil.which("chromium") or shutil.which("chromium-browser")
PROBE = Path(__file__).with_name("probe.js").read_text()
CONTROL, SHIFT = 2, 8
SKIPPED = 77


class Browser:
    def __init__(self):
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        # Chromium wants the pipe on descriptors 3 and 4. No host name resolves.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null', "sh", PROGRAM]
            + "--headless --no-sandbox --disable-gpu --remote-debugging-pipe".split()
            + ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
            + [f"--user-data-dir={self.profile.name}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self.numbers = itertools.count(1)
        self.unread = b""
        self.session = {}
        self.complaints = []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Log":
            self.call(f"{domain}.enable")

    def close(self):
        self.process.terminate()
        self.process.communicate()
        self.profile.cleanup()

    def receive(self):
        while b"\0" not in self.unread:
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, "the browser has ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if message.get("method") in ("Runtime.exceptionThrown", "Log.entryAdded"):
            self.complaints.append(message["params"])
        return message

    def call(self, method, **params):
        number = next(self.numbers)
        message = {"id": number, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while (reply := self.receive()).get("id") != number:
            pass
        assert "result" in reply, reply
        return reply["result"]

    def value(self, expression):
        reply = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def settle(self):
        self.value("new Promise((go) => requestAnimationFrame(() => requestAnimationFrame(go)))")

    def open(self, path, width=1280, height=900):
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )
        loader = self.call("Page.navigate", url=path.as_uri())["loaderId"]
        while self.call("Page.getFrameTree")["frameTree"]["frame"]["loaderId"] != loader:
            pass
        self.value("document.readyState === 'complete' || new Promise((go) => (onload = go))")
        self.value(PROBE)
        self.settle()

    def mouse(self, kind, point, **details):
        self.call("Input.dispatchMouseEvent", type=kind, x=point[0], y=point[1], **details)

    def hover(self, point):
        self.mouse("mouseMoved", point)
        self.settle()

    def drag(self, start, end, count=1, modifiers=0):
        details = {"button": "left", "clickCount": count, "modifiers": modifiers}
        self.mouse("mouseMoved", start)
        self.mouse("mousePressed", start, buttons=1, **details)
        if end != start:
            self.mouse("mouseMoved", end, button="left", buttons=1)
        self.mouse("mouseReleased", end, **details)
        self.settle()

    def click(self, point, count=1):
        self.drag(point, point, count)

    def wheel(self, point, delta, modifiers):
        self.mouse("mouseWheel", point, deltaX=0, deltaY=delta, modifiers=modifiers)
        self.settle()

    def press(self, key):
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key)
        self.call("Input.dispatchKeyEvent", type="keyUp", key=key)


class BrowserTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def tearDown(self):
        complaints, self.browser.complaints = self.browser.complaints, []
        self.assertEqual(complaints, [])

    def ask(self, function, *arguments):
        return self.browser.value(f"{function}(...{json.dumps(arguments)})")

    def click(self, section, selector, text=""):
        self.browser.click(self.ask("pointOf", section, selector, text))


def first_cells(rows):
    return [row[0].lstrip("\u25b8\u25be") for row in rows]


def main():
    if not PROGRAM:
        print("skipped: chromium is not installed")
        sys.exit(SKIPPED)
    unittest.main()
