"""Grids whose latency a function gives. Only the samples are planted; the real code decides on them."""

import random
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

from tables import Table

from harness.checks.measured import Measured
from harness.engine import cell_results
from harness.engine.execution import Order
from harness.engine.pipeline.timing import sampling
from harness.engine.step import Step
from harness.engine.store import Outcome
from harness.stages import registry


class TimedTable(Table):
    def __init__(self, shape, latency, noise=0.01, seed=0, memory=lambda *_: 100):
        """`latency` takes a release's number for each package. None means that the model does not load."""
        super().__init__(shape, lambda *releases: "OK" if latency(*releases) else "N/A")
        self.latency, self.memory, self.noise, self.chance = latency, memory, noise, random.Random(seed)
        self.verdicts, self.releases_in, self.contests = {}, {}, 0
        self.steps = SimpleNamespace(
            known=lambda step: self.verdicts.get(step.key),
            record=lambda step, outcome: self.verdicts.setdefault(step.key, outcome),
            order=lambda step: Order(step.key, step, None, None),
            scheduler=self,
        )

    def matrix(self, **axes):
        return replace(super().matrix(**axes), stages=registry.chain([registry.BENCHMARK]))

    def run_alone(self, work, orders, title):
        self.contests += 1
        with mock.patch("harness.engine.pipeline.timing.interleaving.execute", self.sample):
            return work()

    def sample(self, order):
        releases = [self.releases_in[order.step.environment.id][name] for name in self.names]
        latency = self.latency(*releases) * self.chance.lognormvariate(0, self.noise)
        metrics = {"latency_ms": latency, "peak_memory_mb": self.memory(*releases)}
        return Outcome("OK", details={"metrics": metrics})

    def measure(self, cells, fresh=False, done=lambda _: None):
        everyone = [*cells, *(x for cell in cells for x in cell.baselines)]
        traces = {cell.key: self.until_benchmark(cell) for cell in everyone}
        finished = {x.cell.key: x for x in sampling.finish(self.steps, cells, traces)}
        found = [Measured(x, cell_results.result_of(finished[x.key]), self.environments) for x in cells]
        for measured in found:
            done(measured)
        return found

    def until_benchmark(self, cell):
        trace = self._trace(cell, False)
        if trace.stage_runs[-1].stage is registry.BENCHMARK:
            environment = trace.stage_runs.pop().provided.environment
            self.releases_in[environment.id] = self._provided(cell)[1]
            trace.timed = Step("onnxruntime", "run", environment, {}, {}, "run m")
        return trace

    def results(self):
        """Of `run`."""
        return self.run().results
