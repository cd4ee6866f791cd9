"""The one way to run something: every command measures through an `Engine`."""

import contextlib
import datetime
import functools
import math
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness import process
from harness.cache import Cache
from harness.checks.clues import Clues
from harness.checks.measured import Measured
from harness.checks.signatures import Failure
from harness.engine import cell_results, journal, stage_steps, workplace
from harness.engine.cell_run import CellRun
from harness.engine.execution import InputLost
from harness.engine.journal import Journal
from harness.engine.local import LocalScheduler, Scheduler
from harness.engine.pipeline.roles import take_through
from harness.engine.pipeline.timing import sampling
from harness.engine.references import Earlier, References
from harness.engine.step import Step, UserCommand
from harness.engine.steps import Steps
from harness.engine.store import MODEL, Artefact, Outcome, Store
from harness.engine.survey import OwnFiles
from harness.engine.trace import Trace
from harness.engine.user_files import UserFiles
from harness.engine.workplace import Snapshot
from harness.envs import installed, lock_file, projects, relations, workers
from harness.envs.base import Environment, Say
from harness.envs.compiler import Compiler
from harness.envs.links import links_of
from harness.envs.provider import Provider
from harness.envs.uv import Uv
from harness.envs.virtual import VirtualEnvironment
from harness.errors import InputError, MachineError, Unavailable
from harness.index import config as index_config
from harness.index.catalogue import Index
from harness.index.repository import Repository
from harness.once import Once
from harness.plan import needs
from harness.plan.cells import Cell
from harness.plan.versions import Versions
from harness.redaction import redact
from harness.results.format import EnvironmentInfo, Links, StepCounts, StepInfo
from harness.spec.matrix import Model
from harness.spec.pins import ImagePin, LocatedPin, as_version
from harness.spec.releases import Commit, Release
from harness.spec.setup import Needs
from harness.spec.user_test import UserTest
from harness.stages import registry
from harness.stages.base import PassList, Role, Stage
from harness.worker.command import isolation


@dataclass(frozen=True)
class Settings:
    cache: Cache
    jobs: int
    offline: bool = False
    refresh: bool = False
    """Ask the index again, even for what it answered today."""
    scheduler: str | None = None
    dry: bool = False
    rerun: bool = False
    """Ignore stored outcomes."""
    build: tuple[str, ...] = ()
    """The packages that may be built from their sdists although they have compiled wheels."""
    indexes: tuple[tuple[str, bool], ...] = ()
    """Those that the job's requirements files add."""
    job: str = ""
    """Names what was asked for, so that the same job goes on after a stop. Empty if it must not."""
    budget: float = math.inf
    """A job with a larger one goes on where this one's ran out."""
    own_files: OwnFiles = lambda folder, names: ()


@contextlib.contextmanager
def open_engine(settings: Settings, say: Say, announce: Say = lambda _: None) -> Iterator["Engine"]:
    process.cancelled.clear()
    with settings.cache.lease() as scratch, contextlib.ExitStack() as stack:
        stack.callback(workers.close)
        scheduler: Scheduler | None = None
        if settings.scheduler and not settings.dry:
            from harness.engine.cluster import DaskScheduler

            scheduler = stack.enter_context(contextlib.closing(DaskScheduler(settings.scheduler, say)))
        elif not settings.dry:
            scheduler = LocalScheduler(settings.jobs, say)
        kept = None
        if settings.job:
            kept = stack.enter_context(journal.opened(settings.cache, settings.job, settings.budget))
        yield Engine(settings, scratch, scheduler, kept, say, announce)


