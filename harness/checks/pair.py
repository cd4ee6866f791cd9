"""Two cells that disagree on a check, and what differs between them."""

import functools
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from harness.checks.check import OK, Check
from harness.checks.measured import Measured
from harness.checks.signatures import Failure
from harness.plan.cells import Cell, Repeat
from harness.plan.versions import MODEL, PYTHON, Change
from harness.stages import registry


@dataclass(frozen=True)
class Pair:
    """Two cells of one model: one passes the check and the other does not."""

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

    @property
    def check_up_to_failure(self) -> Check:
        """The check without the stages after the one that fails, which a repeat leaves out."""
        if self.check.is_of_tests:
            return self.check if self.check.stage == self.failure.stage else Check(self.failure.stage)
        return replace(self.check, stage=self.failure.stage, must_reach=False)

    @property
    def tests(self) -> tuple[str, ...]:
        """The id of the test that fails, or of its file if all of that does. Empty for any other failure."""
        return (self.failure.case,) if self.check.is_of_tests and self.failure.case else ()

    @property
    def differing_stages(self) -> tuple[str, ...]:
        """The stages whose executions can be what tells the two cells apart."""
        return tuple(x for x in self.suspect_stages if self.good.steps(x) != self.bad.steps(x))

    def repeat(self, cell: Cell, number: int) -> Cell:
        """A further execution of the stages that differ. Those of a repeat are numbered on from it."""
        number += cell.repeat.number if cell.repeat else 0
        return cell.repeated(Repeat(number, self.differing_stages, self.failure.stage)) if number else cell

    def is_lost_across(self, goods: Iterable[Measured], bads: Iterable[Measured]) -> bool:
        """Whether the check passes in all the good executions, and has this failure in all the bad."""
        passes = all(cell.verdict(self.check) == OK for cell in goods)
        return passes and all(cell.fails_like(self.failure, self.check) for cell in bads)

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
