"""Keep a job's executions of the user's command until it ends, so that a stopped job can go on.

A command can read anything, so its outcomes are not stored like those of other steps.
"""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from harness import files
from harness.cache import Cache
from harness.engine.store import Outcome
from harness.errors import InputError

_KEPT_SECONDS = 7 * 86400
_BUDGET = "budget"


@dataclass(frozen=True)
class Journal:
    folder: Path

    def outcome(self, key: object) -> Outcome | None:
        record = files.read_record(self.folder / files.digest(key)[:32])
        return Outcome(**record) if record else None

    def remember(self, key: object, outcome: Outcome) -> None:
        files.write_record(self.folder / files.digest(key)[:32], asdict(outcome))

    def keep_for_more_than(self, budget: float) -> None:
        files.write_record(self.folder / _BUDGET, {"seconds": budget})


@contextlib.contextmanager
def opened(cache: Cache, job: str, budget: float) -> Iterator[Journal]:
    """`job` names what was asked for. The journal outlasts a stop, a kill and a fault of the machine.

    After a job whose budget ran out, it serves only a job with a larger one. Any other measures anew.
    """
    for old in cache.folder("stopped").glob("*"):
        with contextlib.suppress(FileNotFoundError):
            if old.stat().st_mtime < time.time() - _KEPT_SECONDS:
                files.remove_tree(old)
    journal = Journal(cache.folder("stopped") / files.digest(job)[:32])
    if (spent := files.read_record(journal.folder / _BUDGET)) and spent["seconds"] >= budget:
        files.remove_tree(journal.folder)
    (journal.folder / _BUDGET).unlink(missing_ok=True)
    try:
        yield journal
    except InputError:
        files.remove_tree(journal.folder)
        raise
    if not (journal.folder / _BUDGET).exists():
        files.remove_tree(journal.folder)
