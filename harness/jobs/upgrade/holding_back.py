"""Find every culprit of an upgrade, by keeping each one back and judging the rest again."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.checks.measured import Measured
from harness.plan.cells import Cell
from harness.regressions import compare, gate
from harness.regressions.effort import Effort
from harness.regressions.findings import Finding
from harness.regressions.investigate import Investigation
from harness.regressions.recommend import Labels, TwoStates, ways_back, with_labels
from harness.results.format import Gate
from harness.spec.matrix import Known

# Even a slow command runs twice: a fault that shows in four executions of five passes two in 4% of upgrades.
_EXECUTIONS_OF_THE_UPGRADE = 2


@dataclass(frozen=True)
class UpgradeResult:
    exit_code: int
    gate: Gate
    findings: list[Finding]
    states: TwoStates


def measure(
    investigation: Investigation, ends: Sequence[tuple[Cell, Cell]], known: Sequence[Known], effort: Effort
) -> UpgradeResult:
    """`ends` has each model's cell before and after the upgrade. Call it inside `Investigation.conclude`."""
    measurements = investigation.measurements
    olds, news = (measurements.measure(cells) for cells in zip(*ends, strict=True))
    baselines = [gate.baselines(measurements, old, new) for old, new in zip(olds, news, strict=True)]
    cells = [new.cell for new in news]
    first = last = gate.judge(investigation, baselines, cells, known, effort, _EXECUTIONS_OF_THE_UPGRADE)
    findings, tried = list(first.findings), [Labels()]
    while last.is_broken and (kept_back := tried[-1] | ways_back(last.findings)) not in tried:
        if not effort.budget.allows("further culprits"):
            break
        tried.append(kept_back)
        measurements.prober.say("testing the upgrade with the culprits kept back")
        cells = with_labels(measurements, news, kept_back)
        last = gate.judge(investigation, baselines, cells, known, effort, executions=1)
        findings += last.findings

    def accepts(others: Sequence[Measured]) -> bool:
        """A test that passes only at times under --from is beyond what one execution can show."""
        is_judged, is_steady = (
            list(others) == measurements.measure(cells),
            all(len(own) == 1 for own in baselines),
        )
        return last.is_ok and (is_judged or (is_steady and compare.keeps_all(measurements, olds, others)))

    code = 1 if first.is_broken else 0 if first.is_ok else 3
    return UpgradeResult(code, first.record(), findings, TwoStates(olds, news, tried[-1], accepts))
