"""Run a matrix: an OK/NG table, and the release that broke it."""

import argparse
import json
import os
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
    parser.add_argument("--shard", type=_shard, metavar="I/N", help="only part I of N")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run the steps on this Dask cluster")
    flags.add_running(parser)


def execute(arguments: argparse.Namespace) -> int:
    from harness.cli import common
    from harness.errors import MachineError
    from harness.jobs.run import advice, dry_run, matrix_run
    from harness.search.prober import Measurements
    from harness.spec import options, reader

    name = arguments.matrix or ("matrix.yaml" if os.path.exists("matrix.yaml") else "rcnn")
    read = reader.matrix_of_files if reader.names_models(name) else reader.read_matrix
    matrix = common.with_runtimes(read(name, options.from_arguments(arguments.option)), arguments)
    # A repeated cell or a shard must not replace the whole matrix's report.
    part = f"-shard{arguments.shard[0]}" if arguments.shard else "-cell" if arguments.cell else ""
    out = common.out_folder(arguments, matrix.name + part)
    with common.running(arguments) as (engine, progress):
        selection = matrix_run.Selection(arguments.model, arguments.cell, arguments.shard)
        plan, repeated = matrix_run.plan_matrix(engine, matrix), common.option_flags(arguments)
        job = matrix_run.MatrixRun(Measurements(engine), plan, selection, repeated, progress.done)
        if arguments.dry_run:
            _show(dry_run.forecast(engine, job.cells), job.plan.notes, arguments.json, arguments.verbose)
            return 0
        progress.expect([cell.model.name for cell in job.cells])
        with common.delivering_on_interrupt(arguments, out, engine, progress):
            results = advice.advise(engine, job, matrix_run.run(engine, job))
    code = common.grid_exit_code(common.deliver(results, arguments, out, engine))
    if code == 3:
        raise MachineError(f"not one cell could be tested: {results.cells[0].message}")
    return code


def _show(forecast: "Forecast", notes: tuple[str, ...], as_json: bool, verbose: bool) -> None:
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
                {"format": 1, "dry_run": True, "cells": cells, "steps": steps, "notes": notes}, indent=1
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
    lines += ["", *(f"Note: {note}" for note in notes)]
    lines.append(
        f"{len(forecast.cells)} cells; {cached} steps cached, and at most {waiting} to run: steps "
        "that write the same bytes share what follows."
    )
    print(terminal.harmless("\n".join(lines)))
