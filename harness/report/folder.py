"""Write a job's results, in every format, into its output folder."""

import os
from collections.abc import Callable
from pathlib import Path

from harness import files
from harness.errors import InputError
from harness.report import beside, constraints, html, junit, markdown, tables
from harness.results.format import Results


def as_json(results: Results) -> str:
    return results.model_dump_json(indent=1 if len(results.cells) < 1000 else None) + "\n"


FORMATS: dict[str, Callable[[Results], str | None]] = {
    "results.json": as_json,
    "summary.md": markdown.as_markdown,
    "junit.xml": junit.as_junit,
    "results.csv": tables.as_csv,
    "constraints.txt": constraints.as_constraints,
}


def check_writable(out: Path) -> None:
    """Before the work, not after it."""
    existing = next(path for path in (out.absolute(), *out.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"--out {out}: {existing} is not a folder that can be written to")


def write(results: Results, out: Path, log_of: Callable[[str], Path] | None = None) -> None:
    for name, render in FORMATS.items():
        content = render(results)
        # The folder may be the user's own, with a constraints file that is not ours to replace.
        if name == "constraints.txt" and _is_foreign(out / name):
            continue
        if content is None:
            (out / name).unlink(missing_ok=True)
        else:
            files.write_atomically(out / name, content)
    if log_of:
        beside.copy_logs(results, out, log_of)
    # The page comes last, because it links to the files that are there.
    files.write_atomically(out / beside.PAGE, html.as_html(results, beside.look(results, out)))


def _is_foreign(path: Path) -> bool:
    return path.exists() and not constraints.is_ours(path)
