"""Generated graphs, and a recipe that writes many models."""

import re

import graphs
from helpers import ends

FEW = "--option=export.count=12"
# Older releases get MaxPool's ceil_mode wrong, and the graphs show it.
PINS = graphs.PINS | {"onnxruntime": "1.22.1"}
BREAKING = """
def slim(model, *_, **__):
    for node in model.graph.node:
        if node.op_type == "Add":
            raise ValueError(f"{__file__} cannot fold node '{node.output[0]}'")
    return model
"""


def publish(index):
    for version, source in (("1.0", "def slim(model, *_, **__): return model"), ("2.0", BREAKING)):
        index.publish("onnxslim", version, source=source, requires=["onnx"], more={"onnxslim/core.py": ""})


def test_the_graphs_are_seeded_and_right_under_an_unoptimising_runtime(tool):
    options = {"export": {"count": 30}, "load": {"optimization": "disabled"}}
    thirty = tool.run(models=["generated_graphs"], packages=PINS, options=options)
    twelve = tool("run", "matrix.yaml", FEW, out="few")
    other = tool("run", "matrix.yaml", FEW, "--option=export.seed=1", out="other")
    sources = [[cell["source"] for cell in done.cells] for done in (thirty, twelve, other)]
    assert thirty.statuses() == ["OK"] * 30
    assert len(set(sources[0])) == 30
    assert sources[1] == sources[0][:12]
    assert set(sources[2]).isdisjoint(sources[0])


def test_a_maintainer_needs_no_models_and_one_fault_is_one_finding(tool, index):
    publish(index)
    done = tool(
        "upgrade", "canary", FEW, "--from=onnxslim==1.0", "--to=onnxslim==2.0", *graphs.with_flags(**PINS)
    )
    (finding,) = done.findings
    assert done.code == 1
    assert ends(finding) == ("introduced", "onnxslim", "1.0", "2.0")
    assert len(finding["models"]) > 1


def test_of_many_models_the_terminal_shows_the_regressions_and_counts_the_rest(tool, index):
    publish(index)
    packages = PINS | {"onnxslim": ["previous", "latest"]}
    done = tool.run("--option=export.count=24", models=["generated_graphs"], packages=packages)
    broken = {cell["model"] for cell in done.cells if cell["status"] == "NG"}
    assert set(re.findall(r"(?m)^(graph\S+) +OK +NG$", done.out)) == broken
    assert f"Not shown: {24 - len(broken)} models OK everywhere." in done.out


def test_a_failure_that_only_skipping_the_simplifier_avoids_gets_its_reproducer(tool, index):
    publish(index)
    nodes = [graphs.node("Add", ["x", "x"], ["y"])]
    model = graphs.save(
        tool.folder, "sum", graphs.build(nodes, [graphs.value("x", [4])], [graphs.value("y", [4])])
    )
    matrix = tool.write(models=[model], packages=PINS | {"onnxslim": ["skip", "2.0"]})
    (explanation,) = tool("bisect", matrix, "--explain").results["explanations"]
    assert (tool.folder / "out" / explanation["bug_folder"] / "repro.py").exists()
