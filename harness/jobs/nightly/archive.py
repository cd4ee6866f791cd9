"""The nights that are kept under `--out`."""

import contextlib
import datetime
from collections.abc import Callable, Iterator
from pathlib import Path

import filelock
from pydantic import ValidationError

from harness import files
from harness.errors import InputError, MachineError
from harness.jobs.nightly.past import Past
from harness.report import folder
from harness.results.format import Results, load_results
from harness.results.nights import NIGHTS, UNFINISHED, Watch

_NAME = "[0-9]" * 4 + "-*T*"


class Archive:
    def __init__(self, out: Path) -> None:
        self._out = out
        self._nights = out / NIGHTS
        self.unfinished = self._nights / UNFINISHED
        """Where a night lies until it counts. The next one clears it."""

    @contextlib.contextmanager
    def exclusive(self) -> Iterator[None]:
        self._nights.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self._nights / "lock", timeout=0)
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
        return sorted(self._nights.glob(_NAME))

    def past(self) -> Past | None:
        """What the newest whole night handed on; None before the first night."""
        for night in reversed(self._kept()):
            with contextlib.suppress(OSError, ValidationError):
                past = Past(Watch.model_validate_json((night / "watch.json").read_bytes()))
                with contextlib.suppress(InputError):
                    past.results = load_results(night)
                return past
        return None

    def new_name(self) -> str:
        """A name that sorts after every kept night, even if the clock has gone back."""
        now = datetime.datetime.now(datetime.timezone.utc).strftime("%Y-%m-%dT%H%M%S")
        last = max((night.name for night in self._kept()), default="")
        stem, _, repeat = last.partition("+")
        return now if now > last else f"{stem}+{int(repeat or 0) + 1:03}"

    def add(
        self, name: str, results: Results, watch: Watch, log_of: Callable[[str], Path], keep: int
    ) -> None:
        """The night counts from its rename on, so one that is cut short is no baseline."""
        files.remove_tree(self.unfinished)
        folder.write(results, self.unfinished, log_of)
        files.write_atomically(self.unfinished / "watch.json", watch.model_dump_json())
        folder.write(results, self._out, log_of)
        self.unfinished.rename(self._nights / name)
        for old in self._kept()[:-keep]:
            files.remove_tree(old)
