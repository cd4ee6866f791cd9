"""What the terminal and Markdown say, and the files that `report` copies."""

import json

import pytest
import written_results as written
from conftest import Tool
from planted_jobs import PlantedEngine, fault

from harness.assembly.matrix_run import CellFilter
from harness.jobs.report import gathering, merging
from harness.report import markdown, overview, terminal
from harness.report.loading import load_results

TEXTS = pytest.mark.parametrize("render", [terminal.render, markdown.as_markdown])


@TEXTS
def test_a_workaround_follows_the_finding_that_it_cures(render):
    run, of_first, of_second = written.two_failures()
    text = render(merging.combine({"run": run, "second": of_second, "first": of_first}))
    order = ["a 1.1 broke it", "set crimson", "b 2.1 broke it", "set navy"]
    assert sorted(order, key=text.index) == order
    assert [text.count(words) for words in order] == [1] * 4


@TEXTS
def test_a_run_of_one_cell_says_so(render):
    engine = PlantedEngine({"a": 2}, fault("it broke", a=range(1, 2)))
    first = engine.run(a=[0, 1]).cells[0].id
    assert "Only one cell was run, not the whole matrix." in render(
        engine.run(CellFilter(cells=[first]), a=[0, 1])
    )
    assert "Only" not in render(engine.run(a=[0, 1]))


def test_machines_that_disagree_are_not_all_ok():
    fine, broken = (PlantedEngine({"a": 1}, *x).run(a=[0]) for x in ([], [fault("it broke", a=range(1))]))
    headline = overview.headline(merging.combine({"here": fine, "there": broken}))
    assert ("The machines differ" in headline.words, headline.tone) == (True, "ng")


def test_taking_out_colour_codes_makes_no_markup():
    assert markdown.text("\x1b[1m<b>\x1b[0m :\x1b[m//") == "&lt;b&gt; &#58;//"
    assert markdown.block("`\x1b[m``") == "````text\n```\n````"


def test_report_copies_logs_and_each_bug_folder_also_into_one_of_its_sources(tmp_path):
    parts = [written.stored(tmp_path / f"part{n}", x) for n, x in enumerate(written.two_failures())]
    done = Tool(tmp_path, None)("report", *parts, out="part2")
    assert [x["bug_folder"] for x in done.results["explanations"]] == ["bug-report-2", "bug-report"]
    assert (done.folder / "bug-report" / "repro.py").read_text() == "print() of second"
    assert (done.folder / "bug-report-2" / "repro.py").read_text() == "print() of first"
    assert (done.folder / "logs" / f"{written.key(1)}.log").read_text() == "the start of the log\nred"
    assert "The files for a bug report are in bug-report-2/." in (done.folder / "summary.md").read_text()


def test_report_copies_kept_models_and_nothing_from_outside_the_folder(tmp_path):
    source, out = written.stored(tmp_path / "in", written.two_failures()[1]), tmp_path / "out"
    (tmp_path / "private").mkdir(), (source / "models").mkdir()
    (tmp_path / "private" / "notes.log").write_text("not for the report")
    (source / "models" / "kept.onnx").write_text("a graph")
    (source / "models" / "linked.onnx").symlink_to(tmp_path / "private" / "notes.log")
    data = json.loads((source / "results.json").read_text())
    data["explanations"][0]["bug_folder"] = "../private"
    data["step_details"] = {"../../private/notes": {"log": "x"}}
    for cell, name in zip(data["cells"], ("kept", "linked"), strict=True):
        cell["model_file"] = f"models/{name}.onnx"
    (source / "results.json").write_text(json.dumps(data))
    results = load_results(source)
    gathering.gather(results, {str(source): results}, out)
    assert [path.name for path in out.rglob("[!.]*") if path.is_file()] == ["kept.onnx"]
    assert "bug-report" not in terminal.render(results)
    assert results.notes == ["the bug report of m was not found beside its results"]


def test_wide_letters_keep_a_tables_columns_in_line():
    assert terminal.table([["检测", "OK"], ["detector", "NG"]], 1) == ["检测      OK\ndetector  NG"]
