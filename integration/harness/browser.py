"""The status page in Chromium, read at a desktop's width and at a phone's."""

import json
import os
import pathlib
import re
import shutil
import subprocess
import time

from .postern import ROOT
from .waiting import PATIENCE

WIDTHS = {"desktop": 1280, "phone": 375}

# An element counts only if it can be read whole: it is drawn, it is within the width, and it hides none of its text.
READABLE = """(elements) => elements.filter((each) => {
    const { left, right } = each.getBoundingClientRect();
    const isCut = each instanceof HTMLElement && each.scrollWidth > each.clientWidth + 1;
    return each.checkVisibility() && left >= 0 && right <= innerWidth && !isCut;
}).map((each) => (each.innerText ?? each.textContent).replace(/\\s+/g, " ").trim())"""


class Browser:
    """With a folder in $POSTERN_SCREENSHOTS, `picture` saves the page there."""

    def __init__(self):
        command = ["node", ROOT / "integration/node/browser.js", shutil.which("chromium")]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.problems = []  # errors in scripts, breaches of the content policy, and requests that failed or strayed

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self._process.__exit__(*failure)

    def run(self, code):
        print(code.replace("\n", " "), file=self._process.stdin, flush=True)
        reply = json.loads(self._process.stdout.readline())
        self.problems = reply["problems"]
        assert "error" not in reply, reply["error"]
        return reply["result"]

    def evaluate(self, expression):
        return self.run(f"return page.evaluate(() => {expression})")

    def visit(self, postern):
        self.run(f'await visit("http://{postern.admin_address}/")')
        self.run('await page.waitForSelector("h1")')

    def pretend(self, status):
        """From now on the page gets this, in place of what Postern says."""
        self.run(f"await page.route(/history/, (route) => route.fulfill({{json: {json.dumps(status)}}}))")

    def resize(self, width):
        self.run(f"await page.setViewportSize({{width: {width}, height: 800}})")

    def click(self, selector):
        self.run(f"await page.click({json.dumps(selector)})")

    def press(self, key):
        self.run(f"await page.keyboard.press({json.dumps(key)})")

    def texts(self, selector):
        return self.run(f"return page.$$eval({json.dumps(selector)}, {READABLE})")

    def shows(self, wanted):
        """Waits until, at each width, what each selector finds matches its pattern or its list of patterns."""
        for width in WIDTHS.values():
            self.resize(width)
            deadline = time.monotonic() + PATIENCE
            while mismatches := self._mismatches(wanted):
                assert time.monotonic() < deadline, f"at {width} px the page shows {mismatches}"
                self._hasten()
            assert self.evaluate("document.documentElement.scrollWidth") <= width

    def _mismatches(self, wanted):
        def matches(texts, patterns):
            patterns = [patterns] if isinstance(patterns, str) else patterns
            return len(texts) == len(patterns) and all(map(re.fullmatch, patterns, texts))

        found = {selector: self.texts(selector) for selector in wanted}
        return {selector: texts for selector, texts in found.items() if not matches(texts, wanted[selector])}

    def _hasten(self):
        """The page asks at once when its tab comes to the front, which saves waiting for its next poll."""
        self.run("""const asked = page.waitForRequest(/status/);
            await page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
            await (await asked).response();
            await page.waitForTimeout(50)""")

    def picture(self, name):
        if folder := os.environ.get("POSTERN_SCREENSHOTS"):
            for screen, scheme in ("desktop", "light"), ("phone", "dark"):
                self.resize(WIDTHS[screen])
                path = json.dumps(str(pathlib.Path(folder, f"{name}-{screen}.png").resolve()))
                self.run(f"""await page.emulateMedia({{colorScheme: "{scheme}"}});
                    await page.screenshot({{path: {path}, fullPage: true}})""")
