"""Nothing in `--out` that we did not write is replaced or removed."""

import shutil
from pathlib import Path

import pytest

from harness.errors import InputError
from harness.jobs.nightly.archive import Archive
from harness.report import folder, owned
from harness.report.loading import load_results
from harness.results.nights import NightState

ROOT = Path(__file__).parents[2]
SAMPLE = Path(__file__).parent / "first_release"  # A whole folder, as 0.1.0 wrote it.
RESULTS = load_results(SAMPLE)
STORED = ROOT / "tests" / "stored" / "1"
PYTESTS = '<?xml version="1.0" encoding="utf-8"?><testsuites><testsuite name="pytest" errors="0">'


def put(path, text="mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def names(top):
    return sorted(x.relative_to(top).as_posix() for x in top.rglob("*") if x.is_file())


def log_of(key):
    return SAMPLE / "logs" / f"{key}.log"


@pytest.mark.parametrize("is_our_folder", [False, True])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("index.html", "<title>Home</title>"),
        ("results.json", '{"format": 1, "name": "mine", "cells": []}'),
        ("results.csv", "model,status\n"),
        ("summary.md", "## Summary\n\nMine."),
        ("junit.xml", PYTESTS),
        ("logs", ""),
        ("nights/lock", "mine"),
        ("nights/unfinished/index.html", "mine"),
        ("bug-report/model/model.onnx", "mine"),
        ("bug-report-2/notes.txt", "mine"),
        ("bug-report-private/README.md", "mine"),
    ],
)
def test_a_users_file_that_is_in_the_way_is_refused(tmp_path, is_our_folder, name, text):
    if is_our_folder:
        folder.write(RESULTS, tmp_path)
    put(tmp_path / name, text)
    with pytest.raises(InputError, match=f"did not write: {name}"):
        folder.check_writable(tmp_path)


def test_a_file_that_came_during_the_job_is_not_replaced(tmp_path):
    put(tmp_path / "junit.xml", PYTESTS)
    with pytest.raises(InputError, match=r"junit\.xml"):
        folder.write(RESULTS, tmp_path)
    assert names(tmp_path) == ["junit.xml"]


def test_the_first_releases_folder_is_ours_but_not_what_was_added_to_it(tmp_path):
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    added = ["bug-report/model/mine.onnx", "bug-report/notes.txt", f"logs/{'0' * 32}.log", "models/a.onnx"]
    for name in added:
        put(tmp_path / name)
    folder.check_writable(tmp_path)
    owned.clear(tmp_path, "bug-report")
    folder.write(RESULTS.model_copy(update={"step_details": {}, "name": "another"}), tmp_path, log_of)
    assert [name for name in names(tmp_path) if "/" in name] == added
    folder.check_writable(tmp_path)


def test_the_first_releases_model_folder_goes_with_its_external_data(tmp_path):
    report = tmp_path / "bug-report"
    put(report / "README.md", "Run `python repro.py`. It needs uv")
    put(report / "repro.py", "MODELS = {'good': 'model/model.onnx'}")
    put(report / "model" / "model.onnx", "location weights.bin")
    put(report / "model" / "weights.bin"), put(report / "model" / "mine.bin")
    owned.clear(tmp_path, "bug-report")
    assert names(report) == ["model/mine.bin"]


def test_only_copied_files_that_are_unchanged_are_replaced_or_removed(tmp_path):
    out, made = tmp_path / "out", tmp_path / "made"
    put(made / "repro.py", "ours"), put(made / "model" / "model.onnx", "ours")
    owned.copy(made, out, "bug-report")
    put(out / "bug-report" / "model" / "notes.txt")
    folder.check_writable(out)
    put(made / "repro.py", "newer")
    owned.copy(made, out, "bug-report")
    assert (out / "bug-report" / "repro.py").read_text() == "newer"

    edited = put(out / "bug-report" / "repro.py", "edited")
    for attempt in (lambda: folder.check_writable(out), lambda: owned.copy(made, out, "bug-report")):
        with pytest.raises(InputError, match=r"write: bug-report/repro\.py$"):
            attempt()
    owned.clear(out, "bug-report")
    assert (names(out / "bug-report"), edited.read_text()) == (["model/notes.txt", "repro.py"], "edited")


def test_a_new_bug_report_replaces_the_old_one_and_leaves_the_users_files(tmp_path):
    out = tmp_path / "out"
    with owned.replacing(out, "bug-report", tmp_path) as new:
        put(new / "model" / "model.onnx", "old")
    put(out / "bug-report" / "model" / "notes.txt")
    folder.check_writable(out)
    with owned.replacing(out, "bug-report", tmp_path) as new:
        put(new / "repro.py", "new")
    assert {x.name for x in (out / "bug-report").rglob("*.*")} == {"notes.txt", "repro.py"}


def test_pruning_nights_leaves_the_users_files(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    nights, archive = tmp_path / "nights", Archive(tmp_path)
    (stored,) = nights.iterdir()
    mine = [put(stored / "notes.txt"), put(nights / "2001-01-01T000000" / "results.json")]
    for _ in range(2):
        folder.check_writable(tmp_path)
        archive.add(name := archive.new_name(), RESULTS, NightState(), log_of, keep=1)
    assert sorted(nights.iterdir()) == sorted([*(x.parent for x in mine), nights / name])
    assert [names(x.parent) for x in mine] == [["notes.txt"], ["results.json"]]
