"""One process may settle a cell's load and its run, and each stage still gets its own outcome."""

import graphs
import numpy as np
from graphs import PINS, build, node, value
from onnx import TensorProto

MATRIX = {"packages": PINS, "as_of": "2024-12-04", "stages": ["load", "run"]}


def started(done):
    """The titles of the processes that loaded or ran a model, without the model and the release."""
    titles = (line.partition("] ")[2] for line in done.err.splitlines() if " with onnxruntime" in line)
    return [x.rsplit(" ", 4)[0] for x in titles if x.startswith(("load", "run"))]


def endings(done):
    return {x["model"]: [(s["stage"], s["status"], s.get("kind")) for s in x["stages"]] for x in done.cells}


def log(done, stage):
    step = next(x["step"] for x in done.cells[0]["stages"] if x["stage"] == stage)
    return done.results["step_details"][step].get("log", "")


def lookup(folder):
    """It loads, and fails on its inputs."""
    inputs = [value("x", [2]), value("at", [1], TensorProto.INT64)]
    model = build([node("Gather", ["x", "at"], ["y"])], inputs, [value("y", [1])])
    return graphs.save(folder, "lookup", model, {"x": graphs.numbers(2), "at": np.array([7], "i8")})


def test_a_quiet_success_takes_one_process_and_stores_both_steps(tool):
    model = graphs.tanh(tool.folder, shape=(7, 13))
    both = tool.run("--rerun", models=[model], **MATRIX)
    assert (started(both), both.statuses()) == (["load and run"], ["OK"])
    load = tool.run(models=[model], **MATRIX | {"stages": ["load"]})
    assert (load.statuses(), load.results["steps"]) == (["OK"], {"executed": 0, "cached": 1})


def test_each_stage_ends_as_it_does_in_a_process_of_its_own(tool):
    unknown = build([node("Nothing", ["x"], ["y"])], [value("x", [2])], [value("y", [2])])
    models = [
        graphs.reciprocal(tool.folder),
        graphs.save(tool.folder, "unknown", unknown),
        lookup(tool.folder),
    ]
    together = tool.run("--rerun", models=models, **MATRIX)
    apart = tool.run("--rerun", models=models, options={"load": {"timeout": 900}}, out="apart", **MATRIX)
    assert "load and run" in started(together)
    assert "load and run" not in started(apart)
    assert endings(together) == endings(apart)
    assert [(x["stage"], x["message"]) for x in together.cells] == [
        (x["stage"], x["message"]) for x in apart.cells
    ]
    assert [x["stage"] for x in together.cells] == ["load", "load", "run"]


def test_the_log_of_a_failed_load_is_the_loads(tool):
    done = tool.run("--rerun", models=[graphs.reciprocal(tool.folder)], **MATRIX)
    step = done.cells[0]["stages"][0]["step"]
    assert "Segmentation fault" in (done.folder / "logs" / f"{step}.log").read_text()


def test_a_run_that_fails_or_prints_leaves_the_load_to_itself(tool):
    done = tool.run("--rerun", models=[lookup(tool.folder)], **MATRIX)
    assert started(done)[:2] == ["load and run", "load"]  # The search for a workaround follows.
    assert ("out of data bounds" in log(done, "run"), log(done, "load")) == (True, "")
    noisy = build([node("Tanh", ["x"], ["y"])], [value("x", [2])], [value("y", [2])], spare=graphs.numbers(3))
    done = tool.run("--rerun", models=[graphs.save(tool.folder, "noisy", noisy)], **MATRIX)
    assert (started(done), done.statuses()) == (["load and run", "load"], ["OK"])
