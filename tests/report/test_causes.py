"""Findings that were traced to one cause are told once."""

from pathlib import Path

import pytest

from harness.report import brief, markdown
from harness.report.loading import load_results
from harness.results.format import FaultSource, StageResult

SAMPLE = Path(__file__).parents[2] / "reports/sample"


def source(diff, **more):
    return FaultSource(files=["lib/core.py"], functions=["fold"], diff=diff, **more)


@pytest.mark.parametrize(
    ("changes", "told"),
    [
        ({}, 1),
        ({"source": source("-c\n+d")}, 2),
        ({"source": source("-a\n+b", is_finished=False)}, 2),
        ({"source": None}, 2),
        ({"first_bad": "9.9"}, 2),
    ],
)
def test_two_symptoms_are_one_answer_only_with_the_same_release_and_the_same_change(changes, told):
    results = load_results(SAMPLE)
    first = results.findings[0].model_copy(update={"source": source("-a\n+b")})
    other = {"message": "It hangs", "models": ["second"], "stage": "run"}
    results.findings = [first, first.model_copy(update=other | changes)]
    terminal, upstream = brief.render(results), markdown.upstream_block(results)
    assert (terminal.count(" introduced "), upstream.count("To repeat it:")) == (told, told)
    assert "second" in terminal
    assert "It hangs" in upstream


def test_a_second_error_among_the_tests_that_a_release_breaks_is_shown():
    results = load_results(SAMPLE)
    results.findings = results.findings[:1]
    (finding,) = results.findings
    finding.tests = ["test_a", "test_b", "test_c"]
    errors = {"test_a": finding.signature, "test_b": finding.signature, "test_c": "gone", "test_old": "old"}
    results.by_id()[finding.cells[0]].stages = [
        StageResult(stage="test", status="NG", case=test, signature=error, message=f"Error: {error}")
        for test, error in errors.items()
    ]
    assert "  also     Error: gone\n" in brief.render(results)
