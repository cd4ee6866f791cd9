"""Describe a model file and give hints, or show what differs between two."""

import argparse
from pathlib import Path

from harness.errors import InputError

_MOST = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="an .onnx file")
    parser.add_argument("other", nargs="?", metavar="OTHER", help="a later one, to compare with it")


def execute(arguments: argparse.Namespace) -> int:
    from harness.graph import difference, hints, reading, summary
    from harness.report import terminal

    if not Path(arguments.model).exists() and not Path(arguments.model).suffix:
        raise InputError(
            f"{arguments.model}: no such file",
            "inspect reads .onnx files; a recipe has none until it is exported",
        )
    model = reading.read_model(Path(arguments.model))
    facts = summary.facts(model)
    if arguments.other:
        other = reading.read_model(Path(arguments.other))
        theirs = summary.facts(other)
        for loaded, name in ((model, arguments.model), (other, arguments.other)):
            reading.fingerprint_external_data(loaded, Path(name))
        found = difference.difference(model, other)
        lines = [f"From {arguments.model} to {arguments.other}:"]
        lines += [
            f"  {x}: {facts[x]} -> {theirs[x]}"
            for x in ("producer", "IR version", "opsets", "nodes")
            if facts[x] != theirs[x]
        ]
        lines += [f"  {change}" for change in found.changes] or ["  The graphs are the same, but for names."]
        lines += [f"  ... and {found.elsewhere} more changes."] if found.elsewhere else []
        before = {hint.words for hint in hints.find_hints(model)}
        noticed = [hint for hint in hints.find_hints(other) if hint.words not in before]
    else:
        lines = [arguments.model, *(f"  {name + ':':<20}{value}" for name, value in facts.items())]
        noticed = hints.find_hints(model)
    lines += (
        ["", "Hints, from reading the graph; none is a verdict:"]
        if noticed
        else []
        if arguments.other
        else ["", "No hints."]
    )
    for kind in hints.KINDS:
        words = [hint.words for hint in noticed if hint.kind == kind]
        lines += [f"  hint: {x}" for x in words[:_MOST]]
        lines += [f"  ... and {len(words) - _MOST} more of this kind."] if len(words) > _MOST else []
    print(terminal.harmless("\n".join(lines)))
    return 0
