"""Describe a model file and give hints, or show what differs between two."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import InputError

if TYPE_CHECKING:
    from harness.graph.hints import GraphHint

_MOST = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="an .onnx file")
    parser.add_argument("other", nargs="?", metavar="OTHER", help="a later one, to compare with it")


def execute(arguments: argparse.Namespace) -> int:
    from harness.report import terminal

    if not Path(arguments.model).exists() and not Path(arguments.model).suffix:
        raise InputError(
            f"{arguments.model}: no such file",
            "inspect reads .onnx files; a recipe has none until it is exported",
        )
    lines = _two(arguments.model, arguments.other) if arguments.other else _one(arguments.model)
    print(terminal.harmless("\n".join(lines)))
    return 0


def _one(name: str) -> list[str]:
    from harness.graph import hints, reading, summary

    model = reading.read_model(Path(name))
    facts = (f"  {title + ':':<20}{value}" for title, value in summary.facts(model).items())
    return [name, *facts, *(_hints(hints.find_hints(model)) or ["", "No hints."])]


def _two(*names: str) -> list[str]:
    from harness.graph import difference, hints, reading, summary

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


def _hints(noticed: "list[GraphHint]") -> list[str]:
    from harness.graph.hints import KINDS

    lines = ["", "Hints, from reading the graph; none is a verdict:"] if noticed else []
    for kind in KINDS:
        words = [hint.words for hint in noticed if hint.kind == kind]
        lines += [f"  hint: {x}" for x in words[:_MOST]]
        lines += [f"  ... and {len(words) - _MOST} more of this kind."] if len(words) > _MOST else []
    return lines
