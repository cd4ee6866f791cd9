"""Judge a set of versions: every check that passed under --from has to be seen to pass under it.

Tests are paired by id. An id may have a version in it, so among one function's ids that have no partner,
only the number that pass must not fall. A test that fails at both ends is run again under --from, alone;
more than eight such tests are run in eight groups.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from harness.checks.check import OK, Check, Verdict
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.checks.signatures import Failure
from harness.plan.cells import Cell
from harness.probing.measurements import Measurements
from harness.regressions import compare, known
from harness.regressions.compare import Lost
from harness.regressions.effort import Effort
from harness.regressions.findings import Finding
from harness.regressions.investigate import Investigation
from harness.regressions.unsteady import MOST_EXECUTIONS
from harness.results.format import Gate, GateCheck, GateState
from harness.spec.matrix import Known
from harness.stages import registry
from harness.words import headline, listed, shortened

_TEST = registry.TEST.name
_MOST_BATCHES = 8
_MOST_WHILE_QUICK, _QUICK_SECONDS = 10, 10
"""A fault may show only at times, so a command that loses nothing is run this often, or for about this
long.
"""


def baselines(measurements: Measurements, old: Measured, new: Measured) -> list[Measured]:
    """`old`, and the further executions under --from that pass a test which failed at both ends."""
    if not old.steps(_TEST) or old.result.status != "NG":
        return [old]
    failing = [x for x in old.suite.failed if x and new.verdict(Check(_TEST, x, must_reach=True)) != OK]
    batches = filter(None, (failing[at::_MOST_BATCHES] for at in range(_MOST_BATCHES)))
    alone = measurements.measure([old.cell.with_only(tests) for tests in batches], aside=True)
    whole = [measurements.one(old.cell.test_again(1))] if "" in old.suite.failed else []
    gaining = (
        x
        for x in (*alone, *whole)
        if x.result.status == "OK" or x.suite.passed.keys() - old.suite.passed.keys()
    )
    return [old, *gaining]


@dataclass
class _Comparison:
    """The executions of one cell against one baseline."""

    baseline: Measured
    cell: Cell
    verdicts: dict[Check, Verdict] = field(default_factory=dict)
    """A check that has passed once is OK here."""
    states: dict[Check, tuple[GateState, str]] = field(default_factory=dict)
    """The checks that are settled although they did not pass."""
    excused: set[tuple[str, str]] = field(default_factory=set)
    why_untested: str = ""
    seconds: float = 0
    """Those that its executions took together."""

    def settle(self, pair: Pair, state: GateState) -> None:
        """The stages after one that fails have its failure too."""
        stages = [x for x, verdict in self.verdicts.items() if verdict == pair.failure and not x.is_of_tests]
        self.states |= dict.fromkeys(
            stages if state == "lost" and stages else [pair.check], (state, pair.failure.message)
        )
        self.excused.add((pair.failure.case, pair.failure.signature))
        if state == "flaky":  # The repeats that passed ran no stage after the one that fails.
            self.states |= dict.fromkeys(stages, (state, pair.failure.message))

    @property
    def unseen(self) -> list[Check]:
        return [x for x, verdict in self.verdicts.items() if verdict != OK and x not in self.states]


@dataclass
class Judgement:
    comparisons: list[_Comparison]
    findings: list[Finding] = field(default_factory=list)

    @property
    def is_broken(self) -> bool:
        return any(finding.lost and not finding.is_excused for finding in self.findings)

    @property
    def is_ok(self) -> bool:
        return not self.is_broken and not any(x.unseen for x in self.comparisons)

    def record(self) -> Gate:
        checks = {
            (x.model, x.name): x for comparison in reversed(self.comparisons) for x in _not_passed(comparison)
        }
        passed = {(x.baseline.model, check.name) for x in self.comparisons for check in x.verdicts}
        for old in (x.baseline for x in self.comparisons if not x.baseline.cell.origin):
            for stage in (x for x in old.result.stages if x.status != "OK"):
                name = Check(stage.stage, stage.case).name
                if (old.model, name) not in passed:
                    checks[old.model, name] = GateCheck(
                        model=old.model, name=name, state="old failure", message=stage.message
                    )
        return Gate(passed=len(passed - checks.keys()), checks=list(checks.values()))


def _not_passed(comparison: _Comparison) -> Iterator[GateCheck]:
    unseen: tuple[GateState, str] = "not measured", comparison.why_untested
    for check, (state, message) in {**dict.fromkeys(comparison.unseen, unseen), **comparison.states}.items():
        yield GateCheck(model=comparison.baseline.model, name=check.name, state=state, message=message)


def judge(
    investigation: Investigation,
    olds: Sequence[Sequence[Measured]],
    cells: Sequence[Cell],
    entries: Sequence[Known],
    effort: Effort,
    executions: int,
) -> Judgement:
    """`olds` has each cell's baselines. A command that loses nothing runs at least `executions` times."""
    measurements = investigation.measurements
    judgement = Judgement(
        [
            _Comparison(old, cell.with_only(old.result.only))
            for cell, own in zip(cells, olds, strict=True)
            for old in own
        ]
    )
    waiting = judgement.comparisons
    for number in range(MOST_EXECUTIONS):
        nows = measurements.measure([x.cell.test_again(number) for x in waiting])
        lost = {
            check: comparison
            for comparison, now in zip(waiting, nows, strict=True)
            for check in _lost(measurements, comparison, now, entries)
        }
        if lost and not effort.budget.has_started:
            names = listed(dict.fromkeys(_name(x, len(cells) > 1) for x in lost), 5)
            measurements.prober.announce(f"Broken, not yet confirmed: {names}")
            effort.budget.start()
        findings = investigation.investigate(list(lost), effort)
        judgement.findings += findings
        for finding in findings:
            for check in _settled_by(finding):
                lost[check].settle(check.pair, "flaky" if finding.is_excused else "lost")
        waiting = [x for x in waiting if x.cell.model.test and _needs_another(x, number + 1, executions)]
        if judgement.is_broken or not waiting:
            break
    return judgement