class Engine:
    """The real `Prober`."""

    def __init__(
        self,
        settings: Settings,
        scratch: Path,
        scheduler: Scheduler | None,
        kept: Journal | None,
        say: Say,
        announce: Say,
    ) -> None:
        self.settings = settings
        self.started = time.time()
        self.scratch = scratch
        self._say, self._announce, self._journal = say, announce, kept
        self.width = settings.jobs
        cache, uv = (
            settings.cache,
            Uv(index_config.discover(settings.build, settings.indexes), settings.offline),
        )
        self._uv = uv
        self._projects: Once[LocatedPin] = Once()
        self._repositories: Once[Repository] = Once()
        self._shadowed: dict[str, str] = {}
        self._snapshots: Once[Snapshot] = Once()
        self.index = Index(uv.index, cache, settings.offline)
        self._steps = Steps(Store(cache), scratch, scheduler, settings.rerun, kept)
        self._sources = UserFiles(self._steps, scratch)
        compiler = Compiler(uv, cache, scratch, settings.refresh or settings.rerun)
        self._provider = Provider(uv, self.index, cache, scratch, compiler, not settings.dry, say)
        self._references = References(self._provider, [])
        self._measured: dict[str, Measured] = {}
        self.environments: dict[str, EnvironmentInfo] = {}

    def installed(self, python: str) -> tuple[str, Mapping[str, str]]:
        info = self._provider.existing(python).info
        return info.python, info.packages

    def use_references(
        self, cells: Sequence[Cell], preferred: dict[str, Cell] | None = None, earlier: Earlier | None = None
    ) -> None:
        """Take reference outputs from the oldest runtime among these cells'."""
        self._references = References(self._provider, cells, preferred, earlier)

    def use_ends(self, ends: Sequence[tuple[Cell, Cell]]) -> None:
        """Take each model's reference outputs from the first of its two cells."""
        self.use_references([cell for pair in ends for cell in pair], {x.model.name: x for x, _ in ends})

    def check_files(self, cells: Sequence[Cell]) -> None:
        """Refuse a bad model or inputs file before any environment is built, and look at a command's
        folder.
        """
        for cell in cells:
            if cell.model.test:
                self._snapshot(cell.model.test, any(isinstance(pin, ImagePin) for pin in cell.loading.pins))
        first = {
            cell.model.name: cell for cell in reversed(cells) if cell.model.path and not cell.model.missing
        }
        checks = (functools.partial(self._check_files, cell) for cell in reversed(first.values()))
        process.in_parallel(checks, self.settings.jobs)

    def _check_files(self, cell: Cell) -> None:
        model = cell.model
        assert model.path is not None
        file = self._sources.model(model.path, model.where)
        file = self._sources.part(file, model) if model.between else file
        if cell.has(Role.RUN) and (model.inputs or model.shapes) and file.entry == MODEL:
            try:
                self._steps.outcome(
                    stage_steps.prepare(model, self._provider.own().environment, file, self._sources)
                )
            except InputError as error:
                raise InputError(f"{model.where}: {error}") from None
            except InputLost:
                return

    def _snapshot(self, test: UserTest, in_image: bool) -> Snapshot:
        def take() -> Snapshot:
            settings = self.settings
            found = workplace.take_snapshot(
                test.folder, test.shared, in_image, self.scratch, settings.cache, settings.own_files
            )
            if found.way == isolation.NOTHING and not in_image:
                self.announce(workplace.UNPROTECTED)
            return found

        return self._snapshots.get((test.folder, test.shared, in_image), take)

    @property
    def exchange(self) -> Path:
        """A folder in which what the user's command writes stays until the job ends."""
        (folder := self.scratch / workplace.EXCHANGE).mkdir(exist_ok=True)
        return folder

    def printed_by(self, command: Sequence[Path], test: UserTest, seconds: float) -> str | None:
        """Run a script of ours that starts the user's command, in that command's place. None if it fails."""
        place = UserCommand(self._snapshot(test, False), serial=True, reusable=False, keeps_files=False)
        options, environment = {"command": list(map(str, command))}, self._provider.own().environment
        title = "run the bug report's script"
        step = Step(
            "confined",
            "run",
            environment,
            {},
            options,
            title,
            {"timeout": seconds},
            command=place,
            is_timing=True,
        )
        return self.outcome(step).details.get("printed")

    def environment(self, request: Needs) -> Environment:
        """It is resolved, and not yet built."""
        return self._provider.provide(request).environment

    def remove_patched_environments(self) -> None:
        self._provider.remove_patched()

    def stored_model(self, path: Path, where: str) -> Artefact:
        return self._sources.model(path, where)

    def stored_file(self, path: Path, where: str) -> Artefact:
        return self._sources.file(path, where)

    def stored_folder(self, digest: str) -> Path | None:
        """None if it was pruned. Asking for it counts as a use."""
        return self._steps.store.folder(digest) if self._steps.store.has(digest) else None

    def path(self, artefact: Artefact) -> Path:
        return self._steps.path(artefact)

    def outcome(self, step: Step) -> Outcome:
        return self._steps.outcome(step)

    def made_by(self, step: Step, name: str, entry: str) -> Artefact | None:
        """One of the step's outputs. None if the step does not pass."""
        outcome = self.outcome(step)
        return self._steps.artefact(step, outcome, name, entry) if outcome.status == "OK" else None

    def unoptimised_run(self, trace: Trace, case: int) -> Step | None:
        """The untouched model under the onnxruntime that gives references."""
        model = trace.cell.model
        environment = trace.reference_environment or next(iter(self._references.candidates(model.name)), None)
        if not environment or not trace.original:
            return None
        step = stage_steps.reference_run(model, environment, trace.original, trace.cases[case].inputs)
        return stage_steps.with_libraries(step, model, self._sources)

    def keep_journal(self) -> None:
        """Say that the budget has run out."""
        if self._journal:
            self._journal.keep_for_more_than(self.settings.budget)

    def measured(self, cell_id: str) -> Measured | None:
        return self._measured.get(cell_id)

    def log_of(self, step_key: str) -> Path:
        return self._steps.store.log(step_key)

    def step_counts(self) -> StepCounts:
        executed = self._steps.executions
        return StepCounts(executed=len(executed), cached=len(self._steps.seen.keys() - set(executed)))

    def step_info(self, key: str) -> StepInfo | None:
        outcome = self._steps.seen.get(key)
        return (
            StepInfo(seconds=round(outcome.seconds, 3), log=outcome.log, modules=outcome.modules)
            if outcome
            else None
        )

    def planned_steps(self) -> dict[str, tuple[str, bool]]:
        """After a dry run: by key, each step's title and whether it is cached."""
        return {key: (title, key not in self._steps.planned) for key, title in self._steps.titles.items()}

    def announce(self, words: str) -> None:
        self._announce(words)

    def say(self, words: str) -> None:
        self._say(words)

    def releases(self, package: str, until: datetime.date | None = None) -> list[Release]:
        labels = [x.packages[package] for x in list(self.environments.values()) if package in x.packages]
        # If it only ever came from a URL or a path, the index's package of that name may be a stranger's.
        is_private = labels and not any(map(as_version, labels)) and package not in registry.UNDER_TEST
        return [] if is_private else self.index.releases(package, until)

    def has_python(self, python: str) -> bool:
        return bool(self._provider.interpreters.installed(python))

    def resolve(self, cell: Cell) -> Versions:
        trace = Trace(cell)
        for stage in needs.environment_stages(cell):
            with contextlib.suppress(Unavailable):
                trace.provided[stage.name] = self._provider.provide(needs.of_stage(cell, stage))
        return cell_results.versions(trace)

    def clues(self, failing: Measured, failure: Failure) -> Clues:
        own = [x for x in failing.result.stages if x.stage == failure.stage and x.step]
        environments = {x.id: x for x in self._environments(failing.cell)}
        environment = next((environments.get(x.environment or "") for x in own), None)
        if not environment or not (folder := self._built(environment)):
            return Clues()
        logs = (self._steps.store.log(x.step or "") for x in own[:1] if not failure.is_relative)
        log = "".join(path.read_text(encoding="utf-8", errors="replace") for path in logs if path.exists())
        named = relations.named(folder, failure.message, failing.output.tracebacks.get(failure.case) or log)
        modules = failing.output.imported if failure.is_of_command else ()
        return Clues(tuple(named), relations.owning(folder, modules) or None)

    def related(self, failing: Measured, failure: Failure, package: str) -> list[str]:
        clues, folders = (
            self.clues(failing, failure),
            map(self._built, self._environments_with(failing.cell, package)),
        )
        users = (
            name
            for folder in folders
            if folder
            for name in relations.users_of(folder, package, clues.imported)
        )
        tools = () if failure.is_of_command else failing.result.tools.values()
        return [name for name in dict.fromkeys([*clues.named, *users, *tools]) if name not in (package, "")]

    def files_of(self, measured: Measured, package: str, label: str) -> dict[str, Path]:
        """The installed files of one build, by their paths from site-packages. Empty for an image's."""
        own = (
            x for x in self._environments_with(measured.cell, package) if x.info.packages[package] == label
        )
        folder = next(filter(None, map(self._built, own)), None)
        return installed.files_of(folder, package) if folder else {}

    def links(self, cell: Cell, package: str) -> Links | None:
        """Nothing is installed for them."""
        folders = (x.folder for x in self._environments_with(cell, package))
        return next(
            (links_of(x) for folder in folders for x in installed.distributions(folder, package)), None
        )

    def _environments_with(self, cell: Cell, package: str) -> Iterator[VirtualEnvironment]:
        return (x for x in self._environments(cell) if package in x.info.packages)

    def _environments(self, cell: Cell) -> Iterator[VirtualEnvironment]:
        for stage in reversed(needs.environment_stages(cell)):
            with contextlib.suppress(Unavailable):
                environment = self._provider.provide(needs.of_stage(cell, stage)).environment
                if isinstance(environment, VirtualEnvironment):
                    yield environment

    def _built(self, environment: VirtualEnvironment) -> Path | None:
        with contextlib.suppress(Unavailable):
            environment.ensure(self.say)
            return environment.folder
        return None

    def repository(self, location: str) -> Repository:
        def obtain() -> Repository:
            self.say(f"reading the history of {redact(location)}")
            return Repository.at(location, self.settings.cache, self.settings.offline)

        return self._repositories.get(location, obtain)

    def commits(self, repository: str, refs: Sequence[str]) -> tuple[list[str], list[Commit]]:
        with contextlib.suppress(Unavailable):
            found = self.repository(repository)
            if commits := found.between(refs[0], refs[1]):
                return [found.commit_of(ref) or ref for ref in refs], commits
        return [], []

    def build_project(self, folder: Path, where: str, admitted: Mapping[str, str]) -> LocatedPin:
        """Its requirements are widened to the `admitted` versions."""

        def build() -> LocatedPin:
            self.say(f"building {folder.name}")
            return projects.build(self._uv, folder, self.scratch, where, admitted)

        return self._projects.get((folder, *admitted.items()), build)

    def hashes(self, releases: Mapping[str, str], python: str) -> dict[str, list[str]]:
        """By package, the hashes of all of the release's files."""
        interpreter = self._provider.interpreters.obtain(python, download=True)
        return lock_file.hashes_of(self._uv, releases, str(interpreter.path), self.scratch)

    def dependents(self, measured: Measured, package: str) -> list[str]:
        folders = map(self._built, self._environments_with(measured.cell, package))
        return list(
            dict.fromkeys(
                x for folder in folders if folder for x in relations.users_of(folder, package, None)
            )
        )

    def models_of(self, model: Model, python: str) -> list[Model]:
        """The models that a recipe with WRITES_MANY writes. It is no part of a cell, so no pin applies to
        it.
        """
        if not model.recipe or not model.recipe.writes_many or self.settings.dry:
            return [model]
        recipe, title = model.recipe, f"write the models of {model.name}"
        try:
            environment = self.environment(
                Needs(python, (*recipe.requirements, "onnx", "numpy"), as_of=recipe.as_of)
            )
        except Unavailable as error:
            raise MachineError(f"{model.where}: {model.name} cannot write its models: {error}") from None
        given = stage_steps.recipe_call(model, self._sources)
        step = Step(
            "export", "export_many", environment, *given, title, stage_steps.limits(model, registry.EXPORT)
        )
        if not (made := self.made_by(step, "models", "")):
            raise InputError(f"{model.where}: {model.name} wrote no models: {self.outcome(step).message}")
        plain = replace(model, recipe=None, source="", options={**model.options, registry.EXPORT.name: {}})
        return [
            replace(
                plain,
                name=folder.name,
                path=folder / MODEL,
                inputs=tuple(folder.glob("inputs.npz")),
                expected=tuple(folder.glob("expected.npz")),
            )
            for folder in sorted(self.path(made).iterdir())
        ]

    def pass_names(self, cell: Cell, stage: Stage, pass_list: PassList) -> dict[str, list[str]]:
        """The names that an option of the stage's tool takes, each with the spellings that it may have."""
        try:
            environment = self._provider.provide(needs.of_stage(cell, stage)).environment
        except Unavailable:
            return {}
        tool = cell.tool(stage).name
        model = self.trace(cell).taken.get(stage.name) if pass_list.of_model else None
        if pass_list.of_model and not model:
            return {}
        given, options = ({"model": model}, {"action": stage.action or stage.name}) if model else ({}, {})
        step = Step(tool, pass_list.action, environment, given, options, f"list the passes of {tool}")
        return dict(self._steps.outcome(step).details.get("passes", {}))

    def _run(self, cell: Cell, priority: int, fresh: bool) -> CellRun:
        parts = self._provider, self._steps, self._sources, self._references, self._snapshot
        return take_through(CellRun(*parts, take_through, cell, priority, fresh))

    def _refuse_shadowed(self, trace: Trace) -> None:
        """Python prefers the folder's copy of a package, so its releases would all seem to be OK."""
        for name, label in trace.shadowed.items():
            if self._shadowed.setdefault(name, label) != label:
                raise InputError(
                    f"the command's folder has its own {name}, which would hide every release of it",
                    f"run the command in another folder; or, if that copy is meant, give {name} one version",
                )

    def trace(self, cell: Cell, priority: int = 0, fresh: bool = False) -> Trace:
        for _ in range(4):
            process.check_cancelled()
            with contextlib.suppress(InputLost):
                trace = self._run(cell, priority, fresh).trace
                self.environments.update((x.id, x.info) for x in trace.environments)
                self._refuse_shadowed(trace)
                return trace
        raise MachineError(f"files of {cell.model.name} keep changing or vanishing while they are used")

    def measure(
        self, cells: Sequence[Cell], fresh: bool = False, done: Callable[[Measured], None] = lambda _: None
    ) -> list[Measured]:
        # Most threads wait for a step that their cells share, so there are many more than cores.
        threads = 256 if self.settings.scheduler else max(32, 8 * self.settings.jobs)
        lock = threading.Lock()
        timed = [cell for cell in cells if cell.has(Role.BENCHMARK)]
        traces: dict[Hashable, Trace] = {}
        found: dict[Hashable, Measured] = {}

        def conclude(trace: Trace) -> None:
            measured = cell_results.measured(trace, self.environments)
            with lock:
                self._measured[measured.id] = found[trace.cell.key] = measured
                done(measured)

        def follow(cell: Cell, priority: int) -> None:
            trace = self.trace(cell, priority, fresh)
            if cell.has(Role.BENCHMARK):
                traces[cell.key] = trace
            else:
                conclude(trace)

        everyone = {x.key: x for x in (*cells, *(x for cell in timed for x in cell.baselines))}.values()
        process.in_parallel((functools.partial(follow, x, at) for at, x in enumerate(everyone)), threads)
        # Nothing is resolved, installed or executed beside a benchmark.
        for trace in sampling.finish(self._steps, timed, traces):
            conclude(trace)
        return [found[cell.key] for cell in cells]
