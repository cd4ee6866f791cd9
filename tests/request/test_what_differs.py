"""What two states name is what is tested, or the job is refused."""

import json

import graphs
import pytest


def test_a_runtime_that_a_state_names_runs_the_model(tool):
    ends = "--good", "opencv-python-headless==4.9.0.80", "--bad", "opencv-python-headless==4.10.0.84"
    done = tool("bisect", graphs.tanh(tool.folder)["path"], *ends, *graphs.with_flags())
    assert {cell["runtime"] for cell in done.cells} == {"opencv"}


@pytest.mark.parametrize(
    ("job", "old", "new"), [("bisect", "--good", "--bad"), ("upgrade", "--from", "--to")]
)
def test_states_that_differ_only_in_what_no_stage_installs_are_refused(tool, job, old, new):
    done = tool(
        job, graphs.tanh(tool.folder)["path"], old, "six==1.15.0", new, "six==1.16.0", *graphs.with_flags()
    )
    assert done.code == 2
    assert "no stage installs six" in done.err


def test_so_is_a_matrix_and_the_hint_names_the_runtime(tool):
    packages = graphs.PINS | {"opencv-python-headless": ["4.9.0.80", "4.10.0.84"]}
    done = tool.run(models=[graphs.tanh(tool.folder)], packages=packages)
    assert done.code == 2
    assert "`runtimes: [opencv]`" in done.err


def test_npm_is_refused_with_the_command_for_the_same_releases_from_pypi(tool):
    lock = {"packages": {"": {}, "node_modules/onnxruntime-node": {"version": "1.20.0"}}}
    (tool.folder / "package-lock.json").write_text(json.dumps(lock))
    done = tool(
        "bisect", "--good", "onnxruntime-node@1.19.2", "--bad", "package-lock.json", "--", "node", "x.js"
    )
    assert done.code == 2
    assert "onnx-matrix bisect model.onnx --good onnxruntime==1.19.2 --bad onnxruntime==1.20.0" in done.err
