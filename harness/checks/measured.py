"""A cell with its outcome, which gives a verdict on any check."""

import functools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.checks.check import ENDING, OK, Check, Verdict
from harness.checks.signatures import Failure
from harness.checks.suite import Suite
from harness.plan.cells import Cell
from harness.plan.versions import Environments, Versions
from harness.results.format import CellResult, Comparison, StageResult
from harness.spec.matrix import Model
from harness.spec.setup import Setup
from harness.stages import registry
from harness.stages.base import Product
from harness.stages.benchmark import METRICS

_TEST = registry.TEST.name


@dataclass(frozen=True)
class CommandOutput:
    """What a job knows of an execution of the user's command, beyond what the results store."""

    printed: str | None = None
    """Its standard output, without that of a test runner. None if it did not get to its end."""
    written: Path | None = None
    """A folder with the files that it wrote."""
    logged: str = ""
    """The same as `printed` for standard error."""
    failed_programs: Sequence[str] = ()
    """In words, the programs and the notebook's shell lines that failed although the command went on."""
    of_test_runner: Collection[str] = ()
    """The files in `written` that were written while a test runner ran."""
    model_outputs: Mapping[str, Path | None] = field(default_factory=dict)
    """By model in `written`, its outputs for made-up inputs. None if it does not run."""
    imported: Collection[str] = ()
    """The installed top-level modules that it imported."""
    tracebacks: Mapping[str, str] = field(default_factory=dict)
    """By failed test, the installed files of its frames."""
    seconds: float = 0
    durations: Mapping[str, float] = field(default_factory=dict)
    """By id, the seconds that each test took."""


