"""Bisect a real project's tests between two freeze files, with onnx-matrix and with a shell script.

The script halves the packages and then the releases, and runs all the tests each time. Both have to blame
the same release.
"""

import os
import re
import sys
from pathlib import Path

from packaging.version import Version
from uv import find_uv_bin

from benchmarks import sdists
from benchmarks.race import BASELINES, forget_results
from benchmarks.timing import seconds_until, timed, timed_lines
from harness.cache import Cache
from harness.envs import workers
from harness.envs.interpreters import Interpreters
from harness.envs.uv import Uv
from harness.index import config
from harness.index.catalogue import Index
from harness.report.loading import load_results

_PYTHON, _PROJECT, _VERSION, _CULPRIT = "3.10", "skl2onnx", "1.19.1", "protobuf"
_DAYS = {"good": "2025-06-30", "bad": "2026-03-15"}
# The suite needs these releases. All else moves with the day.
_NEEDS = f"{_PROJECT}=={_VERSION} onnx==1.18.0 scikit-learn==1.6.1 onnxruntime==1.22.0 pandas==2.3.0 pytest"
# Some of the files that begin with c fail without an English locale, and the script needs a green suite.
_TESTS = "tests/test_sklearn_[abd-g]*.py"


def race(work: Path, cache: Cache) -> str:
    """Each runs once. uv has the wheels by then only if an earlier benchmark has fetched them."""
    folder = work / "suite"
    sdists.download(_PROJECT, _VERSION, "tests", folder)
    python = Interpreters(Uv(config.discover(), offline=False), cache).obtain(_PYTHON, download=True).path
    for name, day in _DAYS.items():
        (folder / "needs.in").write_text("\n".join(_NEEDS.split()))
        how = f"--python={python}", f"--exclude-newer={day}", "--no-header", "--no-annotate", "--quiet"
        timed(
            [find_uv_bin(), "pip", "compile", "needs.in", *how, "-o", f"{name}.txt", "--upgrade"], cwd=folder
        )
    test = ["python", "-m", "pytest", "-q", *sorted(str(x.relative_to(folder)) for x in folder.glob(_TESTS))]

    forget_results(cache)
    command = [sys.executable, "-m", "harness", "bisect", f"--cache-dir={cache.root}", "--out=../suite-out"]
    seconds, lines = timed_lines(
        [*command, "--good=good.txt", "--bad=bad.txt", f"--python={_PYTHON}", "--", *test], cwd=folder
    )
    finding, *_ = load_results(work / "suite-out").findings

    path = os.pathsep.join([os.path.dirname(find_uv_bin()), *os.get_exec_path()])
    command = [
        str(BASELINES / "halve.sh"),
        "good.txt",
        "bad.txt",
        _releases(folder, cache),
        f"--python={python}",
        *test,
    ]
    theirs, output = timed(command, cwd=folder, env=os.environ | workers.SETTINGS | {"PATH": path})
    if output.split() != [finding.package, finding.first_bad]:
        raise SystemExit(f"the shell script blames {output} and we say: {finding.summary}")
    named, confirmed = (seconds_until(lines, words) for words in ("Suspected", "Confirmed"))
    return (
        f"{_PROJECT}'s tests: both blame {output.strip()}; named after {named:.0f} s, confirmed after "
        f"{confirmed:.0f} s, done after {seconds:.0f} s; the script {theirs:.0f} s: {theirs / confirmed:.2f}x"
    )


def _releases(folder: Path, cache: Cache) -> str:
    texts = ((folder / f"{name}.txt").read_text() for name in _DAYS)
    good, bad = (Version(re.findall(rf"(?m)^{_CULPRIT}==(.*)", text)[0]) for text in texts)
    releases = Index(config.discover(), cache, offline=False).releases(_CULPRIT)
    return " ".join(x.version for x in releases if x.regular and good <= Version(x.version) <= bad)
