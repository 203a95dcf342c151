"""A real Chromium that a test can steer, through the DevTools protocol on a pipe."""

import base64
import contextlib
import json
import os
import shutil
import signal

import pytest
from rig import alive, pids, until

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
needs_browser = pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")

# It can reach nothing but loopback.
FLAGS = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

# What a test's scripts may use.
HELPERS = """
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((element) => element.textContent);
const click = (name) => all("th button").find((button) => button.textContent === name).click();
const ids = () => texts("#rows td:first-child");
const paints = (canvas, color) => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return data.some((_, i) => i % 4 === 0 && color.every((part, c) => data[i + c] === part));
};
"""


class Refusal(Exception):
    """Chromium has answered a call with an error."""


class Browser:
    """One tab. `problems` collects its errors, and `requests` the addresses that it has loaded."""

    def __init__(self, berth, width=1280, height=900):
        # Chromium reads descriptor 3 and writes descriptor 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", CHROMIUM]
        options = [f"--user-data-dir={berth.folder}/browser", "--remote-debugging-pipe"]
        self.process = berth.start(*command, *FLAGS, *options, stdin=-1)
        self.pending, self.serial, self.session = b"", 0, None
        self.problems, self.requests = [], []
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **tab)["sessionId"]
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.resize(width, height)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """Chromium overwrites its helpers' environment, so the rig would not find them."""

        def helpers():
            for pid in pids():
                with contextlib.suppress(ProcessLookupError):
                    if os.getpgid(pid) == self.process.pid and alive(pid):
                        yield pid

        os.killpg(self.process.pid, signal.SIGKILL)
        until(lambda: not any(helpers()), "the browser's end")

    def receive(self):
        while b"\0" not in self.pending:
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, "the browser has ended"
            self.pending += more
        text, _, self.pending = self.pending.partition(b"\0")
        return json.loads(text)

    def note(self, method, params):
        if method in ("Runtime.exceptionThrown", "Log.entryAdded"):
            if "willReadFrequently" not in str(params):  # paints() draws that advice
                self.problems.append(params)
        elif method == "Network.requestWillBeSent":
            self.requests.append(params["request"]["url"])

    def call(self, method, **params):
        self.serial += 1
        message = {"id": self.serial, "method": method, "params": params}
        self.process.stdin.write(json.dumps(message | self.addressed()) + "\0")
        self.process.stdin.flush()
        while (reply := self.receive()).get("id") != self.serial:
            self.note(reply.get("method"), reply.get("params"))
        if "error" in reply:
            raise Refusal(reply)
        return reply["result"]

    def addressed(self):
        return {"sessionId": self.session} if self.session else {}

    @contextlib.contextmanager
    def leaving(self):
        """Wait for the page that the block asks for, since the old one answers until it comes."""
        self.value("window.left = true")
        yield
        self.wait("!window.left")

    def open(self, address):
        with self.leaving():
            self.call("Page.navigate", url=address)
        return self

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def theme(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", features=features)

    def value(self, expression):
        script = f"(() => {{ {HELPERS} return {expression}; }})()"
        reply = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def wait(self, expression):
        """Return the expression's first true value. Until the page has loaded, it may throw."""
        guarded = f"(() => {{ try {{ return {expression}; }} catch {{ return null; }} }})()"

        def attempt():
            with contextlib.suppress(Refusal):  # The page was replaced during the call.
                return self.value(guarded)

        return until(attempt, expression)

    def point_at(self, x, y):
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
