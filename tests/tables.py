"""Grids whose outcomes a function gives, measured through the fake prober."""

from benchmarks.planted import commands
from benchmarks.planted.prober import FakeProber
from benchmarks.planted.world import Package, World
from harness.engine.store import Outcome

AXES = ("a", "b", "c")


class Table(FakeProber):
    def __init__(self, shape, outcome, models=("m",)):
        """`outcome` takes a release's number for each package, and gives OK, N/A, or a failure's word."""
        self.names, self.outcome = AXES[: len(shape)], outcome
        packages = {name: Package(size) for name, size in zip(self.names, shape, strict=True)}
        super().__init__(World(packages, self.names, models=models))
        self.axes = {name: range(package.releases) for name, package in packages.items()}
        self.executing = None
        """The key of the step that `outcome` is being asked about."""

    def execute(self, key, model, stage, installed):
        self.executing = key
        ended = self.outcome(*map(installed.get, self.names)) if stage == "load" else "OK"
        if ended in ("OK", "N/A"):
            return Outcome(ended, variables=self.variables)
        return Outcome("NG", f"Error: {ended}", "Error", variables=self.variables)

    def matrix(self, **axes):
        return commands.matrix_of(self.world, self.axes | axes)

    def run(self, **axes):
        return commands.run(self, self.matrix(**axes))

    @property
    def loads(self):
        return sum(" load " in key for key in self.executions)
