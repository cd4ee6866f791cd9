"""What counts as a change of a command's output."""

import itertools
from dataclasses import replace

import graphs
import numpy
import onnx
import pytest

from benchmarks.planted import commands, suites, upgrades
from benchmarks.planted.suites import SuiteProber, SuiteWorld
from benchmarks.planted.world import Package, World
from harness.checks.measured import CommandOutput
from harness.probing.measurements import Measurements
from harness.regressions import compare


class Printing(SuiteProber):
    """Release 1.0 gives each of `goods` in turn, and release 1.1 gives `bad`."""

    def __init__(self, goods, bad):
        super().__init__(SuiteWorld(World({"a": Package(2)}, ("a",)), (suites.Test("t"),), is_script=True))
        self.goods, self.bad = itertools.cycle(goods), bad

    def _trace(self, cell, fresh):
        output = next(self.goods) if cell.setup.environment == "good" else self.bad
        if not isinstance(output, CommandOutput):
            output = CommandOutput(output) if isinstance(output, str) else CommandOutput("", output)
        return replace(super()._trace(cell, fresh), output=output)


def lost(goods, bad, compared="everything"):
    measurements = Measurements(prober := Printing(goods, bad))
    matrix = upgrades.of_the_test(commands.matrix_of(prober.world, {}), compared)
    ends = commands.frozen(prober, matrix, dict(zip(("good", "bad"), prober.suite.ends, strict=True)))
    pairs = compare.compare(measurements, *measurements.measure(ends))
    return list(dict.fromkeys(x.failure.message for x in pairs))


@pytest.mark.parametrize(
    ("goods", "bad"),
    [
        (["[0.5   1.25]"], "[ 0.50001 1.25 ]"),
        (
            ["<Session at 0x7f12ab34cd56> in /tmp/tmpab12cd/x"],
            "<Session at 0x7f99ffee0011> in /tmp/tmpzzzzzz/x",
        ),
        (["using a 1.0"], "using a 1.1"),
        (["took 0.00002 s", "took 0.00003 s"], "took 9.5 s"),
        (["start\ncat\nend", "start\ndog\nend"], "start\nbird\nend"),
        (["run a8f3c2: 0.5", "run 9d01be: 0.5"], "run 77ab1f: 0.5"),
        (["nan -inf"], "nan -inf"),
        (["0.5 True"], "np.float32(0.5) np.True_"),
        (["done"], "a.py:3: UserWarning: 2 of them\n  f(x)\nWARNING: new in 2 ways\ndone"),
        (["2026-01-01 10:00:00,123 built 1.2.3 in 0.0s"], "2026-01-02 11:30:05,001 built 2.0.1 in 12ms"),
        (["elapsed: 0.011", "elapsed: 0.012"], "elapsed: 3.5"),
        (["accuracy 0.91", "accuracy 0.93", "accuracy 0.90"], "accuracy 0.86"),
        (["diff 2e-7", "diff 3e-7"], "diff 9e-6"),
        (["[1. 2.\n 3.]"], "[1. 2. 3.]"),
        ([CommandOutput("", logged="loading")], CommandOutput("", logged="3 new things\nreading")),
    ],
)
def test_noise_is_no_change(goods, bad):
    assert lost(goods, bad) == []


@pytest.mark.parametrize("compared", ["results", "everything"])
@pytest.mark.parametrize(
    ("goods", "bad"),
    [
        (["0.5"], "0.51"),
        (["100000"], "100001"),
        (["0.5"], "nan"),
        (["inf"], "1e30"),
        (["run a8f3c2: 0.5 in 3ms", "run 9d01be: 0.5 in 4ms"], "run 77ab1f: 0.9 in 3ms"),
        (["score: 0.5"], "Score = 0.9"),
        (["score: 0.5"], ""),
        (["float32"], "float64"),
        (["True"], "False"),
        (["cat"], "dog"),
        (["[3]"], "[3, 7, 9]"),
        (["cat\ndog"], "dog\ncat"),
        (["mean 0.5 min 0.1"], "mean 0.7 min 0.1"),
        (["time steps: 10"], "time steps: 11"),
        (["max abs diff 2e-7", "max abs diff 3e-7"], "max abs diff 65.9"),
        (["accuracy 0.91", "accuracy 0.93", "accuracy 0.90"], "accuracy 0.02"),
        (["accuracy 0.91", "accuracy 0.93"], "accuracy nan"),
        (
            ["time 0.1, accuracy 0.91 in 3 ms", "time 0.2, accuracy 0.93 in 4 ms"],
            "time 9.0, accuracy 0.1 in 3 ms",
        ),
        (["WARNING:root:accuracy 0.9"], "WARNING:root:accuracy 0.2"),
        (
            [CommandOutput("", logged="INFO:root:accuracy 0.9")],
            CommandOutput("", logged="INFO:root:accuracy 0.2"),
        ),
        ([""], CommandOutput("", failed_programs=["a.py ends with KeyError"])),
    ],
)
def test_a_steady_change_counts_in_every_job(goods, bad, compared):
    assert len(lost(goods, bad, compared)) == 1


def test_the_largest_difference_comes_first():
    assert "65.9" in lost(["cat\na 0.5\nb 2e-7"], "dog\na 0.6\nb 65.9")[0]


def test_a_files_bytes_count_only_in_a_bisection_and_its_text_always(tmp_path):
    for name, score in (("good", 0.9), ("bad", 0.2)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "plot.png").write_bytes(b"\x89" + name.encode())
        (tmp_path / name / "predictions.csv").write_text(f"label,score\ncat,{score}")
    sides = [tmp_path / "good"], tmp_path / "bad"
    assert [words.split()[0] for words in lost(*sides, "results")] == ["predictions.csv"]
    assert [words.split()[0] for words in lost(*sides)] == ["predictions.csv", "plot.png"]


def test_files_are_compared_by_what_they_hold(tmp_path):
    for name, value, operator in (("good", 1, "Relu"), ("close", 1.00001, "Relu"), ("bad", 2, "Tanh")):
        (folder := tmp_path / name).mkdir()
        numpy.savez(folder / "y.npz", same=[1, 2], y=numpy.float32([0, value]))
        nodes = [graphs.node(operator, ["x"], ["y"], name=name)]
        onnx.save(graphs.build(nodes, [graphs.value("x", [2])], [graphs.value("y", [2])]), folder / "m.onnx")
    assert lost([tmp_path / "good"], tmp_path / "close") == []
    arrays, model = lost([tmp_path / "good"], tmp_path / "bad")
    assert arrays == "y.npz changed: 1 of 2 values of y differ; the first, at [1], was 1.0 and is 2.0"
    assert (model.startswith("m.onnx changed: "), "Tanh" in model) == (True, True)
