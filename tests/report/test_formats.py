"""The page in a real browser, and the other formats."""

import csv
import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import graphs
import pytest
from conftest import Tool
from graphs import PINS
from playwright.sync_api import expect, sync_playwright

import harness

NAME = "=1+1<script>alert(1)</script>|`x`"
MARKUP = "</script><img src=x onerror=alert(2)> \x1b[31m ]]> ``` <!--"
SAMPLE = Path(__file__).parents[2] / "reports" / "sample"


@pytest.fixture(scope="module")
def done(tmp_path_factory, shared_cache):
    tool = Tool(tmp_path_factory.mktemp("report"), shared_cache)
    noisy = graphs.recipe(tool.folder, f"print({MARKUP!r}); raise ValueError({MARKUP!r})")
    models = [graphs.chain(tool.folder) | {"name": NAME}, graphs.tanh(tool.folder), noisy]
    packages = PINS | {"onnxruntime": ["1.15.1", "1.20.1"], "onnxsim": ["0.4.30", "0.4.31", "0.6.1"]}
    return tool.run(models=models, packages=packages, name=NAME, as_of="2024-12-04")


@pytest.fixture(scope="module")
def browser(needs):
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    path = needs(next(filter(None, map(shutil.which, names)), None), "Chromium on PATH, or in $CHROMIUM")
    with sync_playwright() as playwright:
        quiet = [
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--disable-quic",
        ]
        yield playwright.chromium.launch(executable_path=path, args=quiet)


@pytest.fixture
def visit(browser):
    troubles = []

    def open_page(folder, anchor="", **how):
        page = browser.new_context(**how).new_page()
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", troubles.append)
        page.on("dialog", troubles.append)
        page.on("request", lambda request: "index.html" in request.url or troubles.append(request.url))
        page.goto((folder / "index.html").as_uri() + anchor)
        return page

    yield open_page
    assert troubles == []


def test_the_verdict_and_the_grid_read_without_javascript(visit, done):
    page = visit(done.folder, java_script_enabled=False)
    assert (
        page.inner_text("h1") == "onnxsim introduced a failure at load: last good 0.4.30, first bad 0.4.31."
    )
    assert page.locator("table.grid").first.locator("tbody tr").first.inner_text().split() == [
        NAME,
        "OK",
        "NG",
        "load",
        "N/A",
    ]
    assert "changed nothing: onnxruntime (1.15.1, 1.20.1)" in page.inner_text("#unfolded summary")


def test_a_cell_opens_by_keyboard_and_by_its_link(visit, done):
    page = visit(done.folder)
    page.locator("table.grid a.ng").first.focus()
    page.keyboard.press("Enter")
    panel = page.locator("dialog")
    expect(panel).to_contain_text("Dimension could not be inferred")
    expect(panel.locator("tr", has_text="onnxsim in simplify")).to_have_text(
        "onnxsim in simplify0.4.300.4.31"
    )
    expect(panel).to_contain_text(f"--cell {done.cells[1]['id']}")
    panel.get_by_role("button", name="Copy").click()
    expect(panel.locator(".copy")).to_have_text("Copied")
    page.keyboard.press("Escape")
    expect(panel).to_be_hidden()

    linked = visit(done.folder, f"#cell-{done.cells[-1]['id']}")
    expect(linked.locator("dialog details[open]")).to_contain_text("</script><img src=x onerror=alert(2)>")
    assert linked.locator("img").count() == 0


def test_filters(visit, done):
    page = visit(done.folder)
    page.select_option("[name=status]", "ng")
    expect(page.locator("#shown")).to_have_text("8 cells match")
    page.fill("[name=model]", "SCRIPT")
    page.select_option("[data-axis=onnxruntime]", "1.20.1")
    expect(page.locator("#shown")).to_have_text("1 cell matches")
    expect(page.locator("#unfolded a:visible")).to_have_count(1)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_sample_drawn_again_has_its_pictures_and_fits_a_phone(visit, tool, scheme):
    again = tool("report", SAMPLE)
    page = visit(again.folder, viewport={"width": 375, "height": 700}, color_scheme=scheme)
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert page.locator(".timeline .boundary").count() >= 1
    assert page.locator(".graph .gone .operator").first.text_content() == "Reshape"
    assert "eliminate_consecutive_idempotent_ops" in page.inner_text("#verdict")


def test_the_other_formats_keep_text_as_text(done):
    rows = list(csv.DictReader((done.folder / "results.csv").open(newline="")))
    assert ([row["status"] for row in rows], rows[0]["model"]) == (done.statuses(), f"'{NAME}")
    cases = ElementTree.parse(done.folder / "junit.xml").findall(".//testcase")
    assert [[child.tag for child in case] for case in cases[:3]] == [[], ["failure"], ["skipped"]]
    assert cases[0].get("classname") == NAME
    summary = (done.folder / "summary.md").read_text()
    assert "&lt;script&gt;alert(1)&lt;/script&gt;\\|\\`x\\`" in summary
    assert "<script>" not in summary
    assert "````text\nValueError: </script>" in summary
    assert "\x1b" not in done.out + summary


def test_read_results_gives_a_row_a_cell(done):
    frame = harness.read_results(done.folder / "results.json")
    assert list(frame["status"]) == done.statuses()
    assert list(frame["onnxsim"][:2]) == ["0.4.30", "0.4.31"]
    with pytest.raises(ValueError, match="broken JSON"):
        harness.read_results(done.folder / "summary.md")


def test_results_with_only_the_contracts_fields_can_be_drawn(tool):
    cell = (
        '{"model": "m", "status": "NG", "stage": "load", "message": "x", "versions": {"onnxsim": "0.4.31"}}'
    )
    (tool.folder / "r.json").write_text(
        f'{{"format": 1, "cells": [{cell}], "findings": [{{"kind": "flaky"}}], "later": 1}}'
    )
    drawn = tool("report", "r.json")
    assert (drawn.code, drawn.statuses(), drawn.results["later"]) == (0, ["NG"], 1)
    (tool.folder / "r.json").write_text('{"format": 2}')
    assert "newer than this release reads" in tool("report", "r.json").err
