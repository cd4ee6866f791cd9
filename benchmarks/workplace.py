"""How long it takes to copy a command's folder, and to put it back after a run."""

import os
import statistics
import tempfile
import time
from pathlib import Path

from harness.engine import workplace

_FILES, _BYTES_EACH = 10_000, 100_000


def measure(work: Path) -> tuple[float, float]:
    """The seconds before the first run, and the median of those after a run that changes 30 files."""
    with tempfile.TemporaryDirectory(dir=work) as temporary:
        folder, scratch = Path(temporary, "project"), Path(temporary, "scratch")
        names = [f"part{at % 100}/file{at}" for at in range(_FILES)]
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(os.urandom(_BYTES_EACH))
        scratch.mkdir()
        started, laps = time.perf_counter(), list[float]()
        snapshot = workplace.take_snapshot(folder, (), scratch, scratch, lambda folder, names: ())
        for number in range(11):
            with workplace.lent(snapshot, scratch / f"written{number}") as copy:
                laps += [] if number else [time.perf_counter() - started]
                for at in range(10):
                    (copy / names[at]).write_text("changed")
                    (copy / names[-1 - at]).unlink()
                    (copy / f"new{at}").write_text("new")
                started = time.perf_counter()
            laps.append(time.perf_counter() - started)
    return laps[0], statistics.median(laps[1:])
