"""What a task is given, and the exceptions that end it as NG or N/A."""

import os
import shutil
import time
from typing import Any, Dict, List, Optional

GPU_ADVICE = "ONNX_MATRIX_GPU_ADVICE"
"""In a container, this variable says what the engine needs in order to pass a GPU in."""


class Untestable(Exception):
    """The stage cannot be tried here. The message gives the reason and the cure."""


class MachineFault(Untestable):
    """The machine's present state kept the stage from being tried, so the outcome is not stored."""


class CannotBegin(Untestable):
    """A program or a module that the command needs is not there. That is a loss where it was there before."""


class BadInput(Exception):
    """A file or an option from the user is wrong."""


class StageFailed(Exception):
    """The stage ran and failed without an exception of the package's own."""

    def __init__(
        self, kind: str, message: str, operator: Optional[str] = None, node: Optional[str] = None
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.operator = operator
        self.node = node


class Task:
    """One step's inputs and options, and the place for what it makes and learns."""

    def __init__(self, work: str, description: Dict[str, Any]) -> None:
        self.work = work
        self.started = time.monotonic()
        self.inputs: Dict[str, str] = description["inputs"]
        self.options: Dict[str, Any] = description["options"]
        self.place: Dict[str, Any] = description.get("place", {})
        self.folder: str = self.place.get("folder", "")
        self.runs_recipe = False
        self.tests: Dict[str, Any] = {}
        self.details: Dict[str, Any] = {}
        self.notes: List[str] = []

    def output(self, artefact: str, filename: str) -> str:
        """Where to write `filename`. All that lands in its folder becomes one artefact."""
        folder = os.path.join(self.work, "out", artefact)
        os.makedirs(folder, exist_ok=True)
        return os.path.join(folder, filename)

    def copy_of(self, name: str) -> str:
        """The path of an input in a copy of its folder, for code that may write into it or beside it."""
        folder, filename = os.path.split(self.inputs[name])
        copy = os.path.join(self.work, name)
        shutil.copytree(folder, copy, copy_function=shutil.copyfile)
        os.chmod(copy, 0o700)
        return os.path.join(copy, filename)

    def begin(self) -> None:
        """Mark the set-up as done: from here on a crash or a hang is the stage's failure."""
        open(os.path.join(self.work, "begun"), "w").close()

    def loaded(self) -> None:
        """Note that a run has done all that a load does, and after how long. The note outlasts a crash."""
        with open(os.path.join(self.work, "loaded"), "w") as file:
            file.write(str(time.monotonic() - self.started))

    def resume_set_up(self) -> None:
        """Mark what follows, up to `begin`, as set-up: a crash there is not the model's fault."""
        os.remove(os.path.join(self.work, "begun"))
