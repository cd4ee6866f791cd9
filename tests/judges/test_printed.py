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
    ],
)
def test_noise_is_no_change(goods, bad):
    assert lost(goods, bad) == []


@pytest.mark.parametrize(
    ("goods", "bad", "counts_in_a_gate"),
    [
        (["0.5"], "0.51", True),
        (["100000"], "100001", True),
        (["0.5"], "nan", True),
        (["inf"], "1e30", True),
        (["run a8f3c2: 0.5 in 3ms", "run 9d01be: 0.5 in 4ms"], "run 77ab1f: 0.9 in 3ms", True),
        (["score: 0.5"], "Score = 0.9", True),
        (["score: 0.5"], "", True),
        (["0.5"], "np.float32(0.5)", False),
        (["float32"], "float64", False),
        (["True"], "False", False),
        (["cat\ndog"], "dog\ncat", False),
        (["done"], "a warning\ndone", False),
    ],
)
def test_a_change_counts_and_in_a_gate_only_that_of_a_number(goods, bad, counts_in_a_gate):
    assert (len(lost(goods, bad)), bool(lost(goods, bad, "numbers"))) == (1, counts_in_a_gate)


def test_files_are_compared_by_what_they_hold(tmp_path):
    for name, value, operator in (("good", 1, "Relu"), ("close", 1.00001, "Relu"), ("bad", 2, "Tanh")):
        (folder := tmp_path / name).mkdir()
        numpy.savez(folder / "y.npz", same=[1, 2], y=numpy.float32([0, value]))
        nodes = [graphs.node(operator, ["x"], ["y"], name=name)]
        onnx.save(graphs.build(nodes, [graphs.value("x", [2])], [graphs.value("y", [2])]), folder / "m.onnx")
    assert lost([tmp_path / "good"], tmp_path / "close") == []
    model, arrays = lost([tmp_path / "good"], tmp_path / "bad")
    assert arrays == "y.npz changed: 1 of 2 values of y differ; the first, at [1], was 1.0 and is 2.0"
    assert (model.startswith("m.onnx changed: "), "Tanh" in model) == (True, True)
