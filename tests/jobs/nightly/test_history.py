"""What a night's mail says, and what later nights keep of it."""

from pathlib import Path

import pytest
from local_index import LocalIndex
from planted_jobs import PlantedEngine, fault

from benchmarks.planted.world import Package
from harness.report import history_view, webhook
from harness.report.loading import load_results

STORED = Path(__file__).parents[2] / "stored" / "1"


def test_a_first_night_has_nothing_that_newly_broke(tmp_path):
    engine = PlantedEngine({"a": 3}, fault("an old fault", a=range(1, 3)))
    first, mail = engine.night(tmp_path, 1, a=[">=1.0"])
    assert (first.results.exit_code, [(x.kind, x.how) for x in first.news]) == (
        True,
        [("newly broken", "first night")],
    )
    assert "Already broken: 1 cell of m" in mail
    assert f"Cause: {first.results.findings[0].summary}" in mail
    texts = [mail, *((tmp_path / name).read_text() for name in ("summary.md", "index.html"))]
    assert not any("newly broken" in text.lower() for text in texts)
    assert engine.night(tmp_path, 2, a=[">=1.0"])[1] == ""


def test_the_mail_has_the_end_of_a_long_message_and_the_release(tmp_path):
    message = f"Exception from core.cpp:\n{'a long way into the source, ' * 60}\nthe axis is out of range"
    engine = PlantedEngine({"a": 4}, fault(message, a=range(2, 4)))
    engine.night(tmp_path, 0, a=["latest"])
    broken, mail = engine.night(tmp_path, 3, a=["latest"])
    assert f"the axis is out of range\n  Cause: {broken.results.findings[0].summary}\n" in mail
    assert (broken.results.findings[0].first_bad, max(map(len, mail.splitlines())) < 998) == ("1.2", True)


def test_a_fix_names_what_moved(tmp_path):
    engine = PlantedEngine({"a": 3, "b": 1}, fault("it broke", a=range(1, 2)))
    mails = [engine.night(tmp_path, x, a=["latest"], b=[0])[1] for x in range(3)]
    assert "Fixed: 1 cell of m" in mails[2]
    assert "Changed since the night before: a 1.1 → 1.2." in mails[2]


def test_a_long_post_keeps_its_last_line():
    with LocalIndex() as server:
        assert webhook.post(f"{server.root}/hook", "a change\n" * 5000 + "Report: index.html\n") is None
        assert server.posts[0]["text"].endswith("a change\n(The rest is in the report.)\nReport: index.html")


def test_a_cell_keeps_its_former_ids_when_their_nights_are_pruned(tmp_path):
    engine = PlantedEngine({"a": 4})
    ids = [engine.night(tmp_path, x, keep=2, a=["latest"])[0].results.cells[0].id for x in (0, 1, 1, 2, 3)]
    last = load_results(tmp_path)
    assert (last.cells[0].formerly, len(last.history)) == ([ids[3], ids[1], ids[0]], 2)


def test_a_release_that_leaves_a_range_can_still_be_found(tmp_path):
    engine = PlantedEngine({"a": 2})
    first, _ = engine.night(tmp_path, 1, a=[">=1.0"])
    second, _ = engine.night(tmp_path, 1, a=[">=1.1"])
    gone = history_view.gone(second.results)
    assert [gone.get(x.id) for x in first.results.cells] == [(first.results.history[0].name, "OK"), None]


def test_nights_that_the_first_release_stored_have_their_row():
    (path,) = STORED.glob("nights/*/results.json")
    (row,) = history_view.of(load_results(path), []).rows
    assert [(x.status, x.versions["onnxsim"]) for x in row.entries] == [("NG", "0.4.31"), ("OK", "0.4.30")]


def shown_rows(results):
    history = history_view.of(results, ["a"])
    return {
        row.labels(history.names): [
            x and " ".join([x.status, *map(x.versions.get, row.moving)]) for x in row.entries
        ]
        for row in history.rows
    }


@pytest.mark.parametrize("values", [[1, "latest"], ["latest", 1]])
def test_a_pin_that_was_also_latest_keeps_its_history(tmp_path, values):
    engine = PlantedEngine({"a": 2, "b": 9}, fault("it broke", b=range(2, 9)))
    found = [engine.night(tmp_path, x, a=values, b=["latest"])[0] for x in (1, 2)]
    engine.world.packages["a"] = Package(3)
    third, mail = engine.night(tmp_path, 3, a=values, b=["latest"])
    assert ([x.results.exit_code for x in (*found, third)], mail) == ([False, True, False], "")
    assert shown_rows(third.results) == {
        "a 1.1, b of each night": ["NG 1.3", "NG 1.2", "OK 1.1"],
        "a of each night, b of each night": ["NG 1.2 1.3", "NG 1.1 1.2", "OK 1.1 1.1"],
    }
    assert [(x.first_bad, len(x.cells)) for x in third.results.findings] == [("1.2", 2)]


def test_latest_keeps_its_history_when_it_leaves_a_pin_behind(tmp_path):
    engine = PlantedEngine({"a": 3})
    last = [engine.night(tmp_path, x, a=[1, "latest"])[0] for x in (1, 2, 2)][-1]
    assert shown_rows(last.results) == {
        "a 1.1": ["OK"] * 3,
        "a of each night": ["OK 1.2", "OK 1.2", "OK 1.1"],
    }


def test_a_release_that_arrives_broken_in_a_range_is_in_the_history_once_and_is_no_alarm(tmp_path):
    engine = PlantedEngine({"a": 3}, fault("it broke", a=range(1, 3)))
    found = [engine.night(tmp_path, x, a=[">=1.0"]) for x in (1, 2, 2)]
    assert [(x.results.exit_code, mail) for x, mail in found[1:]] == [(False, "")] * 2
    last = found[-1][0].results
    assert [[(x.how, x.cells) for x in night.changes] for night in last.history[1:]] == [
        [("new release", [last.cells[2].id])],
        [],
    ]
