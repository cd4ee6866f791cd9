"""Key a step, and run it unless its outcome is known."""

import functools
import re
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import files
from harness.engine.execution import InputLost, Order
from harness.engine.local import Scheduler
from harness.engine.store import Artefact, Outcome, Store
from harness.envs import host
from harness.envs.base import WORKER, Environment
from harness.errors import Unavailable
from harness.once import Once

_DEFAULT_TIMEOUT = 1800.0


@dataclass(frozen=True)
class Step:
    module: str
    action: str
    environment: Environment
    inputs: dict[str, Artefact]
    options: dict[str, Any]
    title: str
    limits: dict[str, Any] = field(default_factory=dict)
    memory_estimate: int = 200 << 20
    device: str | None = None
    """For a step that wants a GPU, the GPUs and drivers that there are."""

    @functools.cached_property
    def key(self) -> str:
        inputs = {name: (artefact.digest, artefact.entry) for name, artefact in self.inputs.items()}
        code = _code_digest(self.module)
        return files.digest(
            [code, self.action, self.environment.id, inputs, self.options, self.limits, self.device]
        )[:32]


@functools.cache
def _code_digest(module: str) -> str:
    """Of the task's file and all of the worker that it imports."""
    sources = [WORKER / "tasks" / f"{module}.py", WORKER / "step.py"]
    for source in sources:
        for base, names in re.findall(
            r"^ *from \.+(\w*) import (.*)", source.read_text(encoding="utf-8"), re.MULTILINE
        ):
            imported = (WORKER / f"{name.strip()}.py" for name in (base or names).split(","))
            sources += [path for path in imported if path not in sources]
    return files.digest([source.read_text(encoding="utf-8") for source in sources])


class Steps:
    """Without a scheduler nothing runs: a step that is not stored is only noted as `planned`."""

    def __init__(self, store: Store, scratch: Path, scheduler: Scheduler | None) -> None:
        self.store = store
        self._scratch = scratch
        self._scheduler = scheduler
        self._outcomes: Once[Outcome] = Once()
        self._locks: Once[threading.Lock] = Once()
        self.seen: dict[str, Outcome] = {}
        self.titles: dict[str, str] = {}
        self.executions: list[str] = []
        self.planned: set[str] = set()

    def gpus(self) -> str:
        return self._scheduler.gpus() if self._scheduler else host.gpu()

    def outcome(self, step: Step, priority: int = 0) -> Outcome:
        try:
            return self._outcomes.get(step.key, lambda: self._stored(step) or self._execute(step, priority))
        except InputLost:
            self._outcomes.forget(step.key)
            raise

    def afresh(self, step: Step, priority: int = 0) -> Outcome:
        """Run it again, past the cache, and leave its record as it is."""
        return self._execute(step, priority, remember=False)

    def artefact(self, step: Step, outcome: Outcome, name: str, entry: str) -> Artefact | None:
        if step.key in self.planned:
            return Artefact(f"{name} of {step.key}", entry, 0, lambda: None)
        if name not in outcome.outputs:
            return None

        def remake() -> None:
            with self._locks.get(step.key, threading.Lock):
                if not self.store.holds(outcome.outputs[name]["digest"]):
                    self._execute(step, 0)
                    self._outcomes.forget(step.key)

        return Artefact(entry=entry, remake=remake, **outcome.outputs[name])

    def path(self, artefact: Artefact) -> Path:
        """Its entry on disk, made again if it was pruned or damaged."""
        if not self.store.holds(artefact.digest):
            artefact.remake()
            if not self.store.holds(artefact.digest):
                raise InputLost
        return self.store.folder(artefact.digest) / artefact.entry

    def _stored(self, step: Step) -> Outcome | None:
        outcome = self.store.outcome(step.key)
        if not outcome or (outcome.status == "N/A" and outcome.system != host.system_state()):
            return None
        self.seen[step.key], self.titles[step.key] = outcome, step.title
        return outcome

    def _execute(self, step: Step, priority: int, remember: bool = True) -> Outcome:
        self.titles[step.key] = step.title
        if not self._scheduler:
            self.planned.add(step.key)
            return Outcome("OK", details={"cases": [{"shapes": {}, "made_up": False}]})
        for artefact in step.inputs.values():
            self.path(artefact)
        memory = step.limits.get("memory")
        order = Order(
            key=step.key if remember else f"{step.key}-again",
            store=self.store,
            scratch=self._scratch,
            environment=step.environment,
            module=step.module,
            action=step.action,
            inputs={name: (artefact.digest, artefact.entry) for name, artefact in step.inputs.items()},
            options=step.options,
            timeout=step.limits.get("timeout", _DEFAULT_TIMEOUT),
            memory_limit=int(memory * 2**30) if memory else None,
            memory_estimate=step.memory_estimate,
            gpu=bool(step.device),
        )
        try:
            outcome = self._scheduler.run(order, priority, step.title)
        except Unavailable as error:
            return Outcome("N/A", str(error), lasting=False)
        self.executions.append(step.key)
        if remember:
            self.seen[step.key] = outcome
            if outcome.lasting:
                self.store.remember(step.key, outcome)
        return outcome
