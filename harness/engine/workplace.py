"""Give each execution of the user's command a place in which nothing that it writes stays."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from harness import files, process
from harness.cache import Cache
from harness.engine import copies
from harness.engine.store import WRITTEN
from harness.engine.survey import OwnFiles, Survey
from harness.envs.base import Environment, WorkerCall, Workplace
from harness.worker.command import isolation

EXCHANGE = "exchange"
"""The folder in a job's scratch folder where a command's helpers leave what they have recorded."""
UNPROTECTED = (
    "Neither overlays nor Landlock can be had here. Your command runs in a copy of its folder, with a home "
    "folder of its own, but what it writes by an absolute path or through a link stays."
)
_HOME_FOLDERS = (".cache", ".config", ".local", ".local/share", ".local/state")


@dataclass(frozen=True)
class Snapshot:
    folder: Path
    way: str
    """How the command's writes are kept from staying: one of those of `isolation`."""
    copy: Path | None
    """None if the command runs at the folder's real path."""
    shared: tuple[Path, ...]
    """What is written for real."""
    linked: tuple[Path, ...]
    """What a copy has only links to."""
    state: str


def take_snapshot(
    folder: Path, shared: Collection[Path], in_image: bool, scratch: Path, cache: Cache, own_files: OwnFiles
) -> Snapshot:
    way = isolation.NOTHING if in_image else _best_way(folder, scratch)
    survey = Survey(folder, shared, cache.root, own_files)
    is_shared = any(map(folder.is_relative_to, shared))
    if not is_shared:
        survey.look()
    copy = None if is_shared or way == isolation.OVERLAYS else copies.untouched_copy(survey, scratch)
    return Snapshot(folder, way, copy, tuple(shared), tuple(survey.linked), survey.state())


def _best_way(folder: Path, scratch: Path) -> str:
    layers = Path(tempfile.mkdtemp(dir=scratch))
    try:
        asked = process.run([sys.executable, "-IS", isolation.__file__, str(folder), str(layers)], timeout=60)
    finally:
        files.remove_tree(layers)
    return asked.stdout.strip() or isolation.NOTHING


@contextlib.contextmanager
def prepared(
    call: WorkerCall, snapshot: Snapshot, environment: Environment, cache: Cache
) -> Iterator[WorkerCall]:
    """The call with its place. Afterwards its output `written` has the files that the command wrote."""
    exchange, downloads = call.work.with_name(EXCHANGE), _download_caches(environment)
    exchange.mkdir(exist_ok=True)
    shared = (*snapshot.shared, exchange, cache.folder("bytecode"), *downloads.values())
    variables: dict[str, str | None] = {name: str(path) for name, path in downloads.items()}
    place = Workplace(snapshot.folder, snapshot.way, shared, variables | {"TMPDIR": os.environ.get("TMPDIR")})
    if snapshot.way == isolation.OVERLAYS:
        yield replace(call, place=place)
        return
    with contextlib.ExitStack() as stack:
        if environment.info.kind == "image":
            place = replace(place, shared=snapshot.shared, variables={})
        else:
            # A socket's path may have about a hundred characters, so the cache's is too long for this.
            own = Path(tempfile.mkdtemp(prefix="om"))
            stack.callback(files.remove_tree, own)
            place = replace(place, private=(own,), variables=variables | _own_folders(own))
        if snapshot.copy:
            copy = stack.enter_context(
                copies.lent(snapshot.folder, snapshot.copy, call.work / "out" / WRITTEN)
            )
            place = replace(
                place, folder=copy.folder, private=(*place.private, copy.mirror), linked=snapshot.linked
            )
        yield replace(call, place=place)


def _download_caches(environment: Environment) -> dict[str, Path]:
    """By variable, the caches whose files are named by their content, so that no execution can mislead
    another.
    """
    if "huggingface-hub" not in environment.info.packages or environment.info.kind == "image":
        return {}
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    home = Path(os.environ.get("HF_HOME") or caches / "huggingface")
    hub = Path(os.environ.get("HF_HUB_CACHE") or home / "hub").expanduser().absolute()
    with contextlib.suppress(OSError):
        hub.mkdir(parents=True, exist_ok=True)
    return {"HF_HUB_CACHE": hub}


def _own_folders(parent: Path) -> dict[str, str | None]:
    """Make a temporary folder, and a home folder with links to what the real one has. Gives their
    variables.
    """
    home, temporary = parent / "home", parent / "tmp"
    temporary.mkdir()
    for name in ("", *_HOME_FOLDERS):
        (home / name).mkdir()
        for path in (Path.home() / name).glob("*"):
            if path.relative_to(Path.home()).as_posix() not in _HOME_FOLDERS:
                with contextlib.suppress(OSError):  # Windows may not allow links.
                    (home / name / path.name).symlink_to(path)
    others = dict.fromkeys(f"XDG_{kind}_HOME" for kind in ("CACHE", "CONFIG", "DATA", "STATE"))
    homes = dict.fromkeys(("HOME", "USERPROFILE"), str(home))
    return {**others, **homes, **dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(temporary))}
