"""What the text formats say of a search."""

import csv

import planted_suites
import pytest
import written_results as written
from planted_jobs import PlantedEngine, fault

from harness.report import junit, markdown, search_view, tables, ways_out
from harness.results.format import WayOut


def test_the_summary_lists_every_cell_and_no_format_passes_some_tests_off_as_all():
    found = planted_suites.bisected()
    summary = markdown.as_markdown(found)
    rows = [line.split(" | ") for line in summary.splitlines() if line.startswith("| ")][2:]
    assert (len(rows), {len(x) for x in rows}) == (len(found.by_id()), {3})
    assert "| p7 1.0 → 1.4; only t.py::test_lost | OK (some tests) |" in summary
    assert "pip install p7==1.4" in summary
    limited = [bool(x.only) for x in found.cells]
    assert [bool(x["only"]) for x in csv.DictReader(tables.as_csv(found).splitlines())] == limited
    assert junit.as_junit(found).count("(only t.py::test_lost)") == sum(limited) > 0


def test_the_summary_of_an_upgrade_has_its_checks():
    assert "| t.py::test_old | old failure |" in markdown.as_markdown(planted_suites.upgraded())


def test_a_cell_that_could_not_be_installed_or_has_another_option_says_what_differs():
    cells = [
        written.cell("good", environment="good", pins={"a": "1.0"}),
        written.cell("absent", status="N/A", pins={"a": "2.0"}),
        written.cell("cured", pins={"a": "1.0"}, options=["x.y=[1, 2]"]),
    ]
    (search,) = search_view.of(written.results(cells, job="bisect"))
    assert [([x.bad for x in row.changes], row.otherwise) for row in search.rows] == [
        ([], []),
        (["2.0"], []),
        ([], ["option x.y=[1, 2]"]),
    ]


@pytest.mark.parametrize(
    ("versions", "command", "action"),
    [
        ({"a": "1.0", "b": "2.0"}, "pip install a==1.0 b==2.0", "use a 1.0, with b 2.0"),
        ({"a": "1.0", "python": "3.12"}, "pip install a==1.0", "use a 1.0 under Python 3.12"),
        ({"python": "3.10"}, "", "use python 3.10"),
        ({"a": "git@abc1234"}, "", "use a git@abc1234"),
        ({"a": "1.0", "b": "not installed"}, "", "use a 1.0, with no b"),
    ],
)
def test_only_what_pip_can_install_gets_a_command(versions, command, action):
    way = WayOut(reason="back", package=next(iter(versions)), versions=versions, cell="", passes="all")
    assert ways_out.command(way) == command
    assert ways_out.action(way) == action


def test_of_two_releases_that_fail_together_either_is_taken_back():
    engine = PlantedEngine({"a": 2, "b": 2}, fault("it broke", a=range(1, 2), b=range(1, 2)))
    (finding,) = engine.run(a=[0, 1], b=[0, 1]).findings
    assert list(map(ways_out.command, finding.ways_out)) == ["pip install a==1.0", "pip install b==1.0"]