def _name(lost: Lost, with_model: bool) -> str:
    name = (
        lost.pair.check.name if lost.pair.check.is_of_tests else shortened(headline(lost.failure.message), 80)
    )
    return f"{lost.pair.bad.model}: {name}" if with_model else name


def _needs_another(comparison: _Comparison, done: int, least: int) -> bool:
    unseen = [comparison.verdicts[x] for x in comparison.unseen if x.stage == _TEST]
    has_checks = any(x.stage == _TEST for x in comparison.verdicts)
    is_quick = done < _MOST_WHILE_QUICK and comparison.seconds * (done + 1) / done <= _QUICK_SECONDS
    return (has_checks and (done < least or is_quick)) or any(unseen) or (bool(unseen) and done < 2)


def _settled_by(finding: Finding) -> Iterable[Lost]:
    """What a flaky crash kept from running has still to be seen, so an excuse holds for one check a model."""
    return (
        {x.pair.bad.model: x for x in reversed(finding.lost)}.values() if finding.is_excused else finding.lost
    )


def _lost(
    measurements: Measurements, comparison: _Comparison, now: Measured, entries: Sequence[Known]
) -> Iterator[Lost]:
    """Note an execution's verdicts, and give the lost checks that are neither known nor excused."""
    baseline = comparison.baseline
    comparison.seconds += now.output.seconds
    # A repeat, and a part of the suite, have only the stages that the command needs.
    is_whole = not (now.cell.repeat or baseline.cell.repeat or baseline.result.only)
    for check, verdict in compare.verdicts(measurements, baseline, now).items():
        if (is_whole or check.stage == _TEST) and comparison.verdicts.get(check) != OK:
            comparison.verdicts[check] = verdict
            if isinstance(verdict, Failure) and known.accepts(entries, now, check, verdict):
                comparison.states[check] = "known", verdict.message
    reasons = (stage.message for stage in now.result.stages if stage.status != "OK")
    comparison.why_untested = next(reasons, now.result.message) or "it differs, and is too long to compare"
    for lost in compare.compare(measurements, baseline, now, entries):
        measurements.note_lost(lost.pair)
        is_new = (lost.failure.case, lost.failure.signature) not in comparison.excused
        if is_new and not lost.is_known and (is_whole or lost.failure.is_of_command):
            yield lost
