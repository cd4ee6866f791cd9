"""The real TensorRT-RTX, which parses and builds without a GPU."""

import sys

import graphs
import pytest
from graphs import PINS, node, value
from local_index import LocalIndex

from harness.cache import Cache
from harness.envs import host
from harness.index.catalogue import Index
from harness.index.config import IndexConfig, PackageIndex

RTX = {"tensorrt-rtx-cu12": "1.7.1.116"}
without_gpu = pytest.mark.skipif(bool(host.gpu()), reason="it is about a machine without a GPU")


def test_a_frozen_batch_is_ng_and_the_images_are_na_without_an_engine(tool):
    tool.env["DOCKER_HOST"] = f"unix://{tool.folder}/absent"
    done = tool.with_real_index()("run", "tensorrt-resize")
    assert (done.code, done.statuses()) == (0, ["N/A"] * 3 + ["OK"] + ["N/A"] * 3 + ["NG"])
    assert {cell["runtime"] for cell in done.cells} == {"tensorrt"}
    assert (
        "is fixed at 1, while the profile varies it from 1 to 8 in 'input'; checked on the"
        in done.cells[-1]["message"]
    )


def test_a_models_errors_are_ng_in_tensorrts_words_with_node_and_operator(tool):
    done = tool.with_real_index().run(
        models=["if_rank_mismatch", "reshape_empty"], packages=PINS | RTX, stages=["load"]
    )
    assert [(x["runtime"], x["status"]) for x in done.cells] == [
        ("onnxruntime", "OK"),
        ("tensorrt", "NG"),
    ] * 2
    assert done.cells[1]["message"].startswith("Node (/If) Op (If): ")
    assert "Must have inputs with equal ranks" in done.cells[1]["message"]
    assert done.cells[3]["message"].startswith("Node (/Reshape) Op (Reshape): ")
    assert "Reshaping [0,12] to [0,-1]" in done.cells[3]["message"]
    assert "branches differ in rank" in done.results["hints"][0]["words"]


@without_gpu
def test_what_needs_a_gpu_or_a_plugin_is_na(tool):
    nonzero = graphs.build([node("NonZero", ["x"], ["y"])], [value("x", [8])], [value("y", [1, "n"], 7)])
    inputs = [value("boxes", [1, 9, 4]), value("scores", [1, 1, 9])]
    nms = graphs.build(
        [node("NonMaxSuppression", ["boxes", "scores", "most"], ["y"])],
        inputs,
        [value("y", ["n", 3], 7)],
        most=[3],
    )
    models = [
        graphs.save(tool.folder, "nonzero", nonzero),
        graphs.save(tool.folder, "nms", nms),
        graphs.tanh(tool.folder),
    ]
    done = tool.with_real_index().run(models=models, packages=RTX)
    assert [(x["status"], x["stage"]) for x in done.cells] == [
        ("N/A", "load"),
        ("N/A", "load"),
        ("N/A", "run"),
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="on Windows, CUDA 13 came one release later")
@pytest.mark.parametrize(
    ("package", "version", "stem", "parts_version"),
    [
        ("tensorrt", "8.6.1.post1", "tensorrt", "8.6.1"),
        ("tensorrt", "10.13.0.35", "tensorrt-cu12", "10.13.0.35"),
        ("tensorrt", "10.13.2.6", "tensorrt-cu13", "10.13.2.6"),
        ("tensorrt-cu12", "10.13.2.6", "tensorrt-cu12", "10.13.2.6"),
        ("tensorrt-rtx", "1.4.0.76", "tensorrt-rtx-cu13", "1.4.0.76"),
    ],
)
def test_a_stub_gets_the_wheels_that_it_asks_for(tmp_path, package, version, stem, parts_version):
    with LocalIndex() as served:
        served.publish(package, version, source_only=True)
        for build in ("", "-cu12", "-cu13", "-rtx-cu12", "-rtx-cu13"):
            served.publish(f"tensorrt{build}-bindings", parts_version)
        index = Index(IndexConfig((PackageIndex(served.url),), "first-index"), Cache(tmp_path), offline=False)
        release = index.release(package, version)
    assert (release.parts, release.parts_version) == ((f"{stem}-bindings", f"{stem}-libs"), parts_version)


def test_a_stubs_parts_are_installed_and_without_them_nvidias_index_is_named(tool, index):
    for name, version, parts in (("tensorrt", "8.6.1.post1", "8.6.1"), ("tensorrt-cu12", "10.3.0", "10.3.0")):
        index.publish(name, version, source_only=True)
        index.publish(f"{name}-bindings", parts, source="raise ImportError('it is installed')")
        index.publish(f"{name}-libs", parts, source_only=name == "tensorrt-cu12")
    matrix = {"models": [graphs.tanh(tool.folder)], "stages": ["load"]}
    (cell,) = tool.run(packages={"tensorrt": "8.6.1.post1"}, **matrix).cells
    assert ("it is installed" in cell["message"], cell["versions"]["tensorrt"]) == (True, "8.6.1.post1")
    (cell,) = tool.run(packages={"tensorrt-cu12": "10.3.0"}, **matrix).cells
    assert (cell["status"], "NVIDIA's package index" in cell["message"]) == ("N/A", True)
