"""Run a matrix: an OK/NG table, and the release that broke it."""

import argparse
import json
import re
from typing import TYPE_CHECKING

from harness.cli import flags

if TYPE_CHECKING:
    from harness.jobs.run.dry_run import Forecast

_MOST_LINES = 30


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not I/N with I from 1 to N")
    return int(found[1]), int(found[2])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "matrix",
        nargs="?",
        metavar="MATRIX",
        help="a file, a shipped matrix, or a model; default: matrix.yaml if it exists, else rcnn",
    )
    parser.add_argument("--dry-run", action="store_true", help="show the cells, the steps and what is cached")
    parser.add_argument("--model", action="append", default=[], metavar="NAME", help="only this model")
    parser.add_argument("--cell", action="append", default=[], metavar="ID", help="only this cell")
    parser.add_argument(
        "--with",
        dest="with_",
        action="append",
        metavar="PIN",
        help="for --cell: what `latest` once stood for",
    )
    parser.add_argument("--as-of", metavar="DATE", help="for --cell: resolve packages as on this day")
    parser.add_argument("--shard", type=_shard, metavar="I/N", help="only part I of N")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run the steps on this Dask cluster")
    flags.add_running(parser)


def execute(arguments: argparse.Namespace) -> int:
    from harness.cli import common
    from harness.jobs import requests
    from harness.jobs.run import job

    request, printer = common.request(requests.RunRequest, arguments), common.Printer(arguments)
    if arguments.dry_run:
        _show(job.forecast(request), arguments.json, arguments.verbose)
        return 0
    results = printer.of_job(lambda: job.run(request, printer.table))
    job.require_a_tested_cell(results)
    return results.exit_code or 0


def _show(forecast: "Forecast", as_json: bool, verbose: bool) -> None:
    from harness.report import pivot, terminal

    cached = sum(is_cached for _, is_cached in forecast.steps.values())
    waiting = len(forecast.steps) - cached
    if as_json:
        cells = [
            {"id": x.id, "model": x.model, "versions": x.versions, "plan": forecast.state(x)}
            for x in forecast.cells
        ]
        steps = {"executed": 0, "cached": cached, "planned": waiting}
        print(
            json.dumps(
                {"format": 1, "dry_run": True, "cells": cells, "steps": steps, "notes": forecast.notes},
                indent=1,
            )
        )
        return
    lines = ["Cells:"]
    for cell in forecast.cells:
        versions = ", ".join(f"{name} {label}" for name, label in pivot.headings(cell).items())
        lines += [f"  {cell.id}  {cell.model}: {versions}", f"{'':14}{forecast.state(cell)}"]
    lines += [
        "",
        "Steps:",
        *(f"  {'cached' if known else 'to run'}  {title}" for title, known in forecast.steps.values()),
    ]
    if len(lines) > _MOST_LINES and not verbose:
        lines = [*forecast.summary(), "", "--verbose lists every cell, with its id, and every step."]
    lines += ["", *(f"Note: {note}" for note in forecast.notes)]
    lines.append(
        f"{len(forecast.cells)} cells; {cached} steps cached, and at most {waiting} to run: steps "
        "that write the same bytes share what follows."
    )
    print(terminal.harmless("\n".join(lines)))
