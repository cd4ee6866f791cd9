"""The files beside the page. It links only to those that are there."""

import contextlib
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from harness import files
from harness.report import owned
from harness.results.format import Results
from harness.results.nights import NIGHTS, UNFINISHED
from harness.words import without_escapes

UPGRADED = "upgraded"
BUG_FOLDER = r"bug-report(-private)?(-\d+)?"
PAGE, LOGS, MODELS, PATCHES = "index.html", "logs", "models", "patches"
# Results may come from elsewhere, so a name in them must not lead out of the folder.
_PLAIN_NAME = re.compile(r"\w[\w.+-]*")


@dataclass(frozen=True)
class Beside:
    logs: list[str]
    """The keys of the steps whose whole log is there."""
    bug_folders: Mapping[str, list[str]]
    """By folder, its files."""
    constraints: bool
    patches: list[str]
    nights: Mapping[str, str]
    """By name, the address of each earlier night's page."""
    latest: str | None
    """On the page of a kept night: the address of the latest night's."""


def is_plain(name: str) -> bool:
    return bool(_PLAIN_NAME.fullmatch(name))


def look(results: Results, out: Path) -> Beside:
    logs = {path.stem for path in (out / LOGS).glob("*.log")}
    folders = (out / x.bug_folder for x in results.explanations if x.bug_folder and is_plain(x.bug_folder))
    tonight = [night.name for night in results.history[-1:]]
    is_kept = bool(tonight) and out.parent.name == NIGHTS and out.name in (*tonight, UNFINISHED)
    nights, way = (out.parent, "..") if is_kept else (out / NIGHTS, NIGHTS)
    earlier = [x.name for x in results.history[:-1] if is_plain(x.name)]
    return Beside(
        logs=[key for key in results.step_details if key in logs],
        bug_folders={x.name: sorted(path.name for path in x.glob("*") if path.is_file()) for x in folders},
        patches=[f"{PATCHES}/{path.name}" for path in (out / PATCHES).glob("*.patch")],
        constraints=owned.is_ours(out / "constraints.txt"),
        nights={x: f"{way}/{quote(x)}/{PAGE}" for x in earlier if (nights / x / PAGE).is_file()},
        latest=f"../../{PAGE}" if is_kept else None,
    )


def forget_night(kept: Path, name: str) -> None:
    """Have a kept night's links to a pruned one lead to the latest, which says what became of its cells."""
    if owned.is_ours(page := kept / PAGE) and (link := f"../{quote(name)}/{PAGE}") in (
        text := page.read_text("utf-8")
    ):
        files.write_atomically(page, text.replace(f'"{link}', f'"../../{PAGE}'))


def earlier_logs(out: Path) -> list[Path]:
    """The logs of the results that are in the folder now."""
    keys = owned.earlier_results(out).get("step_details", {})
    return [path for path in (out / LOGS).glob("*.log") if path.stem in keys]


def own_files(folder: Path, names: Collection[str]) -> list[Path]:
    """The files of a report that we wrote to the folder. `names` are those of its entries."""
    if "results.json" not in names or not owned.is_ours(folder / "results.json"):
        return []
    return [*owned.written_to(folder), *earlier_logs(folder)]


def copy_logs(results: Results, out: Path, log_of: Callable[[str], Path]) -> None:
    """Put each step's log into `logs/`, without colour codes, and remove those of an earlier job."""
    wanted = {key for key, step in results.step_details.items() if step.log and is_plain(key)}
    for old in (path for path in earlier_logs(out) if path.stem not in wanted):
        old.unlink()
    for key in wanted:
        with contextlib.suppress(FileNotFoundError):  # Pruned; its end is in the results.
            log = without_escapes(log_of(key).read_bytes().decode(errors="replace"))
            (out / LOGS).mkdir(parents=True, exist_ok=True)
            (out / LOGS / f"{key}.log").write_bytes(log.encode())
