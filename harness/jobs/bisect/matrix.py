"""Bisect every finding of a matrix."""

from harness.assembly import interruption
from harness.assembly.matrix_run import MatrixRun
from harness.engine.engine import Engine
from harness.regressions.effort import Effort
from harness.regressions.recommend import recommend
from harness.report.conclusions import Concluded, conclude


def bisect_matrix(engine: Engine, job: MatrixRun, effort: Effort) -> Concluded:
    engine.check_files(job.cells)
    with interruption.keeping(lambda: job.cut_short(engine, "bisect")):
        advice = recommend(job.measurements, job.findings(effort), job.columns(), effort)
    return conclude(job.results(engine, "bisect"), advice)
