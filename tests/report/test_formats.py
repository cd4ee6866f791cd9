"""The formats of a real run."""

import csv
from xml.etree import ElementTree

import graphs
import pytest
from conftest import Tool
from graphs import PINS

import onnx_matrix

NAME = "=1+1<script>alert(1)</script>|`x`"
MARKUP = "</script><img src=x onerror=alert(2)> \x1b[31m ]]> ``` <!--"


@pytest.fixture(scope="module")
def done(tmp_path_factory, shared_cache):
    tool = Tool(tmp_path_factory.mktemp("report"), shared_cache)
    noisy = graphs.recipe(tool.folder, f"print({MARKUP!r}); raise ValueError({MARKUP!r})")
    models = [graphs.chain(tool.folder) | {"name": NAME}, graphs.tanh(tool.folder), noisy]
    packages = PINS | {"onnxruntime": ["1.15.1", "1.20.1"], "onnxsim": ["0.4.30", "0.4.31", "0.6.1"]}
    return tool.run(models=models, packages=packages, name=NAME, as_of="2024-12-04")


def test_the_page_keeps_text_as_text_and_has_its_logs_beside_it(done):
    page = (done.folder / "index.html").read_text()
    assert ("&lt;script&gt;alert(1)" in page, "<img" in page, page.count("</script>")) == (True, False, 2)
    log = (done.folder / "logs" / f"{done.cells[-1]['stages'][0]['step']}.log").read_text()
    assert ("<img src=x" in log, "\x1b" in log) == (True, False)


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
    frame = onnx_matrix.read_results(done.folder / "results.json")
    assert list(frame["status"]) == done.statuses()
    assert list(frame["onnxsim"][:2]) == ["0.4.30", "0.4.31"]
    with pytest.raises(ValueError, match="broken JSON"):
        onnx_matrix.read_results(done.folder / "summary.md")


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
