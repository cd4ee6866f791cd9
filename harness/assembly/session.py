"""What every job that measures does first and last: start the engine, and save its results."""

import contextlib
import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import filelock

from harness import files, process
from harness.assembly import keeping
from harness.assembly.interruption import Interrupted
from harness.cache import Cache
from harness.engine.engine import Engine, Settings, open_engine
from harness.errors import InputError
from harness.probing.budget import Budget
from harness.report import beside, folder
from harness.report.progress import Progress
from harness.request import requests
from harness.results.format import Results
from harness.spec.freeze import Freeze
from harness.words import listed


def out_folder(request: requests.WithReport, name: str) -> Path:
    out = Path(request.out or Path("reports", re.sub(r"[^\w.-]+", "-", name).strip(".-")[:80] or "results"))
    folder.check_writable(out)
    return out


@dataclass
class JobSession:
    request: requests.Measuring
    engine: Engine
    progress: Progress
    budget: Budget
    _stack: contextlib.ExitStack
    out: Path | None = None
    """Where the results go. A job may know that only when it has planned."""

    def claim(self, out: Path) -> Path:
        """Take the folder for this job's results. Of two jobs, the last would replace the other's."""
        lock = filelock.FileLock(self.engine.settings.cache.folder("outs") / files.digest(out.resolve())[:32])
        try:
            self._stack.enter_context(lock.acquire(blocking=False))
        except filelock.Timeout:
            raise InputError(
                f"another job is writing to {out}", "wait for it, or give this one its own --out"
            ) from None
        self.out = out
        return out

    def finish(self, results: Results, out: Path) -> None:
        results.command, results.folder = self.request.typed, str(out)
        if self.request.keep_models and not results.partial:
            keeping.keep_files(self.engine, results, out)

    def save(self, results: Results, exit_code: int | None) -> Results:
        assert self.out is not None
        results.exit_code = exit_code
        if self.budget.ended:
            self.engine.keep_journal()
            searches = listed(self.budget.ended)
            results.notes.append(
                f"the time budget ended the search for {searches}; a larger --budget goes on from there"
            )
        self.finish(results, self.out)
        folder.write(results, self.out, self.engine.log_of)
        return results


@contextlib.contextmanager
def opened(
    request: requests.Measuring, out: Path | None, freezes: Iterable[Freeze] = (), dry: bool = False
) -> Iterator[JobSession]:
    """If the job is stopped, what it has so far is saved."""
    cache, is_nightly = Cache.at(request.cache_dir), isinstance(request, requests.NightlyRequest)
    if cache.root.is_file():
        raise InputError(f"--cache-dir {cache.root}: this is a file, not a folder")
    asked = request.model_dump_json(exclude={"out", "typed", "jobs", "verbose", "rerun", "json_", "budget"})
    budget = Budget(request.seconds) if isinstance(request, requests.WithBudget) else Budget()
    settings = Settings(
        cache=cache,
        jobs=request.jobs or process.usable_cores(),
        offline=request.offline,
        refresh=is_nightly,
        rerun=request.rerun,
        scheduler=request.scheduler if isinstance(request, requests.RunRequest) else None,
        dry=dry,
        build=request.build,
        indexes=tuple(index for freeze in freezes for index in freeze.indexes),
        job="" if is_nightly or dry else f"{os.getcwd()} {asked}",  # Each night is a job of its own.
        budget=budget.seconds,
        own_files=beside.own_files,
    )
    quiet = is_nightly and not sys.stderr.isatty() and not request.verbose
    with (
        Progress(quiet).shown(request.verbose) as progress,
        open_engine(settings, progress.say, progress.line) as engine,
        contextlib.ExitStack() as stack,
    ):
        session = JobSession(request, engine, progress, budget, stack)
        if out:
            session.claim(out)
        try:
            yield session
        except Interrupted as interruption:
            raise Interrupted(session.save(interruption.results, None)) from None
