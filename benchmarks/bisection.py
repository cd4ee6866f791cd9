"""Bisect a script over one package's releases, with onnx-matrix and with a shell loop over `uv run`.

The loop stops at the boundary. onnx-matrix prints it there too, and goes on to repeat both sides, to rule
out other packages, and to look for a fix and a cure, so it runs the script more often.
"""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from benchmarks import workloads
from benchmarks.race import BASELINES, forget_results
from benchmarks.timing import median_run, seconds_until, timed, timed_lines
from harness.cache import Cache
from harness.envs import workers
from harness.envs.interpreters import Interpreters
from harness.envs.uv import Uv
from harness.index import config
from harness.report.loading import load_results

_PYTHON, _NUMPY = "3.10", "numpy==1.26.4"
_SCRIPT = """\
import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession("pool.onnx", providers=["CPUExecutionProvider"])
(y,) = session.run(None, dict(np.load("pool-in.npz")))
np.testing.assert_allclose(y, np.load("pool-out.npz")["y"], rtol=1e-3)
"""


@dataclass(frozen=True)
class Search:
    seconds: float
    first_seconds: float
    """Until the release is first named."""
    first_bad: str
    runs: int
    """Of the script."""


def race(work: Path, cache: Cache) -> tuple[Search, Search]:
    """Ours and the loop's. Each has searched once before, so that its environments are built."""
    folder = work / "bisection"
    folder.mkdir(exist_ok=True)
    workloads.faulty_models(folder)
    (folder / "check.py").write_text(_SCRIPT)
    python = Interpreters(Uv(config.discover(), offline=False), cache).obtain(_PYTHON, download=True).path
    ours = _median(lambda: _ours(folder, cache))
    loop = _median(lambda: _loop(folder, python))
    if ours.first_bad != loop.first_bad:
        raise SystemExit(f"the shell loop blames {loop.first_bad} and we blame {ours.first_bad}")
    return ours, loop


def _median(search: Callable[[], Search]) -> Search:
    search()
    return median_run(search, lambda found: found.seconds)


def _ours(folder: Path, cache: Cache) -> Search:
    forget_results(cache)
    good, *_, bad = workloads.RUNTIME_RELEASES
    command = [sys.executable, "-m", "harness", "bisect", f"--cache-dir={cache.root}", "--out=out"]
    command += [f"--good=onnxruntime=={good}", f"--bad=onnxruntime=={bad}"]
    command += [f"--python={_PYTHON}", f"--with={_NUMPY}", "--", "python", "check.py"]
    seconds, lines = timed_lines(command, cwd=folder)
    (finding,) = (x for x in load_results(folder / "out").findings if x.kind == "introduced")
    runs = sum("] run the test" in line for _, line in lines)
    return Search(seconds, seconds_until(lines, "Suspected"), str(finding.first_bad), runs)


def _loop(folder: Path, python: str) -> Search:
    command = [str(BASELINES / "bisect.sh"), "onnxruntime", " ".join(workloads.RUNTIME_RELEASES)]
    command += [f"--python={python}", f"--with={_NUMPY}", "python", "check.py"]
    path = os.pathsep.join([os.path.dirname(find_uv_bin()), *os.get_exec_path()])
    seconds, output = timed(command, cwd=folder, env=os.environ | workers.SETTINGS | {"PATH": path})
    first_bad, runs = output.split()
    return Search(seconds, seconds, first_bad, int(runs))
