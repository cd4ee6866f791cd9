"""The report: one page that opens offline, drawn from the results alone."""

import base64
import contextlib
import hashlib
import json
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from harness import files, words
from harness.engine import log_excerpt
from harness.report import (
    answers,
    diff_view,
    drawings,
    error_plot,
    grid_view,
    history_view,
    legend,
    markdown,
    news,
    overview,
    pivot,
    plots,
    search_view,
    support,
    terminal,
    timings,
    upstream,
    ways_out,
)
from harness.report.beside import Beside
from harness.results.format import CHANGED_OUTPUT, Results
from harness.stages.benchmark import METRICS

SECTIONS = {
    "support": "Supported releases",
    "findings": "Findings",
    "issue": "Upstream issue",
    "upgrade": "Upgrade",
    "hosts": "Machines",
    "grid": "Cells",
    "timings": "Speed and size",
    "bisection": "Bisection",
    "explanation": "Explanation",
    "tried": "Cells tried",
    "history": "History",
}
"""By template in `templates/sections/`, its name in the page's menu. One that renders empty is left out."""

_MANY_MODELS = 20
_TEMPLATES = Path(__file__).parent / "templates"
_SCRIPTS = ("elements.js", "comparison.js", "cell.js", "filters.js", "pinned.js", "page.js")


def as_html(results: Results, beside: Beside) -> str:
    environment, context = _environment(), _context(results, beside)
    bodies = {x: environment.get_template(f"sections/{x}.html").render(context).strip() for x in SECTIONS}
    script = "\n".join((_TEMPLATES / "scripts" / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    return environment.get_template("report.html").render(
        context,
        sections=[(name, SECTIONS[name], Markup(body)) for name, body in bodies.items() if body],
        style=Markup((_TEMPLATES / "report.css").read_text(encoding="utf-8")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # Inside a script element only "<" can end the data early.
        data=Markup(_data(results, beside).replace("<", "\\u003c")),
    )


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with contextlib.suppress(OSError):  # A full temporary folder must not cost the report.
            super().dump_bytecode(bucket)


def _compiled_templates() -> jinja2.BytecodeCache | None:
    """Compiling the templates takes longer than drawing most pages. The code depends on this file too."""
    with contextlib.suppress(OSError, RuntimeError):
        return _CompiledTemplates(pattern=f"onnx-matrix-{files.file_digest(Path(__file__))[:12]}-%s")
    return None


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        bytecode_cache=_compiled_templates(),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: terminal.harmless(value) if type(value) is str else value,
    )
    environment.filters |= {
        "counted": words.counted,
        "listed": words.listed,
        "shortened": words.shortened,
        "headline": words.headline,
        "night": words.night_in_words,
    }
    environment.globals |= {"drawings": drawings, "legend": legend, "news": news, "headings": pivot.headings}
    environment.globals |= {
        "plots": plots,
        "error_plot": error_plot,
        "timings": timings,
        "upstream": upstream,
        "search_view": search_view,
        "ways_out": ways_out,
        "support": support,
        "diff_view": diff_view,
    }
    return environment


def _context(results: Results, beside: Beside) -> dict[str, Any]:
    grid = pivot.pivot(results.cells)
    if len(grid.rows) > _MANY_MODELS:
        grid = replace(
            grid, rows=dict(sorted(grid.rows.items(), key=lambda row: pivot.kind_of(row[1].values())))
        )
    small, folded = grid_view.fold(grid) if results.matrix else (grid, {})
    return {
        "results": results,
        "beside": beside,
        "by_id": results.by_id(),
        "subjects": {cell.model: legend.subject(cell) for cell in results.cells},
        "only_a_test": bool(results.cells) and all(map(legend.is_only_a_test, results.cells)),
        "searches": search_view.of(results),
        "blamed": search_view.blamed(results),
        "headline": overview.headline(results),
        "counts": Counter(cell.status for cell in results.cells),
        "found": answers.of(results),
        "moves": overview.upgrade_moves(results),
        "checks": overview.gate_checks(results),
        "chains": overview.chains(results.cells),
        "grid": grid,
        "table": grid_view.as_table(grid),
        "folded": folded,
        "folded_table": grid_view.as_table(small),
        "choices": {x: list(dict.fromkeys(y[at] for y in grid.columns)) for at, x in enumerate(grid.axes)},
        "crossings": pivot.crossings(results.cells),
        "environment_pins": pivot.environment_pins(results.cells),
        "history": history_view.of(results, grid.axes),
        "issue": markdown.upstream_block(results),
        "remarks": terminal.remarks(results),
    }


def _data(results: Results, beside: Beside) -> str:
    """What the scripts draw a cell's panel from: a part of the results, and what is derived from them."""
    lists = {"__all__": {"stages": {"__all__": {"passed", "left_out"}}}}
    has_lists = bool(results.test)  # Leaving them out takes time, and only a test has them.
    stored = results.model_dump_json(
        include={"job", "cells", "probes", "environments", "step_details"},
        exclude={"cells": lists, "probes": lists} if has_lists else None,
    )
    derived = {
        "escape": words.ESCAPE.pattern,
        "trouble": log_excerpt.TROUBLE.pattern,
        "onlyTests": {cell.model: "your test" for cell in results.cells if legend.is_only_a_test(cell)},
        "changedOutput": CHANGED_OUTPUT,
        "statuses": legend.STATUSES,
        "metrics": {name: (x.title, x.unit) for name, x in METRICS.items()},
        "logs": beside.logs,
        "findings": [
            x.model_dump(include={"summary", "package", "packages", "pairs", "cells"})
            for x in results.findings
        ],
        "workarounds": {x.cell: x.words for x in results.workarounds},
        "gone": {
            key: {"night": words.night_in_words(x), "page": beside.nights.get(x), "status": status}
            for key, (x, status) in history_view.gone(results).items()
        },
    }
    return f"[{stored},{json.dumps(derived)}]"
