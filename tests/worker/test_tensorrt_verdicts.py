"""Who is blamed when TensorRT fails on a GPU. A stand-in plays both. It proves nothing about TensorRT."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from harness.envs.base import WORKER, WorkerCall
from harness.stages.tensorrt import Tensorrt
from harness.worker import tensors

NO_PLUGIN = (
    'Assertion failed: creator && "Plugin not found, are the plugin name, version, and namespace correct?"'
)
NO_KERNEL = "Error Code 10: Internal Error (Could not find any implementation)"
ILLEGAL = "Error Code 1: Cuda Runtime (an illegal memory access was encountered)"
SHAPES = "Error Code 4: Internal Error (/cuda/Add: dimensions are not compatible)"


def perform(folder, action, script):
    (folder / "empty").touch()
    tensors.save(str(folder / tensors.FILENAME), {"x": np.ones((1, 4))})
    inputs = {"model": folder / "empty", "engine": folder / "empty", "inputs": folder / tensors.FILENAME}
    options = Tensorrt().package_options("tensorrt")
    options |= {"shapes": [], "inputs": {}, "outputs": {"y": {"type": 11, "dims": [1, 4]}}}
    options |= {"task": "tensorrt", "threads": 1}
    WorkerCall(folder, "benchmark" if action == "sample" else "tensorrt", action, inputs, options, 60).write()
    env = os.environ | {"PYTHONPATH": str(Path(__file__).with_name("stand_in")), "SCRIPT": json.dumps(script)}
    subprocess.run([sys.executable, "-B", WORKER / "boot.py", "once", folder], env=env, check=True)
    return json.loads((folder / "result.json").read_text())


def missing(operator, around=None):
    node = f'While parsing node number 0 [{around or operator} -> "y"]:'
    return {"parse": [f"3: getPluginCreator could not find plugin: {operator} version: 1", node, NO_PLUGIN]}


@pytest.mark.parametrize(
    ("action", "script", "words"),
    [
        ("load", {"trivial build": ["Unsupported SM: 0xc00"], "build": [NO_KERNEL]}, "Unsupported SM"),
        (
            "load",
            {"build": ["Error Code 2: OutOfMemory (no further information)", NO_KERNEL]},
            "out of memory",
        ),
        ("load", {"build": ["[W] Skipping tactic 3 due to insufficient memory", NO_KERNEL]}, "out of memory"),
        ("load", {"build": ["Cuda Runtime (uncorrectable ECC error)", NO_KERNEL]}, "ECC"),
        ("load", {"build": [NO_KERNEL], "trivial run": ["it is lost"]}, "trivial network too"),
        ("run", {"run": [ILLEGAL], "trivial run": [ILLEGAL]}, "trivial network too"),
        ("run", {"cuda": 2}, "out of memory"),
    ],
)
def test_a_fault_of_the_machine_is_na_and_not_stored(tmp_path, action, script, words):
    result = perform(tmp_path, action, script)
    assert (result["status"], result["lasting"]) == ("N/A", False)
    assert words in result["messages"][0]


@pytest.mark.parametrize(
    ("action", "script", "words"),
    [
        ("load", {"build": [NO_KERNEL]}, "any implementation"),
        ("load", {"build": ["../builder/cudnnBuilder2.cpp (1757) - Assertion Error in rate"]}, "Assertion"),
        ("load", {"build": ["[W] Skipping tactic 3 due to insufficient memory", SHAPES]}, "not compatible"),
        ("load", missing("NonZero"), "Op (NonZero): this TensorRT does not support"),
        ("run", {"run": [ILLEGAL]}, "illegal memory access"),
        ("run", {"cuda": 700}, "illegal memory access"),
    ],
)
def test_on_a_sound_gpu_a_failure_is_ng(tmp_path, action, script, words):
    result = perform(tmp_path, action, script)
    assert result["status"] == "NG"
    assert words in result["messages"][0]


@pytest.mark.parametrize("around", [None, "If"])
def test_an_operator_outside_the_standard_needs_its_plugin(tmp_path, around):
    result = perform(tmp_path, "load", missing("MMCVRoiAlign", around))
    assert (result["status"], "lacks a plugin" in result["messages"][0]) == ("N/A", True)


def test_an_output_that_tensorrt_narrows_gets_its_declared_type_back(tmp_path):
    assert perform(tmp_path, "run", {})["status"] == "OK"
    assert tensors.load(str(tmp_path / "out" / "outputs" / tensors.FILENAME))["y"].dtype == "float64"


def test_an_engine_is_sampled_unless_it_fails(tmp_path):
    assert perform(tmp_path, "sample", {})["details"]["metrics"].keys() >= {"latency_ms", "load_ms"}
    assert perform(tmp_path, "sample", {"run": [SHAPES]})["status"] == "NG"
