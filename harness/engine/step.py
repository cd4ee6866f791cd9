"""A step: one stage, in one environment, on one input."""

import functools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import files
from harness.engine.store import Artefact
from harness.engine.worker_code import code_digest
from harness.engine.workplace import Snapshot
from harness.envs.base import Environment


@dataclass(frozen=True)
class UserCommand:
    """What is particular to a step that runs the user's own command."""

    snapshot: Snapshot
    serial: bool
    reusable: bool
    """Whether the step's key covers all that the command reads, so that its outcome may be stored."""
    keeps_files: bool
    """Whether the files that it writes are kept, even if they cannot be compared."""
    helper: Path | None = None
    """For a notebook, the folder that has IPython."""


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
    repeat: int = 0
    """Numbers the further executions of one step, so that each has a record of its own."""
    command: UserCommand | None = None
    is_sample: bool = False
    """Whether it is one of many executions, each of which is measured."""
    is_timing: bool = False
    """Whether its outcome is a time, which no later job may set against one of its own."""
    run: "Step | None" = None
    """For a load, the run that will follow and that begins with the same work."""

    @property
    def timeout(self) -> float:
        return float(self.limits.get("timeout", 1800))

    @property
    def memory_limit(self) -> int | None:
        return int(self.limits.get("memory", 0) * 2**30) or None

    @property
    def is_serial(self) -> bool:
        return bool(self.command and self.command.serial)

    @property
    def reusable(self) -> bool:
        return not self.is_timing and (not self.command or self.command.reusable)

    @property
    def process(self) -> int | None:
        """The number of the supervisor that may fork it, or None if it needs one to itself.

        Forks of one supervisor share its addresses, and so any crash or speed that depends on those. So no
        two executions of a step have the same. The user's command is a new process anyway, and our own
        environment is not under test.
        """
        if self.command or self.environment.info.kind == "own":
            return 0
        return None if self.is_sample else self.repeat

    @functools.cached_property
    def key(self) -> str:
        inputs = {name: (artefact.digest, artefact.entry) for name, artefact in self.inputs.items()}
        folder = self.command and self.command.snapshot.folder
        what = [code_digest(self.module), self.action, self.environment.id, inputs]
        return files.digest([*what, self.options, self.limits, self.device, self.repeat, folder])[:32]
