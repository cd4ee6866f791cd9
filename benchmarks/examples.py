"""Put real packages' own example scripts through the gate, across a year's upgrade."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from benchmarks import sdists
from harness.cache import Cache
from harness.report.loading import load_results
from harness.words import headline

_DAYS = "2024-12-01", "2025-12-01"
_EACH = 5


class Examples(NamedTuple):
    version: str
    """The release of the first day, whose sdist has them."""
    folder: str
    needs: tuple[str, ...] = ()


_PACKAGES = {
    "networkx": Examples("3.4.2", "examples/graph", ("matplotlib", "numpy", "scipy")),
    "scikit-learn": Examples("1.5.2", "examples/feature_selection", ("matplotlib", "pandas")),
    "pyparsing": Examples("3.2.0", "examples"),
    "sympy": Examples("1.13.3", "examples/beginner"),
    "skl2onnx": Examples("1.17.0", "docs/examples", ("onnxruntime", "pandas", "matplotlib")),
    "scikit-image": Examples("0.24.0", "doc/examples/numpy_operations", ("matplotlib",)),
}


def run(work: Path, cache: Cache) -> None:
    """It takes the first scripts of each folder by name, and prints the reason for each exit code but 0."""
    codes: Counter[int] = Counter()
    for package, examples in _PACKAGES.items():
        sdists.download(package, examples.version, examples.folder, work / package)
        folder = work / package / examples.folder
        for script in sorted(folder.glob("[!_]*.py"))[:_EACH]:
            out = work / f"{package}-out"
            flags = [
                f"--from={_DAYS[0]}",
                f"--to={_DAYS[1]}",
                "--python=3.11",
                f"--out={out}",
                f"--cache-dir={cache.root}",
            ]
            flags += [f"--with={name}" for name in (package, *examples.needs)]
            command = [sys.executable, "-m", "harness", "upgrade", *flags, "--", "python", script.name]
            code = subprocess.run(
                command, cwd=folder, env=os.environ | {"MPLBACKEND": "agg"}, capture_output=True
            ).returncode
            codes[code] += 1
            results = load_results(out)
            reasons = [f"{x.package}: {headline(x.message)}" for x in results.findings] or [results.verdict]
            print(f"{package} {script.name}: exit {code}", *(reasons if code else ()), sep="\n  ", flush=True)
    print(f"{codes.total()} examples, by exit code: {dict(codes)}")
