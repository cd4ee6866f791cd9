"""The verdicts on the tests of one execution of a test runner, by their ids."""

import re
from collections.abc import Iterator, Mapping, Sequence

from harness.checks.check import ENDING, OK, Check, Verdict
from harness.checks.signatures import Failure, signature
from harness.results.format import LEFT_OUT, NO_TESTS, StageResult

_NOT_COLLECTED = "the test was not collected"


def function_of(test: str) -> str:
    """The id without its parameters."""
    file, separator, name = test.partition("::")
    return file + separator + name.partition("[")[0]


def holders(test: str) -> Iterator[str]:
    """The id, then its function, its classes, its file and its folders."""
    function = function_of(test)
    yield from dict.fromkeys((test, function))
    yield from (function[: x.start()] for x in reversed(list(re.finditer("::|/", function))))


class Suite:
    def __init__(
        self, stages: Sequence[StageResult], failed: Mapping[str, Failure], only: Sequence[str]
    ) -> None:
        """`stages` are the test stage's results. `failed` has the failure of the whole command under ""."""
        self.failed, self._stages, self._only = failed, stages, set(only)
        self._report = next((x for x in stages if x.passed is not None), None)
        self.passed = dict.fromkeys(self._report.passed or () if self._report else ())
        self._left_out = self._report.left_out if self._report else {}
        self._by_function: dict[str, list[str]] = {}
        for test in (*self.passed, *failed, *self._left_out):
            self._by_function.setdefault(function_of(test), []).append(test)

    def __contains__(self, test: str) -> bool:
        return test in self.passed or test in self.failed or test in self._left_out

    @property
    def was_reported(self) -> bool:
        """Whether pytest told how each test ended."""
        return self._report is not None

    def ids_of(self, function: str) -> list[str]:
        return self._by_function.get(function, [])

    def verdict(self, check: Check) -> Verdict:
        if self._only and check.case != ENDING and self._only.isdisjoint(holders(check.case)):
            return None
        if check.renamed:
            ids = [x for x in self.ids_of(check.case) if x not in check.renamed.steady_ids]
            has_passed = sum(x in self.passed for x in ids) >= len(check.renamed.passed)
        else:
            ids = [] if check.must_reach else self.ids_of(check.case)
            has_passed = check.must_reach and check.case in self.passed
        if has_passed:
            return OK
        places = [*ids, *holders(check.case)]
        if failure := next((self.failed[x] for x in places if x in self.failed), None):
            return failure
        if check.must_reach and (place := next((x for x in places if x in self._left_out), None)):
            return _left_out(check, place, self._left_out[place])
        if "" in self.failed:
            return self.failed[""]
        if not self._stages or any(x.status == "N/A" and x.kind != NO_TESTS for x in self._stages):
            return None
        return _left_out(check, check.case, _NOT_COLLECTED) if check.must_reach else OK


def _left_out(check: Check, case: str, reason: str) -> Failure:
    return Failure(check.stage, LEFT_OUT, signature(check.stage, LEFT_OUT, reason), reason, case)
