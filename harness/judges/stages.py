"""Judge a cell by how its stages ended: by exceptions, crashes, wrong tensors and worse metrics."""

from collections.abc import Iterator

from harness.checks.check import Check
from harness.checks.measured import Measured
from harness.checks.signatures import Failure
from harness.judges.base import Judge
from harness.probing.measurements import Measurements
from harness.stages import registry


class Stages(Judge):
    def owns(self, failure: Failure) -> bool:
        return not failure.is_of_command

    def checks(self, measurements: Measurements, before: Measured, after: Measured) -> Iterator[Check]:
        # A metric is a case only of the cell that has a baseline, so both cells' stages are looked at.
        for stage in (*before.result.stages, *after.result.stages):
            if stage.stage != registry.TEST.name and not registry.is_optional(stage.stage):
                yield Check(stage.stage, stage.case, imports=True)
        # A cell may do without an optional stage. It may not fail in one.
        for stage in (x for x in after.result.stages if registry.is_optional(x.stage)):
            yield Check(stage.stage, must_reach=True, imports=True)
