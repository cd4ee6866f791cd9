"""Start the machine's own Chromium or Firefox under Playwright, for the page's tests and its benchmark."""

import os
import shutil

from playwright.sync_api import Browser, Playwright

PROGRAMS = {
    "chromium": ("chromium", "chromium-browser", "google-chrome"),
    "firefox": ("firefox-esr", "firefox"),
}
_NO_CALLS_HOME = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
_DARK: dict[str, str | float | bool] = {"layout.css.prefers-color-scheme.content-override": 0}


def find(name: str) -> str | None:
    """The program that $CHROMIUM or $FIREFOX names, or else one on PATH."""
    names = (os.environ.get(name.upper(), ""), *PROGRAMS[name])
    return next(filter(None, map(shutil.which, names)), None)


def launch(playwright: Playwright, name: str, program: str | None) -> Browser:
    """Chromium shows the page's light colours and Firefox its dark ones, so that the tests see both."""
    if name == "chromium":
        return playwright.chromium.launch(executable_path=program, args=_NO_CALLS_HOME)
    # Playwright's own protocol needs its patched Firefox. This channel speaks WebDriver BiDi to a stock one.
    return playwright.firefox.launch(executable_path=program, channel="moz-firefox", firefox_user_prefs=_DARK)
