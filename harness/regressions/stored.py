"""Write a `Finding` in the form that `results.json` has, and read it from that."""

from collections.abc import Iterable, Iterator

from harness.checks.signatures import Failure
from harness.plan.versions import Change, by_package
from harness.regressions.findings import (
    Ambiguous,
    Cause,
    Evidence,
    Finding,
    Flaky,
    NeverWorked,
    OtherPackages,
    Suspected,
    Together,
    Unconfirmed,
    Worsening,
)
from harness.results.format import Bisection, Cure, Kind, StoredFinding, Window
from harness.search.lines import Boundary

_UNSTORED_RATES = (0.0, 1.0)


def as_record(finding: Finding) -> StoredFinding:
    """The finding without its words, which the report adds."""
    failure, evidence, others = finding.failure, finding.evidence, finding.others
    record = StoredFinding(
        kind=_kind(finding.cause),
        models=list(finding.models),
        cells=list(finding.cells),
        tests=list(finding.tests),
        differences=list(finding.differences),
        signature=failure.signature,
        stage=failure.stage,
        error_kind=failure.kind,
        message=failure.message,
        line=failure.line,
        at_import=failure.at_import,
        pairs=[(pair.good.id, pair.bad.id) for pair in evidence.pairs],
        counts=dict(evidence.counts),
        unsteady=bool(evidence.rates),
        at_fault=list(evidence.at_fault),
        searched_on=evidence.searched_on,
        bisected_on=evidence.night,
        cleared=list(others.cleared),
        unused=list(others.unused),
        only_with=dict(others.only_with),
        side=others.side,
        brings=dict(others.brought),
        measured_with=dict(others.measured_with),
        no_cures=dict(others.no_cures),
        ways_out=list(finding.ways_out),
        cures=[
            Cure(versions=way.versions, cell=way.cell) for way in finding.ways_out if way.reason == "cure"
        ],
        source=finding.source,
    )
    if ratio := evidence.ratio:
        record.metric, record.ratio, record.interval, record.against = (
            ratio.metric,
            ratio.value,
            ratio.interval,
            ratio.against,
        )
    _write_cause(record, finding.cause)
    return record


def _kind(cause: Cause) -> Kind:
    if isinstance(cause, Boundary):
        return "fixed" if cause.is_fix else "introduced"
    kinds: dict[type, Kind] = {
        Together: "together",
        Suspected: "suspected",
        Flaky: "flaky",
        NeverWorked: "never_worked",
    }
    return kinds.get(type(cause), "ambiguous")


def _write_cause(record: StoredFinding, cause: Cause) -> None:
    match cause:
        case (Boundary() as boundary) | Suspected((boundary,)):
            record.package, record.subject, record.dates = (
                boundary.package,
                boundary.subject,
                dict(boundary.dates),
            )
            if boundary.is_fix:
                record.first_good, record.last_bad = boundary.ends
            else:
                record.last_good, record.first_bad = boundary.ends
            record.untested, record.masked = list(boundary.untested), list(boundary.masked)
            record.moved, record.measured_bad = by_package(boundary.moved), list(boundary.window)
            if boundary.window:
                record.window = Window(first_bad=boundary.window[0], last_bad=boundary.window[-1])
        case Together(boundaries) | Suspected(boundaries) | Unconfirmed(boundaries):
            record.packages = {boundary.package: boundary.bad for boundary in boundaries}
            record.unconfirmed = isinstance(cause, Unconfirmed)
            record.untested = [f"{x.package} {label}" for x in boundaries for label in x.untested]
        case Ambiguous(suspects, unstated):
            record.packages = {name: bad for name, (_, bad) in by_package(suspects).items()}
            record.moved = {name: ends for name, ends in by_package(suspects).items() if name in unstated}
        case Flaky(is_excused):
            record.excused = is_excused
        case NeverWorked(simplifier, last_ok_on):
            record.package, record.last_ok_on = simplifier, last_ok_on


def from_record(record: StoredFinding) -> Finding:
    """The finding without its cells' outcomes, and without the release that was the newest then."""
    case = next(iter(record.tests), "")
    ratio = (
        Worsening(record.metric, record.ratio or 0, record.interval, record.against)
        if record.metric
        else None
    )
    return Finding(
        Failure(
            record.stage or "",
            record.error_kind,
            record.signature or "",
            record.message,
            case,
            record.at_import,
            record.line,
        ),
        _read_cause(record),
        tuple(record.models),
        tuple(record.cells),
        tuple(record.tests),
        tuple(record.differences),
        evidence=Evidence(
            counts=record.counts,
            rates=_UNSTORED_RATES if record.unsteady else None,
            ratio=ratio,
            at_fault=tuple(record.at_fault),
            searched_on=record.searched_on,
            night=record.bisected_on,
        ),
        others=OtherPackages(
            tuple(record.cleared),
            tuple(record.unused),
            record.only_with,
            record.side,
            record.brings,
            record.measured_with,
            record.no_cures,
        ),
        ways_out=tuple(record.ways_out),
        source=record.source,
    )


def _read_cause(record: StoredFinding) -> Cause:
    if record.kind == "flaky":
        return Flaky(record.excused)
    if record.kind == "never_worked":
        return NeverWorked(record.package, record.last_ok_on)
    if record.package:
        boundary = Boundary(
            record.package,
            record.last_good or record.first_good or "",
            record.first_bad or record.last_bad or "",
            is_fix=bool(record.last_bad),
            untested=tuple(record.untested),
            masked=tuple(record.masked),
            window=tuple(record.measured_bad),
            dates=record.dates,
            subject=record.subject,
            moved=tuple(Change(name, *ends) for name, ends in record.moved.items()),
        )
        return Suspected((boundary,)) if record.kind == "suspected" else boundary
    if record.kind == "ambiguous" and not record.unconfirmed:
        suspects = (Change(name, *record.moved.get(name, ("", bad))) for name, bad in record.packages.items())
        return Ambiguous(tuple(suspects), frozenset(record.moved))
    untested = [text.partition(" ") for text in record.untested]
    boundaries = tuple(
        Boundary(name, "", bad, untested=tuple(label for package, _, label in untested if package == name))
        for name, bad in record.packages.items()
    )
    if record.kind == "together":
        return Together(boundaries)
    return Unconfirmed(boundaries) if record.unconfirmed else Suspected(boundaries)


def pictures(findings: Iterable[Finding]) -> list[Bisection]:
    """What the searches behind the findings have tried. Those that tried the same count once."""
    found: dict[str, Bisection] = {}
    for picture in (picture for finding in findings for picture in _pictures(finding)):
        found.setdefault(picture.model_dump_json(exclude={"signature"}), picture)
    return list(found.values())


def _pictures(finding: Finding) -> Iterator[Bisection]:
    for log in finding.evidence.searches:
        for number, line in enumerate(log.lines or [None]):
            yield Bisection(
                model=log.lost.pair.bad.model,
                package=line.package if line else None,
                signature=finding.failure.signature,
                releases=line.picture() if line else [],
                suspects=[] if number else log.suspects,
            )
