"""The answer of `support`: a table of specifiers, and the reason for each edge."""

from collections.abc import Sequence

from harness.report import markdown
from harness.results.format import Results, Supported
from harness.words import listed

MARK = "<!-- Written by onnx-matrix support. -->"
ASSUMED = "Releases that were not tried are assumed to work, since those on both sides of them do"


def subject(record: Supported, results: Results) -> str:
    return (
        "all of them"
        if record.model == "*"
        else "your test"
        if results.test and record.model == "test"
        else record.model
    )


def verdict(records: Sequence[Supported]) -> str:
    """For each package, the last record holds for all the models."""
    last = {record.package: record for record in records}
    lacking = [record for record in last.values() if not record.specifier]
    if not lacking:
        return f"These releases work: {listed((x.package + x.specifier for x in last.values()), 4)}."
    together = " for all the models" if lacking[0].model == "*" else ""
    return f"No release of {listed((x.package for x in lacking), 4)} was seen to work{together}."


def rows(results: Results) -> list[list[str]]:
    """With a heading."""
    packages = list(dict.fromkeys(x.package for x in results.support))
    by_subject: dict[str, dict[str, str]] = {}
    for record in sorted(results.support, key=lambda x: x.model == "*"):
        by_subject.setdefault(subject(record, results), {})[record.package] = (
            record.specifier or "no release works"
        )
    return [
        ["", *packages],
        *([name, *(own.get(x, "") for x in packages)] for name, own in by_subject.items()),
    ]


def as_markdown(results: Results) -> str | None:
    if not results.support:
        return None
    heading, *body = rows(results)
    lines = [f"| {' | '.join(map(markdown.text, heading))} |", "|" + " --- |" * len(heading)]
    for name, *specifiers in body:
        cells = (f"`{x}`" if x.startswith(">") else x for x in specifiers)
        lines.append(f"| {markdown.text(name)} | {' | '.join(cells)} |")
    assumed: dict[str, dict[str, None]] = {}
    for record in results.support:
        assumed.setdefault(record.package, {}).update(dict.fromkeys(record.assumed))
    notes = [
        f"- {markdown.text(name)} {listed(releases, 200)}" for name, releases in assumed.items() if releases
    ]
    ending = [f"{ASSUMED}:", "", *notes] if notes else ["Every release that these admit was tested."]
    return "\n".join(
        [MARK, "", *lines, "", f"Measured on {results.started[:10]}. " + ending[0], *ending[1:], ""]
    )
