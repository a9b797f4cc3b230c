"""Real Chromium, from PATH."""

import itertools
import os
import shutil
from contextlib import contextmanager

import pytest

# No other name resolves, so that Chromium's own background requests go nowhere.
_LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"


@contextmanager
def chromium():
    program = shutil.which("chromium")
    if not program:
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[_LOOPBACK_ONLY, "--no-proxy-server"])


_SETUPS = list(itertools.product((375, 1280), ("light", "dark"), ("touch", "keyboard")))


def setups(number):
    """The width, colour scheme and input for the test with this number, or all eight if the environment asks."""
    return _SETUPS if os.environ.get("WICKETGATE_BROWSER_MATRIX") else [_SETUPS[number % len(_SETUPS)]]


class Browser:
    """One person's tabs, noting all that is sent and all that Chromium objects to."""

    def __init__(self, running, width=1280, scheme="light", hands="touch", **options):
        self.by_touch = hands == "touch"
        self.context = running.new_context(
            viewport={"width": width, "height": 800}, color_scheme=scheme, has_touch=self.by_touch, **options
        )
        self.context.set_default_timeout(15_000)
        self.sent, self.complaints = [], []
        self.context.on("request", lambda sent: self.sent.append(f"{sent.url} {sent.headers} {sent.post_data}"))
        self.context.on("weberror", lambda error: self.complaints.append(str(error.error)))
        self.context.on("console", self._note)

    def _note(self, message):
        # Chromium reports a breach of the CSP as a console error.
        if message.type == "error" and "Content Security Policy" in message.text:
            self.complaints.append(message.text)

    def open(self, link, user="dev"):
        """In a new tab, signing in at the stand-in issuer."""
        tab = Tab(self.context.new_page(), self.by_touch)
        tab.page.goto(link)
        tab.sign_in(user)
        return tab


class Tab:
    def __init__(self, page, by_touch):
        self.page = page
        self.by_touch = by_touch

    def sign_in(self, user="dev"):
        self.page.get_by_label("User").fill(user)
        self.page.get_by_label("User").press("Enter")
        self.page.wait_for_url("**/console/**")

    def use(self, control, key="Enter"):
        """Taps it, or reaches it with Tab and presses the key."""
        if self.by_touch:
            return control.tap()
        for _ in range(40):
            if control.evaluate("control => control === document.activeElement"):
                return self.page.keyboard.press(key)
            self.page.keyboard.press("Tab")
        raise AssertionError("Tab does not reach it")

    def button(self, name):
        return self.page.get_by_role("button", name=name)

    def press(self, name):
        self.use(self.button(name))

    def shows(self, heading):
        """The page's text, once it has this heading. No page may scroll sideways."""
        self.page.get_by_role("heading", name=heading, exact=True).wait_for()
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return self.page.inner_text("main")
