"""The nights that are kept under `--out`."""

import contextlib
import datetime
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import filelock
from pydantic import ValidationError

from harness import files
from harness.errors import InputError, MachineError
from harness.jobs.nightly.past import Past
from harness.report import beside, folder, owned
from harness.report.loading import load_results, load_watch
from harness.results.format import Results
from harness.results.nights import LOCK, NIGHTS, UNFINISHED, WATCH, NightState

_NAME = r"\d{4}-\d\d-\d\dT\d{6}(\+\d+)?"


class Archive:
    def __init__(self, out: Path) -> None:
        self._out = out
        self._nights = out / NIGHTS
        self.unfinished = self._nights / UNFINISHED
        """Where a night lies until it counts. The next one clears it."""

    @contextlib.contextmanager
    def exclusive(self) -> Iterator[None]:
        self._nights.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self._nights / LOCK, timeout=0)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise MachineError(
                f"another nightly is already running on {self._out}; leaving it to finish"
            ) from None
        try:
            yield
        finally:
            lock.release()

    def _kept(self) -> list[Path]:
        nights = sorted(x for x in self._nights.glob("*") if re.fullmatch(_NAME, x.name))
        return [x for x in nights if owned.is_ours(x / WATCH) or owned.is_ours(x / "results.json")]

    def past(self) -> Past | None:
        """What the newest whole night handed on; None before the first night."""
        for night in reversed(self._kept()):
            results = None
            with contextlib.suppress(InputError):
                results = load_results(night)
            with contextlib.suppress(OSError, ValidationError):
                return Past(load_watch(night / WATCH, results), results)
        return None

    def new_name(self) -> str:
        """A name that sorts after every kept night, even if the clock has gone back."""
        now = datetime.datetime.now(datetime.timezone.utc).strftime("%Y-%m-%dT%H%M%S")
        last = max((x.name for x in self._nights.glob("*") if re.fullmatch(_NAME, x.name)), default="")
        stem, _, repeat = last.partition("+")
        return now if now > last else f"{stem}+{int(repeat or 0) + 1:03}"

    def add(
        self, name: str, results: Results, watch: NightState, log_of: Callable[[str], Path], keep: int
    ) -> None:
        """The night counts from its rename on, so one that is cut short is no baseline."""
        folder.remove(self.unfinished)
        folder.write(results, self.unfinished, log_of)
        files.write_atomically(self.unfinished / WATCH, watch.model_dump_json())
        folder.write(results, self._out, log_of)
        self.unfinished.rename(self._nights / name)
        for old in self._kept()[:-keep]:
            folder.remove(old)
            for kept in self._kept():
                beside.forget_night(kept, old.name)
