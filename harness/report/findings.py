"""A finding's summary, in plain words that say no more than was measured."""

from harness.plan.versions import ABSENT, MODEL, by_package
from harness.regressions.findings import (
    Ambiguous,
    Finding,
    Flaky,
    NeverWorked,
    Suspected,
    Together,
    Unconfirmed,
)
from harness.results.format import CHANGED_OUTPUT, LEFT_OUT
from harness.search.lines import Boundary
from harness.spec import user_test
from harness.stages import registry
from harness.stages.base import Role
from harness.stages.benchmark import METRICS
from harness.words import listed, night_in_words


def summary(finding: Finding) -> str:
    failure = _failure(finding)
    releases = listed(f"{boundary.package} {boundary.bad}" for boundary in finding.boundaries)
    match finding.cause:
        case Boundary() as boundary:
            return _boundary(boundary, finding, failure)
        case Together():
            return f"It takes {releases} together to cause {failure}."
        case Suspected(boundaries):
            named = releases if boundaries[1:] else f"{boundaries[0].package}, {_ends(boundaries[0])}"
            return f"Suspected of {failure}, but not yet confirmed: {named}. No release is blamed."
        case Unconfirmed():
            return (
                f"{failure.capitalize()} comes with {releases}, but the good and the bad versions were not "
                "run often enough under the same conditions to rule out chance. No release is blamed."
            )
        case Ambiguous() as cause:
            return _ambiguous(cause, failure)
        case Flaky():
            return _flaky(finding)
        case NeverWorked() as never:
            return _never_worked(never, finding, failure)


def is_about_values(stage: str | None) -> bool:
    return registry.role_of(stage or "") is Role.COMPARE


def _failure(finding: Finding) -> str:
    failure, ratio = finding.failure, finding.evidence.ratio
    if failure.kind == LEFT_OUT:
        return "the loss of a test that passed"
    if failure.kind == CHANGED_OUTPUT:
        return "a change in the output"
    if finding.evidence.rates:
        return f"an unsteady failure at {failure.stage}"
    if ratio:
        return f"a {ratio.value:.2f}-fold rise in the {METRICS[ratio.metric].title}"
    if failure.is_timing:
        return "a worse result at benchmark"
    if failure.at_import and failure.is_of_command:
        return "the loss of something that the command needs to begin"
    if failure.at_import:
        return f"a failing import at {failure.stage}"
    return "a change in the output" if is_about_values(failure.stage) else f"a failure at {failure.stage}"


def _ends(boundary: Boundary) -> str:
    good, bad = boundary.ends
    return f"last bad {bad}, first good {good}" if boundary.is_fix else f"last good {good}, first bad {bad}"


def _boundary(boundary: Boundary, finding: Finding, failure: str) -> str:
    package = boundary.package
    # Without this, a reader would take the releases just before the first bad one for usable.
    masked = (
        f" Between them, failing in another way: {listed(boundary.masked, 6)}." if boundary.masked else ""
    )
    if boundary.is_fix:
        return f"{package} fixed {failure}: {_ends(boundary)}.{masked}"
    if boundary.bad == ABSENT:
        return f"The lack of {package} causes {failure}: the good versions have {boundary.good}."
    if boundary.good == ABSENT:
        return f"Installing {package} {boundary.bad} causes {failure}: the good versions lack it."
    subject = "A change of the model file" if package == MODEL else package
    if finding.failure.kind == CHANGED_OUTPUT:
        return f"{subject} changed the output: {_ends(boundary)}.{masked}"
    return f"{subject} introduced {failure}: {_ends(boundary)}.{masked}"


def _ambiguous(cause: Ambiguous, failure: str) -> str:
    suspects = [f"{name} {bad}" for name, (_, bad) in by_package(cause.suspects).items()]
    if len(suspects) == 1:
        return f"{failure.capitalize()} comes with {suspects[0]}, but no one release was found to bring it."
    if not suspects:
        return f"The cause of {failure} is ambiguous: the environments have the same versions."
    return (
        f"The cause of {failure} is ambiguous: it may be any of {listed(suspects)}, "
        "since they were not tried apart."
    )


def _flaky(finding: Finding) -> str:
    subject = listed(finding.tests, 3) or f"The result at {finding.failure.stage}"
    words = f"{subject} is flaky: the same versions gave different results. No release is blamed."
    if finding.evidence.rates and not finding.is_excused:
        return f"{words} It counts as lost, since it was not shown to fail as often under the good versions."
    return words


def _never_worked(cause: NeverWorked, finding: Finding, failure: str) -> str:
    models = listed(finding.models, 3)
    have, are = ("have", "are") if len(finding.models) > 1 else ("has", "is")
    if cause.simplifier:
        return (
            f"{models} {have} {failure} under every {cause.simplifier} that was tried, "
            f"and {are} OK without it."
        )
    if cause.last_ok_on:
        return (
            f"{models} last worked on the night of {night_in_words(cause.last_ok_on)}, and "
            f"{have} {failure} under all the "
            "versions that were tried tonight. No release is blamed."
        )
    if finding.models == (user_test.NAME,) and finding.failure.is_of_command:
        subject = f"{listed(finding.tests, 3) or 'Your test'} {'fail' if finding.tests[1:] else 'fails'}"
        return f"{subject} under every version that was tried. No release is blamed."
    return f"{models} {have} {failure}, and no versions that were tried are OK. No release is blamed."
