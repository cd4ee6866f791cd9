"""What `watch.json` has: all that a night hands on to the next."""

from typing import Literal

from harness.results.format import (
    Bisection,
    CellResult,
    EnvironmentInfo,
    Night,
    Record,
    StageResult,
    Status,
    StoredFinding,
)

NIGHTS = "nights"
"""The folder under `--out` that has a folder for each night."""
UNFINISHED = "unfinished"
"""The name of a night's folder until the night counts."""
LOCK, WATCH = "lock", "watch.json"


class RememberedCell(Record):
    """How a cell ended last night, and how it ended when it was last tested."""

    status: Status
    tested: Status | None = None
    failed: list[StageResult] = []
    known: bool = False
    slot: str = ""
    other_slots: list[str] = []
    place: list[str] = []
    kin: str = ""
    formerly: list[str] = []


class GoodNight(Record):
    night: str
    as_of: str | None
    cell: CellResult


class NightState(Record):
    format: Literal[1] = 1
    tool: str = ""
    """A hash of the code of the onnx-matrix that ran the night."""
    given: dict[str, str] = {}
    """By model, a hash of its options, inputs and expected outputs."""
    memories: dict[str, RememberedCell] = {}
    """By cell id. The last cell of each slot is also there under the slot."""
    last_good: dict[str, GoodNight] = {}
    """By cell id and by slot, the cell on the last night on which it was OK."""
    fastest: dict[str, GoodNight] = {}
    """By slot, the cell with a benchmark on the night on which its latency was least."""
    references: dict[str, str] = {}
    """By model, the environment that gave the baseline's reference outputs."""
    environments: dict[str, EnvironmentInfo] = {}
    findings: list[StoredFinding] = []
    """From earlier nights' bisections, for failures that last."""
    bisections: list[Bisection] = []
    stale_known: list[str] = []
    history: list[Night] = []
