"""Write a job's results, in every format, into its output folder."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from harness import files
from harness.errors import InputError
from harness.report import beside, constraints, html, junit, markdown, owned, support, tables
from harness.results.format import Results
from harness.results.nights import LOCK, NIGHTS, UNFINISHED, WATCH


def as_json(results: Results) -> str:
    return results.model_dump_json(indent=1 if len(results.cells) < 1000 else None) + "\n"


FORMATS: dict[str, Callable[[Results], str | None]] = {
    "results.json": as_json,
    "summary.md": markdown.as_markdown,
    "junit.xml": junit.as_junit,
    "results.csv": tables.as_csv,
    "constraints.txt": constraints.as_constraints,
    "support.md": support.as_markdown,
    "upstream.md": markdown.as_upstream_issue,
}
# A file of the user's own with one of the other names is left as it is, and the report does without ours.
_REPLACED = ("results.json", "summary.md", "junit.xml", "results.csv", beside.PAGE)


def check_writable(out: Path) -> None:
    """Refuse a folder in which a job would replace something of the user's. Call it before the work."""
    existing = next(path for path in (out.absolute(), *out.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"--out {out}: {existing} is not a folder that can be written to")
    bug_folders = (x for x in out.glob("bug-report*") if re.fullmatch(beside.BUG_FOLDER, x.name))
    lock = out / NIGHTS / LOCK
    foreign = [
        *_foreign(out, _REPLACED),
        *_foreign(out / NIGHTS / UNFINISHED, (*_REPLACED, WATCH)),
        *(x for name in (beside.LOGS, beside.MODELS, beside.PATCHES, NIGHTS) if (x := out / name).is_file()),
        *([lock] if lock.exists() and lock.stat().st_size else []),
        *(path for folder in bug_folders for path in owned.in_the_way(out, folder.name)),
    ]
    owned.refuse(out, foreign)


def write(results: Results, out: Path, log_of: Callable[[str], Path] | None = None) -> None:
    owned.refuse(out, _foreign(out, _REPLACED))  # One may have come while the job ran.
    if log_of:  # The earlier results say which logs are ours.
        beside.copy_logs(results, out, log_of)
    for name, render in FORMATS.items():
        if name not in _REPLACED and _foreign(out, [name]):
            continue
        if (content := render(results)) is None:
            (out / name).unlink(missing_ok=True)
        else:
            files.write_atomically(out / name, content)
    # The page comes last, because it links to the files that are there.
    files.write_atomically(out / beside.PAGE, html.as_html(results, beside.look(results, out)))


def remove(out: Path) -> None:
    """Remove a night's report. The folder stays if it has anything else."""
    reports = [out / name for name in (*FORMATS, beside.PAGE, WATCH) if owned.is_ours(out / name)]
    owned.remove(out, [*beside.earlier_logs(out), *reports])


def _foreign(out: Path, names: Iterable[str]) -> list[Path]:
    return [out / name for name in names if os.path.lexists(out / name) and not owned.is_ours(out / name)]
