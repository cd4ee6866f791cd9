"""A nightly goes on from a failing night that the first release stored, in other words than today's."""

import shutil
from pathlib import Path

import pytest
from helpers import ends

STORED = Path(__file__).parents[2] / "stored" / "1-failing-night"


@pytest.fixture
def tonight(tool):
    shutil.copytree(STORED, tool.folder / "out")
    matrix = tool.folder / "out" / "matrix.yaml"

    def run(day):
        matrix.write_text(matrix.read_text().replace("2023-06-04", day))
        done = tool("nightly", matrix, "--cache-size", "9000GB")
        return done, {(x["kind"], x["words"].split()[3]) for x in done.results.get("changes", [])}

    return run


def test_a_change_that_comes_from_onnx_matrix_sets_a_new_baseline(tonight):
    done, changes = tonight("2023-06-04")
    assert (done.code, changes) == (0, {("new baseline", "wrapped")})
    assert "comes from an upgrade of onnx-matrix" in done.out
    after, changes = tonight("2023-06-04")
    assert (after.code, after.out, changes) == (0, "", {("still broken", "wrapped")})


def test_a_release_that_breaks_a_model_on_the_same_night_is_still_news(tonight):
    done, changes = tonight("2023-06-05")
    assert (done.code, changes) == (1, {("new baseline", "wrapped"), ("newly broken", "reshape_chain")})
    assert ends(done.findings[0]) == ("introduced", "onnxsim", "0.4.30", "0.4.31")
