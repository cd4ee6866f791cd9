"""What is particular to a failure at the stage benchmark: it holds only against a baseline.

A search sets all its probes against its good end. A release is blamed only after it has been set against
the last good one directly, since many small steps can also add up to a large one.
"""

import math
from dataclasses import replace

from harness.checks.check import OK, Check
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.checks.signatures import Failure
from harness.plan.cells import Repeat
from harness.probing.measurements import Measurements
from harness.results.format import UNDECIDED
from harness.stages import registry
from harness.stages.benchmark import METRICS


def is_undecided(cell: Measured, check: Check) -> bool:
    return any((x.case, x.kind) == (check.case, UNDECIDED) for x in cell.result.stages)


def seems_worse(pair: Pair) -> bool:
    """Whether the two cells' ratios to their own baselines are far enough apart to be worth a timing."""
    ours, theirs = pair.bad.comparison(pair.check), pair.good.comparison(pair.check)
    if not ours or ours.status != "NG":
        return False
    return not theirs or ours.ratio >= theirs.ratio * math.sqrt(ours.limit)


def directly(measurements: Measurements, pair: Pair) -> Pair:
    """The same two cells, with the good one as the only baseline of the bad one, which may then be OK."""
    good, bad = pair.good.cell, pair.bad.cell
    if pair.good.verdict(pair.check) != OK:  # It is worse than a baseline of its own.
        good = good.against(good)
    if bad.slot or [x.key for x in bad.baselines] != [good.key]:
        bad = bad.against(good)
    ends = measurements.measure([good, bad], aside=True)
    return replace(pair, good=ends[0], bad=ends[1])


def worsening(measurements: Measurements, pair: Pair) -> Pair | None:
    """`directly`, if the two have other versions and the bad one is worse."""
    if not seems_worse(pair) or not pair.good.versions.diff(pair.bad.versions):
        return None
    direct = directly(measurements, pair)
    return direct if holds(direct) else None


def holds(pair: Pair) -> bool:
    verdict = pair.bad.verdict(pair.check)
    return (
        pair.good.verdict(pair.check) == OK
        and isinstance(verdict, Failure)
        and verdict.stage == pair.check.stage
    )


def with_own_baseline(measurements: Measurements, pair: Pair) -> Pair:
    """The bad cell, and the baseline that it was measured to be worse than."""
    found = pair.bad.comparison(pair.check)
    own = (x for x in pair.bad.cell.baselines if found and x.id == found.baseline)
    return replace(pair, good=measurements.one(next(own, pair.good.cell), aside=True))


def again(measurements: Measurements, direct: Pair, executions: int) -> list[Measured]:
    """The further measurements that the pair's bad side needs before it is believed.

    A sampled metric needs a second contest. The others follow from the model, so the stages that make it
    are executed that often on both sides.
    """
    found, name = direct.bad.comparison(direct.check), direct.check.stage
    good, bad = direct.good.cell, direct.bad.cell
    if not found or found.status != "NG":
        return []
    if METRICS[found.metric].sampled:
        same = (x for x in measurements if x.versions == direct.bad.versions and not x.cell.repeat)
        contests = {x.steps(name)[0] for x in same if x.fails_like(direct.failure, direct.check)}
        return [] if len(contests) > 1 else [measurements.one(bad.repeated(Repeat(1, (name,), name)))]
    stages = tuple(x for x in direct.suspect_stages if registry.role_of(x).makes_model)
    repeats = [Repeat(number, stages, name) for number in range(1, executions) if stages]
    return measurements.measure([bad.repeated(x).against(good.repeated(x)) for x in repeats])
