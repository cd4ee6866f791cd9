"""Count how often a bisection between two large freeze files runs the user's script."""

import importlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.cache import Cache
from harness.index import config

PACKAGES, DIFFERING, RELEASES = 150, 40, 20
# Which of the differing packages is the culprit, and its first bad release.
PLACES = ((0, 2), (17, 11), (39, 20))


def count(culprit: int, first_bad: int, cache: Cache) -> int:
    """The bad end has the newest releases, which depend on nothing, so no run is for a fix or a cure."""
    names = [f"made-up-{number:03}" for number in range(PACKAGES)]
    with (
        importlib.import_module("tests.local_index").LocalIndex() as index,
        tempfile.TemporaryDirectory() as name,
    ):
        folder = Path(name)
        newest = {x: RELEASES if at < DIFFERING else 1 for at, x in enumerate(names)}
        for package, last in newest.items():
            for release in range(1, last + 1):
                index.publish(package, str(release))
        (folder / "good.txt").write_text("".join(f"{x}==1\n" for x in names))
        (folder / "bad.txt").write_text("".join(f"{x}=={last}\n" for x, last in newest.items()))
        (folder / "repro.py").write_text(
            f"import {names[culprit].replace('-', '_')} as lib\nassert int(lib.__version__) < {first_bad}\n"
        )
        command = [sys.executable, "-m", "harness", "bisect", "--good=good.txt", "--bad=bad.txt", "--json"]
        command += [f"--cache-dir={cache.root}", "--", "python", "repro.py"]
        variables = os.environ | {"UV_INDEX": index.url, "UV_DEFAULT_INDEX": config.discover().default}
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, check=True)
        (finding,) = (results := json.loads(done.stdout))["findings"]
        if (finding["package"], finding["first_bad"]) != (names[culprit], str(first_bad)):
            raise SystemExit(f"the bisection gave a wrong answer: {finding['summary']}")
        return int(results["steps"]["executed"])
