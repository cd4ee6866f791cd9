"""A cell with its outcome, and how that outcome reads with regard to one failure."""

import functools
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Final, Literal

from harness.checks.signatures import Failure, signature
from harness.plan.cells import Cell
from harness.plan.versions import MODEL, PYTHON, Change, Environments, Versions
from harness.results.format import CellResult, StageResult
from harness.spec.matrix import Model
from harness.spec.setup import Setup
from harness.stages import registry
from harness.stages.base import Product, Role

OK: Final = "OK"
Verdict = Literal["OK"] | Failure | None
"""None stands for a cell that could not be tested."""


@dataclass(frozen=True)
class Check:
    """The stages that lead to `end`, for all sets of inputs or for one.

    A cell is judged in a check, so that a failure which is always there, as at check, hides no other.
    """

    end: str
    case: str = ""
    must_reach: bool = False
    """Whether a cell without the stage `end` counts as untested."""
    imports: bool = False
    """Whether a tool that does not import counts as a failure. Otherwise its cell is untested."""

    @property
    def is_one_test(self) -> bool:
        return bool(self.case) and registry.role_of(self.end) is Role.TEST

    def is_failed_by(self, stage: StageResult) -> bool:
        return stage.status == "NG" or (self.imports and stage.cannot_import)


@dataclass(frozen=True, eq=False)
class Measured:
    cell: Cell
    result: CellResult
    environments: Environments = field(repr=False)
    seconds: float = 0
    passed: frozenset[str] | None = None
    """The ids of pytest's tests that passed. Stored results do not have them."""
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
    def failures(self) -> list[Failure]:
        """The cell's failures, each bug once, but once for each of pytest's tests that it fails."""
        found: list[Failure] = []
        for failure in (failure_of(self.result, x) for x in self.result.stages if x.status == "NG"):
            is_test = registry.role_of(failure.stage) is Role.TEST
            found += [failure] if is_test or not any(map(failure.same_as, found)) else []
        return found

    @functools.cached_property
    def faults(self) -> list[Failure]:
        """The failures and the tools that do not import. Either can be a regression."""
        return [*self.failures, *(failure_of(self.result, x) for x in self.result.stages if x.cannot_import)]

    def has(self, failure: Failure) -> bool:
        return any(map(failure.same_as, self.faults))

    def verdict(self, check: Check) -> Verdict:
        if check not in self._verdicts:
            self._verdicts[check] = self._verdict(check)
        return self._verdicts[check]

    def _verdict(self, check: Check) -> Verdict:
        names = registry.leading_to(check.end, [x.stage for x in self.result.stages])
        seen = [x for x in self._of_case(check) if x.stage in names]
        if failed := next(filter(check.is_failed_by, seen), None):
            return failure_of(self.result, failed)
        if check.is_one_test:
            return OK if self._has_passed(check) else None
        untested = not seen or (check.must_reach and check.end not in names)
        return None if untested or any(x.status == "N/A" for x in seen) else OK

    def _of_case(self, check: Check) -> list[StageResult]:
        stages = self.result.stages
        if check.is_one_test or (check.case and any(x.case == check.case for x in stages)):
            return [x for x in stages if _covers(x.case, check.case)]
        return stages

    def _has_passed(self, check: Check) -> bool:
        """A test that was skipped, or never reached, has not passed."""
        if self.passed is None:
            return any((x.stage, x.status) == (check.end, "OK") for x in self.result.stages)
        return check.case in self.passed

    def fails_like(self, failure: Failure, check: Check) -> bool:
        verdict = self.verdict(check)
        return isinstance(verdict, Failure) and verdict.same_as(failure)

    def check_of(self, failure: Failure, has_ok_cell: Callable[[Check], bool]) -> Check:
        """The widest check that this failure decides. One in which some cell is OK is preferred."""
        if failure.is_timed:
            return Check(failure.stage, failure.case, must_reach=True)
        whole = self._last_stage_after(failure.stage)
        checks = [Check(whole), Check(whole, failure.case), Check(failure.stage, failure.case, True)]
        checks = [replace(check, imports=failure.at_import) for check in checks]
        deciding = [check for check in checks if self.fails_like(failure, check)] or checks[-1:]
        return next(filter(has_ok_cell, deciding), deciding[0])

    def _last_stage_after(self, stage: str) -> str:
        """The stage that gives the verdict on what `stage` makes."""
        verdicts = [x for x in self.result.environments if registry.role_of(x).makes is Product.VERDICT]
        if stage in verdicts:
            return stage
        return verdicts[0] if verdicts and not self.result.runtime else registry.COMPARE.name

    def steps(self, stage: str) -> tuple[str | None, ...]:
        """The keys of the executions that gave the stage its outcome."""
        return tuple(x.step for x in self.result.stages if x.stage == stage)


def _covers(case: str, asked: str) -> bool:
    """A failure of the whole stage is every case's, and one in collecting a file is each of its tests'."""
    return case in ("", asked) or asked.startswith((f"{case}::", f"{case}/"))


def failure_of(cell: CellResult, stage: StageResult) -> Failure:
    # The first release stored a signature only for a cell's first failure.
    first = cell.signature if (stage.stage, stage.message) == (cell.stage, cell.message) else None
    found = stage.signature or first or signature(stage.stage, stage.kind, stage.message)
    return Failure(stage.stage, found, stage.message, stage.case, stage.cannot_import)


@dataclass(frozen=True)
class Pair:
    """Two cells of one model: in the check, one is OK and the other fails."""

    good: Measured
    bad: Measured
    check: Check
    watched: frozenset[str] = frozenset()
    """Packages whose presence is in question, so that they are no part of a release that brings them."""

    @property
    def failure(self) -> Failure:
        failure = self.bad.verdict(self.check)
        assert isinstance(failure, Failure)
        return failure

    @functools.cached_property
    def alike(self) -> Collection[str]:
        """The stages that handed on the same bytes in both cells, and so cannot be what tells them apart."""
        ours, theirs = (
            {(x.stage, x.made) for x in side.result.stages if x.made} for side in (self.good, self.bad)
        )
        return {stage for stage, _ in ours & theirs}

    @functools.cached_property
    def suspect_stages(self) -> tuple[str, ...]:
        """The stages that lead to the failure, without those that are alike."""
        names = [*self.bad.result.environments, *self.good.result.environments]
        names += [x.stage for x in self.bad.result.stages]
        ordered = sorted(dict.fromkeys(names), key=lambda name: registry.role_of(name).order)
        return tuple(x for x in registry.leading_to(self.failure.stage, ordered) if x not in self.alike)

    @functools.cached_property
    def changes(self) -> list[Change]:
        """The differences between the two cells that can have a part in the failure."""
        suspect = set(map(registry.environment_of, self.suspect_stages))
        found = []
        for change in self.good.versions.diff(self.bad.versions, self.watched):
            if change.name == MODEL:
                found += [] if registry.EXPORT.name in self.alike else [change]
            elif suspect.intersection(change.stages):
                # A cell has one Python, so that cannot change in some stages only.
                stages = tuple(x for x in change.stages if x not in self.alike or change.name == PYTHON)
                found.append(replace(change, stages=stages))
        return found
