"""The page in real browsers. A test that takes `visit` runs once in Chromium and once in Firefox."""

import itertools
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from benchmarks import browsers
from harness.report import folder


@pytest.fixture(scope="module", params=list(browsers.PROGRAMS))
def browser(request, needs):
    name = request.param
    program = needs(browsers.find(name), f"{name} on PATH, or in ${name.upper()}")
    with sync_playwright() as playwright, browsers.launch(playwright, name, program) as launched:
        yield launched


@pytest.fixture(scope="module")
def tab(browser):
    """One for all the tests, since a new one takes longer than most of them. Gives it with its troubles."""
    page, troubles = browser.new_page(), []
    page.set_default_timeout(15_000)
    page.on("console", lambda message: troubles.append(message.text))
    page.on("pageerror", lambda x: troubles.append(x))
    page.on("dialog", lambda x: troubles.append(x))
    page.on("request", lambda x: x.url.startswith("data:") or "index.html" in x.url or troubles.append(x.url))
    return page, troubles


@pytest.fixture
def visit(tab, tmp_path):
    """Opens `Results`, or a report's folder. The test fails if the page logs an error or fetches anything."""
    page, troubles = tab
    numbers = itertools.count()
    troubles.clear()

    def open_page(report, address="", width=1100):
        if not isinstance(report, Path):
            results, report = report, tmp_path / f"report{next(numbers)}"
            folder.write(results, report)
        page.set_viewport_size({"width": width, "height": 700})
        path = (report / "index.html").as_uri()
        if page.url.startswith(path):  # Or only the part after # would change, and nothing would load.
            page.goto("about:blank")
        page.goto(path + address)
        return page

    yield open_page
    assert troubles == []
