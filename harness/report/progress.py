"""What a job is doing: a live line on a terminal, plain lines in a log."""

import contextlib
import logging
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from harness import process
from harness.redaction import redact
from harness.report import terminal
from harness.results.format import CellResult

_LONGEST_SILENCE, _PAUSE = 30, 3
_MANY_LINES = 200


class Progress:
    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._lock = threading.Lock()
        self._started = time.monotonic()
        self._status: Any = None
        self._waiting: Counter[str] = Counter()
        self._finished: dict[str, list[CellResult]] = {}
        self._counts, self._done, self._expected, self._passing = "", 0, 0, 0
        self._doing, self._last_line = "", self._started

    @contextlib.contextmanager
    def shown(self, verbose: bool = False) -> Iterator["Progress"]:
        """With `verbose`, each command that is started gets a line."""
        with contextlib.ExitStack() as stack:
            if verbose:
                process.commands.setLevel(logging.DEBUG)
                process.commands.addHandler(handler := _CommandLines(self))
                stack.callback(process.commands.removeHandler, handler)
            if not self._quiet and sys.stderr.isatty():
                from rich.console import Console

                self._status = stack.enter_context(Console(stderr=True).status("planning"))
            elif not self._quiet:
                ended = threading.Event()
                threading.Thread(target=self._break_silences, args=(ended,), daemon=True).start()
                stack.callback(ended.set)
            yield self

    def _break_silences(self, ended: threading.Event) -> None:
        while not ended.wait(_LONGEST_SILENCE / 4):
            if self._doing and time.monotonic() - self._last_line > _LONGEST_SILENCE:
                self.line(f"still at it: {self._doing}")

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Take the live line away, so that results can be printed."""
        if self._status:
            self._status.stop()
        yield
        if self._status:
            self._status.start()

    def say(self, words: str) -> None:
        """Show what begins."""
        self._doing = words
        if self._status:
            from rich.text import Text

            self._status.update(
                Text(terminal.harmless(self._counts + words), no_wrap=True, overflow="ellipsis")
            )
        else:
            self._passing_line(words)

    def _passing_line(self, words: str) -> None:
        """A job with thousands of steps soon prints only one such line in every few seconds."""
        self._passing += 1
        if self._passing <= _MANY_LINES:
            self.line(words)
        elif time.monotonic() - self._last_line > _PAUSE:
            self.line(self._counts + words)

    def line(self, words: str) -> None:
        """Print a line that stays on the screen."""
        if self._quiet:
            return
        minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
        text = terminal.harmless(f"[{minutes:2}:{seconds:02}] {words}")
        with self._lock:
            self._last_line = time.monotonic()
            if self._status:
                self._status.console.print(text, markup=False, highlight=False, emoji=False)
            else:
                print(text, file=sys.stderr, flush=True)

    def expect(self, models: Sequence[str]) -> None:
        """`models` has the model's name for each cell to come."""
        self._waiting, self._expected = Counter(models), len(models)

    def done(self, cell: CellResult) -> None:
        """Show a model's row as soon as it is whole, unless it all comes from the cache."""
        row = self._finished.setdefault(cell.model, [])
        row.append(cell)
        self._done += 1
        self._counts = f"{self._done}/{self._expected} cells, " if self._done < self._expected else ""
        if len(row) == self._waiting[cell.model] and self._doing:
            marks = [x.status for x in sorted(row, key=lambda x: x.position)]
            summed = [f"{number} {status}" for status, number in Counter(marks).items()]
            self._passing_line(f"{cell.model:<24}  " + "  ".join(marks if len(marks) <= 16 else summed))


class _CommandLines(logging.Handler):
    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self._progress = progress

    def emit(self, record: logging.LogRecord) -> None:
        self._progress.line(f"$ {redact(record.getMessage())}")
