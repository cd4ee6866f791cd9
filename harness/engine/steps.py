"""Run a step unless its outcome is known.

Under onnxruntime a run begins by loading the model, so the run is executed first and stands in for the
load, where it shows how the load alone would end.
"""

import threading
from dataclasses import replace
from pathlib import Path

from harness.engine import variables
from harness.engine.execution import InputLost, Order
from harness.engine.journal import Journal
from harness.engine.local import LocalScheduler, Scheduler
from harness.engine.step import Step
from harness.engine.store import Artefact, Outcome, Store
from harness.envs import existing, host
from harness.errors import Unavailable
from harness.once import Once


class Steps:
    """Without a scheduler nothing runs: a step that is not stored is only noted as `planned`."""

    def __init__(
        self,
        store: Store,
        scratch: Path,
        scheduler: Scheduler | None,
        rerun: bool = False,
        journal: Journal | None = None,
    ) -> None:
        self.store = store
        self._scratch = scratch
        self.scheduler = scheduler
        self._rerun, self._journal = rerun, journal
        self._variables = scheduler.variables() if scheduler else variables.current()
        self._fingerprint = variables.fingerprint(self._variables)
        self._outcomes: Once[Outcome] = Once()
        self._locks: Once[threading.Lock] = Once()
        self.seen: dict[str, Outcome] = {}
        self.titles: dict[str, str] = {}
        self.executions: list[str] = []
        self.planned: set[str] = set()

    def gpus(self) -> str:
        return self.scheduler.gpus() if self.scheduler else host.gpu()

    def expect_own(self, module: str) -> None:
        """Say that a step of this task is likely to follow, in the harness's own environment."""
        if isinstance(self.scheduler, LocalScheduler):
            existing.start_own_early(module)

    def outcome(self, step: Step, priority: int = 0, fresh: bool = False) -> Outcome:
        """With `fresh`, a stored outcome counts only if it had the present environment variables."""
        try:
            found = self._outcomes.get(step.key, lambda: self._stored(step) or self._execute(step, priority))
        except InputLost:
            self._outcomes.forget(step.key)
            raise
        if fresh and found.variables != self._fingerprint:
            with self._locks.get(step.key, threading.Lock):
                if (found := self.outcome(step, priority)).variables != self._fingerprint:
                    self._outcomes.put(step.key, found := self._execute(step, priority))
        return found

    def known(self, step: Step) -> Outcome | None:
        """The outcome that this job has seen, or the stored one."""
        return self.seen.get(step.key) or self._stored(step)

    def artefact(self, step: Step, outcome: Outcome, name: str, entry: str) -> Artefact | None:
        if step.key in self.planned:
            return Artefact(f"{name} of {step.key}", entry, 0)
        if name not in outcome.outputs:
            return None

        def remake() -> None:
            with self._locks.get(step.key, threading.Lock):
                if not self.store.has(outcome.outputs[name]["digest"]):
                    self._outcomes.put(step.key, self._execute(step, 0))

        return Artefact(entry=entry, remake=remake, **outcome.outputs[name])

    def path(self, artefact: Artefact) -> Path:
        """The artefact's entry on disk. It is made again if it was pruned or damaged."""
        if not self.store.has(artefact.digest):
            artefact.remake()
            if not self.store.has(artefact.digest):
                raise InputLost
        return self.store.folder(artefact.digest) / artefact.entry

    def _stored(self, step: Step) -> Outcome | None:
        outcome = self.store.outcome(step.key) if step.reusable and not self._rerun else None
        if not outcome and self._journal and step.command and not step.is_timing and not self._rerun:
            outcome = self._journal.outcome([step.key, step.command.snapshot.state])
        if not outcome or (outcome.status == "N/A" and outcome.system != host.system_state()):
            return None
        if outcome.read != self._read(step, outcome.asked):
            return None
        self.seen[step.key], self.titles[step.key] = outcome, step.title
        return outcome

    def _read(self, step: Step, asked: list[str]) -> str:
        """What the user's command asks for cannot be watched, so it depends on every variable."""
        names = self._variables if step.command else asked
        return variables.read_by(self._variables, names, step.environment.info)

    def _execute(self, step: Step, priority: int) -> Outcome:
        self.titles[step.key] = step.title
        if not self.scheduler:
            self.planned.add(step.key)
            return Outcome("OK", details={"cases": [{"shapes": {}, "made_up": False}]})
        try:
            outcome = self._load_within_run(self.scheduler, step, priority)
            outcome = outcome or self.scheduler.run(self.order(step), priority, step.title)
        except Unavailable as error:
            return Outcome("N/A", str(error), lasting=False, variables=self._fingerprint)
        return self.record(step, outcome)

    def _load_within_run(self, scheduler: Scheduler, load: Step, priority: int) -> Outcome | None:
        """Execute the run in the load's place. Gives None unless that shows how the load alone would end."""
        run = load.run
        if not run or (run.limits, run.repeat) != (load.limits, load.repeat) or self.known(run):
            return None
        ran = scheduler.run(replace(self.order(run), load_key=load.key), priority, f"load and {run.title}")
        if ran.loaded is None:
            return ran
        self._outcomes.get(run.key, lambda: self.record(run, ran))
        # A later crash may come from closing the session, and a line of the log from either stage.
        if ran.status != "OK" or ran.log:
            return None
        return replace(ran, seconds=ran.loaded, loaded=None, outputs={})

    def record(self, step: Step, outcome: Outcome) -> Outcome:
        """Note an execution's outcome, and store it if it will last."""
        self.titles[step.key] = step.title
        asked = variables.worth_noting(outcome.asked)
        read = self._read(step, asked)
        outcome = self.seen[step.key] = replace(outcome, asked=asked, read=read, variables=self._fingerprint)
        self.executions.append(step.key)
        if outcome.lasting and step.reusable:
            self.store.remember(step.key, outcome)
        elif outcome.lasting and self._journal and step.command:
            self._journal.remember([step.key, step.command.snapshot.state], outcome)
        if step.repeat and outcome.status == "OK":
            self._forget_if_starved(replace(step, repeat=0))
        return outcome

    def _forget_if_starved(self, step: Step) -> None:
        """A time-out that did not come again says nothing of the versions, so the next job tries anew."""
        if (stored := self.store.outcome(step.key)) and stored.starved:
            self.store.forget(step.key)

    def order(self, step: Step) -> Order:
        """The step for a scheduler. Its inputs are made again if they are gone."""
        for artefact in step.inputs.values():
            self.path(artefact)
        return Order(step.key, step, self.store, self._scratch)
