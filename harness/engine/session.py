"""The one way to run something: every command measures through an `Engine`."""

import contextlib
import functools
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import process
from harness.cache import Cache
from harness.engine import stages, verdicts
from harness.engine.execution import InputLost
from harness.engine.local import LocalScheduler, Scheduler
from harness.engine.pipeline import Pipeline, Trace
from harness.engine.references import References
from harness.engine.sources import Sources
from harness.engine.steps import Steps
from harness.engine.store import Store
from harness.envs import workers
from harness.envs.base import Say
from harness.envs.compiler import Compiler
from harness.envs.provider import Provider
from harness.envs.uv import Uv
from harness.errors import InputError, MachineError, Unavailable
from harness.index import config as index_config
from harness.index.catalogue import Index
from harness.plan import requests
from harness.plan.cells import Cell
from harness.results.format import CellResult, EnvironmentInfo


@dataclass(frozen=True)
class Settings:
    cache: Cache
    jobs: int
    offline: bool = False
    refresh: bool = False
    """Ask the index again even what was asked today."""
    scheduler: str | None = None
    dry: bool = False


@contextlib.contextmanager
def open_engine(settings: Settings, say: Say) -> Iterator["Engine"]:
    process.cancelled.clear()
    with settings.cache.lease() as scratch, contextlib.ExitStack() as stack:
        stack.callback(workers.close)
        scheduler: Scheduler | None = None
        if settings.scheduler and not settings.dry:
            from harness.engine.cluster import DaskScheduler

            scheduler = stack.enter_context(contextlib.closing(DaskScheduler(settings.scheduler, say)))
        elif not settings.dry:
            scheduler = LocalScheduler(settings.jobs, say)
        yield Engine(settings, scratch, scheduler, say)


class Engine:
    def __init__(self, settings: Settings, scratch: Path, scheduler: Scheduler | None, say: Say) -> None:
        self.settings = settings
        self.started = time.time()
        self.scratch = scratch
        self.say = say
        cache, uv = settings.cache, Uv(index_config.discover(), settings.offline)
        self.index = Index(uv.index, cache, settings.offline)
        self.steps = Steps(Store(cache), scratch, scheduler)
        self.sources = Sources(self.steps, scratch)
        compiler = Compiler(uv, cache, scratch, settings.refresh, stored_only=False)
        self.provider = Provider(uv, self.index, cache, scratch, compiler, not settings.dry, say)
        stored = Compiler(uv, cache, scratch, refresh=False, stored_only=True)
        self._stored_provider = Provider(uv, self.index, cache, scratch, stored, False, say)
        self._references = References(self.provider, [])
        self.environments: dict[str, EnvironmentInfo] = {}

    def installed(self, python: str) -> tuple[str, Mapping[str, str]]:
        info = self.provider.existing(python).info
        return info.python, info.packages

    def use_references(self, cells: Sequence[Cell], preferred: dict[str, Cell] | None = None) -> None:
        """Take reference outputs from the oldest runtime among these cells'."""
        self._references = References(self.provider, cells, preferred)

    def check_files(self, cells: Sequence[Cell]) -> None:
        """Refuse a bad model or inputs file before any environment is built."""
        first = {cell.model.name: cell for cell in reversed(cells) if cell.model.path}
        for model, cell in ((cell.model, cell) for cell in reversed(first.values())):
            assert model.path is not None
            file = self.sources.model(model.path, model.where)
            file = self.sources.part(file, model) if model.between else file
            if "run" in cell.stages and (model.inputs or model.shapes):
                try:
                    self.steps.outcome(
                        stages.prepare(model, self.provider.own().environment, file, self.sources)
                    )
                except InputError as error:
                    raise InputError(f"{model.where}: {error}") from None
                except InputLost:
                    continue

    def resolutions(self, cell: Cell) -> dict[str, dict[str, str]]:
        """By stage, the packages that the cell would run with."""
        found = {}
        for stage in requests.environment_stages(cell):
            with contextlib.suppress(Unavailable):
                found[stage] = self.provider.provide(requests.request(cell, stage)).environment.info.packages
        return found

    def trace(self, cell: Cell, priority: int = 0, again: Callable[[str], bool] = lambda key: False) -> Trace:
        for _ in range(4):
            process.check_cancelled()
            with contextlib.suppress(InputLost):
                trace = Pipeline(
                    self.provider, self.steps, self.sources, self._references, cell, priority, again
                ).run()
                found = [x.provided.environment for x in trace.passages if x.provided]
                found += [x.environment for x in trace.provided.values()]
                for environment in filter(None, [*found, trace.reference_environment]):
                    self.environments[environment.id] = environment.info
                return trace
        raise MachineError(f"files of {cell.model.name} keep changing or vanishing while they are used")

    def measure(self, cell: Cell) -> CellResult:
        return self.measure_all([cell])[0]

    def remeasure(self, cell: Cell, except_steps: set[str]) -> CellResult:
        """Past the cache."""
        return verdicts.judge(self.trace(cell, again=lambda key: key not in except_steps))

    def recall(self, cell: Cell) -> CellResult | None:
        """The verdict, if the cache alone gives it."""
        steps = Steps(self.steps.store, self.scratch, None)
        result = verdicts.judge(
            Pipeline(self._stored_provider, steps, self.sources, self._references, cell).run()
        )
        return None if steps.planned or result.status == "N/A" else result

    def measure_all(
        self, cells: Sequence[Cell], done: Callable[[CellResult], None] = lambda result: None
    ) -> list[CellResult]:
        """In parallel, the earlier cells first. `done` sees each result as it comes."""
        # Most threads wait for a step that their cells share, so there are many more than cores.
        width = 256 if self.settings.scheduler else max(32, 8 * self.settings.jobs)
        lock = threading.Lock()

        def measure(cell: Cell, priority: int) -> CellResult:
            result = verdicts.judge(self.trace(cell, priority))
            with lock:
                done(result)
            return result

        return process.in_parallel((functools.partial(measure, x, at) for at, x in enumerate(cells)), width)
