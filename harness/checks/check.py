"""A check is one thing that can pass, and a verdict is how it ended in one cell."""

from dataclasses import dataclass
from typing import Final, Literal

from harness.checks.signatures import Failure
from harness.stages import registry
from harness.stages.base import Role

OK: Final = "OK"
Verdict = Literal["OK"] | Failure | None
"""None stands for a check that was not measured. A check that the subject left out has a `Failure` too."""

ENDING = "the command's ending"
"""The case of the check that a test runner gets to its end, whichever of its tests fail."""


@dataclass(frozen=True)
class Renamed:
    """The parameters of one test function whose ids differ from cell to cell, as with a version in them."""

    steady_ids: frozenset[str]
    """The function's other ids, each of which is a check of its own."""
    passed: tuple[str, ...]
    """Those of the renamed ids that passed before. At least as many have to pass now."""


@dataclass(frozen=True)
class Check:
    """It passes if its stage does, and all the stages that lead to it."""

    stage: str
    case: str = ""
    """One set of inputs, one of pytest's tests, or one metric. Empty for all of them."""
    must_reach: bool = False
    """Whether the stage or the test has to run. Otherwise it is enough that nothing fails on the way."""
    imports: bool = False
    """Whether a tool that does not import fails the check. Otherwise the check is then not measured."""
    renamed: Renamed | None = None

    @property
    def is_of_tests(self) -> bool:
        """Whether a test runner's report decides it."""
        return bool(self.case) and registry.role_of(self.stage) is Role.TEST

    @property
    def name(self) -> str:
        return self.case if self.is_of_tests else f"{self.stage} ({self.case})" if self.case else self.stage
