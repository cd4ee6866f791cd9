"""The command `inspect`."""

from pathlib import Path

from harness.cli import flags
from harness.errors import InputError
from harness.graph import difference, hints, reading, summary
from harness.report import terminal

_MOST = 12


def execute(request: flags.InspectFlags) -> None:
    if not Path(request.file).exists() and not Path(request.file).suffix:
        hint = "inspect reads .onnx files; a recipe has none until it is exported"
        raise InputError(f"{request.file}: no such file", hint)
    print(
        terminal.harmless(
            "\n".join(_two(request.file, request.other) if request.other else _one(request.file))
        )
    )


def _one(name: str) -> list[str]:
    model = reading.read_model(Path(name))
    facts = (f"  {title + ':':<20}{value}" for title, value in summary.facts(model).items())
    return [name, *facts, *(_hints(hints.find_hints(model)) or ["", "No hints."])]


def _two(*names: str) -> list[str]:
    model, other = (reading.read_model(Path(name)) for name in names)
    ours, theirs = summary.facts(model), summary.facts(other)
    for loaded, name in zip((model, other), names, strict=True):
        reading.fingerprint_external_data(loaded, Path(name))
    found = difference.difference(model, other)
    compared = ("producer", "IR version", "opsets", "nodes")
    lines = [f"From {names[0]} to {names[1]}:"]
    lines += [f"  {x}: {ours[x]} -> {theirs[x]}" for x in compared if ours[x] != theirs[x]]
    lines += [f"  {change}" for change in found.changes] or ["  The graphs are the same, but for names."]
    lines += [f"  ... and {found.elsewhere} more changes."] if found.elsewhere else []
    before = {hint.words for hint in hints.find_hints(model)}
    return lines + _hints([hint for hint in hints.find_hints(other) if hint.words not in before])


def _hints(noticed: list[hints.GraphHint]) -> list[str]:
    lines = ["", "Hints, from reading the graph; none is a verdict:"] if noticed else []
    for kind in hints.KINDS:
        words = [hint.words for hint in noticed if hint.kind == kind]
        lines += [f"  hint: {x}" for x in words[:_MOST]]
        lines += [f"  ... and {len(words) - _MOST} more of this kind."] if len(words) > _MOST else []
    return lines
