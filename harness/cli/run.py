"""The command `run`."""

import json

from harness.cli import flags
from harness.cli.printing import Printer
from harness.jobs.run import job
from harness.jobs.run.dry_run import Forecast
from harness.report import pivot, terminal

_MOST_LINES = 30


def execute(request: flags.RunFlags) -> int | None:
    if request.dry_run:
        _show(job.forecast(request), request.json_, request.verbose)
        return 0
    printer = Printer(request)
    results = printer.of_job(lambda: job.run(request, printer.table))
    job.require_a_tested_cell(results)
    return results.exit_code


def _show(forecast: Forecast, as_json: bool, verbose: bool) -> None:
    cached = sum(is_cached for _, is_cached in forecast.steps.values())
    waiting = len(forecast.steps) - cached
    if as_json:
        cells = [
            {"id": x.id, "model": x.model, "versions": x.versions, "plan": forecast.state(x)}
            for x in forecast.cells
        ]
        steps = {"executed": 0, "cached": cached, "planned": waiting}
        plan = {"format": 1, "dry_run": True, "cells": cells, "steps": steps, "notes": forecast.notes}
        print(json.dumps(plan, indent=1))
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
