"""What the engine knows of an environment."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Protocol

from harness.results.format import EnvironmentInfo

WORKER = Path(__file__).resolve().parent.parent / "worker"
NEARLY_FULL = 4 << 20

Say = Callable[[str], None]


@dataclass(frozen=True)
class Workplace:
    """Where one execution of the user's command runs."""

    folder: Path
    """The user's folder, or its copy."""
    way: str
    shared: tuple[Path, ...]
    """What is written for real."""
    variables: dict[str, str | None]
    private: tuple[Path, ...] = ()
    """The folders that were made for this execution."""
    linked: tuple[Path, ...] = ()
    """What the command only reads, and a container has to be given."""


@dataclass(frozen=True)
class WorkerCall:
    """One call of the worker. It leaves `result.json`, `log.txt` and `out/` in `work`."""

    work: Path
    module: str
    action: str
    inputs: dict[str, Path]
    options: dict[str, Any]
    timeout: float
    memory: int | None = None
    """The user's limit in bytes; without one, the machine's applies."""
    place: Workplace | None = None
    """For a call that runs the user's command."""
    process: int | None = 0
    """Calls with the same number may be forks of one process. None asks for a new one."""

    def write(self, place: Callable[[Path], str] = str) -> None:
        inputs = {name: place(path) for name, path in self.inputs.items()}
        task = {"module": self.module, "action": self.action, "inputs": inputs, "options": self.options}
        task["place"] = asdict(self.place) if self.place else {}
        self.work.mkdir(parents=True, exist_ok=True)
        (self.work / "task.json").write_text(json.dumps(task, default=str), encoding="utf-8")


@dataclass(frozen=True)
class Exit:
    returncode: int
    stopped: str | None = None
    """`timeout` or `memory`, if it was we who ended the process."""
    least_room: int | None = None
    """The fewest bytes that were seen free on the disk while it ran, if that was watched."""
    written: int = 0

    @property
    def ran_out_of_room(self) -> bool:
        return self.least_room is not None and self.least_room < NEARLY_FULL


class Environment(Protocol):
    """It can be pickled, and then used on another machine that shares the cache."""

    @property
    def id(self) -> str:
        """A hash of everything in the environment that can change an outcome."""

    @property
    def info(self) -> EnvironmentInfo: ...

    def ensure(self, say: Say) -> None:
        """Make it ready to run calls, or raise `Unavailable` or `MachineError`."""

    def run(self, call: WorkerCall) -> Exit: ...

    def discard_if_damaged(self, since: float, bad_bytecode: bool = False) -> bool:
        """Whether its files were damaged at some time after `since`. If so, `ensure` builds it again."""