@dataclass(frozen=True, eq=False)
class Measured:
    cell: Cell
    result: CellResult
    environments: Environments = field(repr=False)
    seconds: float = 0
    output: CommandOutput = field(default_factory=CommandOutput, repr=False)
    _verdicts: dict[Check, Verdict] = field(default_factory=dict, repr=False, init=False)

    @classmethod
    def stored(cls, result: CellResult, environments: Environments) -> "Measured":
        """From stored results. Its cell only names the model, and cannot be measured again."""
        cell = Cell(
            Model(result.model, ""), Setup("", environment=result.id), (), origin=result.origin or result.id
        )
        return cls(cell, result, environments)

    @property
    def id(self) -> str:
        return self.result.id

    @property
    def model(self) -> str:
        return self.result.model

    @functools.cached_property
    def versions(self) -> Versions:
        return Versions.of(self.result, self.environments)

    @functools.cached_property
    def suite(self) -> Suite:
        stages = [x for x in self.result.stages if x.stage == _TEST]
        failed = {x.case: failure_of(x) for x in stages if x.status == "NG" or x.cannot_import}
        return Suite(stages, failed, self.result.only)

    @functools.cached_property
    def failures(self) -> list[Failure]:
        """The cell's failures, each bug once, but once for each of pytest's tests that it fails."""
        found: list[Failure] = []
        for failure in (failure_of(x) for x in self.result.stages if x.status == "NG"):
            if failure.is_of_command or not any(map(failure.same_as, found)):
                found.append(failure)
        return found

    @functools.cached_property
    def faults(self) -> list[Failure]:
        """The failures and the tools that do not import. Either can be a regression."""
        return [*self.failures, *(failure_of(x) for x in self.result.stages if x.cannot_import)]

    def has(self, failure: Failure) -> bool:
        return any(map(failure.same_as, self.faults))

    def verdict(self, check: Check) -> Verdict:
        if check not in self._verdicts:
            self._verdicts[check] = (
                check.decide(self) if isinstance(check, RelativeCheck) else self._verdict_of_stages(check)
            )
        return self._verdicts[check]

    def _verdict_of_stages(self, check: Check) -> Verdict:
        names, seen = ((), self._before_the_tests) if check.is_of_tests else self._leading_to(check.stage)
        if check.case and not check.is_of_tests and any(x.case == check.case for x in self.result.stages):
            seen = [x for x in seen if x.case in ("", check.case)]
        for stage in seen:
            if stage.status == "NG" or (check.imports and stage.cannot_import):
                return failure_of(stage)
        if check.is_of_tests:
            return self.suite.verdict(check)
        untested = not seen or (check.must_reach and check.stage not in names)
        return None if untested or any(x.status == "N/A" for x in seen) else OK

    def _leading_to(self, stage: str) -> tuple[tuple[str, ...], list[StageResult]]:
        names = registry.leading_to(stage, list(self._by_stage))
        return names, [x for name in names for x in self._by_stage[name]]

    @functools.cached_property
    def _by_stage(self) -> dict[str, list[StageResult]]:
        found: dict[str, list[StageResult]] = {}
        for stage in self.result.stages:
            found.setdefault(stage.stage, []).append(stage)
        return found

    @functools.cached_property
    def _before_the_tests(self) -> list[StageResult]:
        return [x for x in self._leading_to(_TEST)[1] if x.stage != _TEST]

    def fails_like(self, failure: Failure, check: Check) -> bool:
        verdict = self.verdict(check)
        return isinstance(verdict, Failure) and verdict.same_as(failure)

    def checks_failed_by(self, failure: Failure) -> list[Check]:
        """The checks that have this failure as their verdict, with the best one for a search first.

        For a test that is its own check, which no other test can disturb. For a stage it is the check with
        the most stages, so that a release which only fails later is not taken for a good one.
        """
        checks = [replace(x, imports=failure.at_import) for x in self._checks_near(failure)]
        return [check for check in checks if self.fails_like(failure, check)] or checks[-1:]

    def _checks_near(self, failure: Failure) -> Iterator[Check]:
        if failure.stage == _TEST:
            if failure.case:
                yield Check(_TEST, failure.case, must_reach=True)
            yield from (Check(_TEST), Check(_TEST, ENDING))
            return
        verdicts = [x for x in self.result.environments if registry.role_of(x).makes is Product.VERDICT]
        last = verdicts[0] if verdicts and not self.result.runtime else registry.COMPARE.name
        last = failure.stage if failure.stage in verdicts else last
        yield from (Check(last), Check(last, failure.case), Check(failure.stage, failure.case, True))

    def with_failures(self, failures: Iterable[Failure]) -> "Measured":
        """The cell as it is shown, which is NG also for what is a failure only by comparison with another."""
        own = next((x for x in self.result.stages if x.stage == _TEST), None)
        new = [x for x in dict.fromkeys(failures) if x.is_relative and x not in self.failures]
        if not own or not new:
            return self
        result = self.result.model_copy()
        result.stages = [*result.stages, *(_as_stage(failure, own) for failure in new)]
        if result.status != "NG":
            result.status, result.stage = "NG", _TEST
            result.message, result.signature = new[0].message, new[0].signature
        return replace(self, result=result)

    def comparison(self, check: Check) -> Comparison | None:
        """For the check of a metric: how the cell compares with its baseline."""
        return next((x for x in self.result.comparisons if METRICS[x.metric].title == check.case), None)

    def steps(self, stage: str) -> tuple[str | None, ...]:
        """The keys of the executions that gave the stage its outcome."""
        return tuple(dict.fromkeys(x.step for x in self._by_stage.get(stage, ())))


@dataclass(frozen=True)
class RelativeCheck(Check):
    """A check that no stage's outcome decides, such as that a line of the output stays as it was."""

    def decide(self, cell: Measured) -> Verdict:
        raise NotImplementedError


def failure_of(stage: StageResult) -> Failure:
    return Failure(
        stage.stage,
        stage.kind,
        stage.signature or "",
        stage.message,
        stage.case,
        stage.cannot_import,
        stage.line,
    )


def _as_stage(failure: Failure, executed: StageResult) -> StageResult:
    return StageResult(
        stage=executed.stage,
        status="NG",
        message=failure.message,
        step=executed.step,
        environment=executed.environment,
        as_of=executed.as_of,
        case=failure.case,
        kind=failure.kind,
        signature=failure.signature,
        variables=executed.variables,
    )
