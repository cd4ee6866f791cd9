"""Very many small models under two releases of onnxsim, beside a plain loop."""

import os
import sys
from pathlib import Path

from benchmarks import generated, workloads
from benchmarks.race import forget_results
from benchmarks.timing import timed_lines
from harness.cache import Cache
from harness.report.loading import load_results

_RELEASES, _DAY = ("0.6.5", "0.8.1"), "2026-12-30"
_BESIDE = {"onnxruntime": "1.22.1"}
_WITH_MEMORY = (
    "import resource; from harness.cli.main import main; main();"
    "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)"
)


def race(work: Path, cache: Cache, count: int) -> str:
    """Both begin with the graphs written and the environments built, and must agree on every graph."""
    _ours(work, cache, 4)
    seconds, processor, megabytes = _ours(work, cache, count)
    cells, folders, theirs = load_results(work / "many").cells, generated.graphs(cache, count), 0.0
    for release in _RELEASES:
        pins = [f"{name}=={version}" for name, version in (_BESIDE | {"onnxsim": release}).items()]
        generated.wrong(command := generated.loop(cache, "onnxsim", pins, _DAY), folders[:4])
        theirs -= _processor_seconds()
        wrong = generated.wrong(command, folders)
        theirs += _processor_seconds()
        ours = {x.model for x in cells if x.versions["onnxsim"] == release and x.status != "OK"}
        if differing := ours ^ wrong.keys():
            raise SystemExit(f"under onnxsim {release}, the loop disagrees on {sorted(differing)}")
    return (
        f"{count:,} models: {len(cells):,} cells agree; {seconds:.0f} s, {megabytes} MB, {processor:.0f} s "
        f"of processor time against the loop's {theirs:.1f} s: {processor / theirs:.1f} times as much"
    )


def _ours(work: Path, cache: Cache, count: int) -> tuple[float, float, str]:
    """The seconds, the processor's seconds, and the megabytes of the command's own process."""
    matrix = {
        "python": generated.PYTHON,
        "as_of": _DAY,
        "models": ["generated_graphs"],
        "packages": _BESIDE | {"onnxsim": _RELEASES},
        "options": {"export": {"count": count}, "compare": {"rtol": 1e-2, "atol": 1e-3}},
    }
    flags = f"--cache-dir={cache.root}", f"--out={work / 'many'}"
    command = [sys.executable, "-c", _WITH_MEMORY, "run", str(workloads.write(work, "many", matrix)), *flags]
    forget_results(cache)
    generated.graphs(cache, count)
    before = _processor_seconds()
    seconds, lines = timed_lines(command)
    return seconds, _processor_seconds() - before, lines[-1][1].strip()


def _processor_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system
