"""What it costs to keep one execution's writes from staying, in a small folder and in a large one."""

import os
import statistics
import tempfile
import time
from pathlib import Path

from harness import files
from harness.cache import Cache
from harness.engine import workplace
from harness.envs.base import WorkerCall
from harness.envs.existing import own_environment

_BYTES_EACH = 100_000
_CHANGES = (
    "for n in 0 1 2 3 4 5 6 7 8 9; do echo changed > part$n/file$n; rm part$n/file1$n; echo new > new$n; done"
)


def measure(work: Path, count: int) -> tuple[str, float, float]:
    """The way, the seconds before the first execution, and the median seconds of one that changes 30 files.

    That time is the whole step's, so it includes starting the command.
    """
    with tempfile.TemporaryDirectory(dir=work) as temporary:
        folder, cache = Path(temporary, "project"), Cache(Path(temporary, "cache"))
        for at in range(count):
            (folder / f"part{at % 10}").mkdir(parents=True, exist_ok=True)
            (folder / f"part{at % 10}/file{at}").write_bytes(os.urandom(_BYTES_EACH))
        os.sync()
        with cache.lease() as scratch:
            started, laps, environment = time.perf_counter(), list[float](), own_environment()
            snapshot = workplace.take_snapshot(folder, (), False, scratch, cache, lambda folder, names: ())
            for number in range(12):
                laps.append(time.perf_counter() - started)
                started = time.perf_counter()
                call = WorkerCall(
                    scratch / str(number), "confined", "run", {}, {"command": ["sh", "-ec", _CHANGES]}, 60
                )
                with workplace.prepared(call, snapshot, environment, cache) as placed:
                    environment.run(placed)
                assert '"status": "OK"' in (call.work / "result.json").read_text()
                files.remove_tree(call.work)
    return snapshot.way, laps[0], statistics.median(laps[2:])
