"""Before a boundary is named: was it the package alone, and does it repeat?"""

import functools
from collections import Counter

from harness import process
from harness.analysis import holding, lines
from harness.analysis.holding import Judgement, Wanted
from harness.analysis.lines import Boundary
from harness.jobs import assembly, holds
from harness.jobs.bench import Bench, Measured
from harness.results.format import CellResult, Finding

_RUNS_WHEN_FLAKY = 5


class Confirmer:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._repeats: dict[str, list[CellResult]] = {}

    def finding(self, boundary: Boundary, package: str, releases: lines.Releases, stated: bool) -> Finding:
        """`stated`: the user asked about this very package, so what it drags along counts as its own."""
        judgement = self._judge(boundary, package)
        finding = lines.as_finding(boundary, package, releases)
        if judgement.blame == "undecided" and stated:
            finding = finding.model_copy(update={"moved": judgement.moved})
        elif judgement.blame != "package":
            known = {name: assembly.releases_of(self._bench.engine, name) for name in judgement.moved}
            finding = holding.not_alone(judgement, package, boundary, known | {package: releases})
        return self.repeated(
            finding,
            {f"{package} {x}": self._bench.measured[cell.id] for x, cell in (boundary.good, boundary.bad)},
        )

    def _judge(self, boundary: Boundary, package: str) -> Judgement:
        bench, probes = self._bench, dict[Wanted, CellResult]()
        while True:
            judgement = holding.judge(
                boundary.good[1], boundary.bad[1], package, probes, bench.engine.environments
            )
            if not judgement.wanted:
                return judgement
            base, other = (bench.measured[key] for key in judgement.wanted)
            probes[judgement.wanted] = bench.measure(
                holds.held_like(base.cell, other.result, bench.engine.environments)
            ).result

    def repeated(self, finding: Finding, sides: dict[str, Measured]) -> Finding:
        """Run both sides past the cache. If either ends otherwise than before, the finding is `flaky`."""
        self._bench.engine.say(f"running {' and '.join(sides)} again, past the cache")
        # A step that both sides share cannot be what tells them apart.
        shared = set.intersection(
            *({x.step for x in side.result.stages if x.step} for side in sides.values())
        )
        runs = self._run(list(sides.values()), shared, 2)
        steady = all(
            len({(x.status, x.signature) for x in results if x.status != "N/A"}) == 1 for results in runs
        )
        if not steady:
            runs = self._run(list(sides.values()), shared, _RUNS_WHEN_FLAKY)
        counts = {
            label: dict(Counter(x.status for x in results))
            for label, results in zip(sides, runs, strict=True)
        }
        if steady:  # A repeat that the machine cut short confirms nothing.
            return finding.model_copy(
                update={"counts": {} if any("N/A" in x for x in counts.values()) else counts}
            )
        good, bad = (side.result for side in sides.values())
        return lines.about(bad, "flaky", good, counts=counts)

    def _run(self, sides: list[Measured], shared: set[str], times: int) -> list[list[CellResult]]:
        def run(side: Measured) -> list[CellResult]:
            results = self._repeats.setdefault(side.cell.id, [side.result])
            while len(results) < times:
                results.append(self._bench.engine.remeasure(side.cell, shared))
            return results

        return process.in_parallel((functools.partial(run, side) for side in sides), len(sides))
