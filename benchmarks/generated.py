"""The canary's graphs as files, and what a plain loop says of them."""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from uv import find_uv_bin

from benchmarks.race import BASELINES
from benchmarks.timing import timed
from harness.cache import Cache
from harness.engine.engine import Settings, open_engine
from harness.envs import workers
from harness.envs.interpreters import Interpreters
from harness.envs.uv import Uv
from harness.index import config
from harness.spec import shipped
from harness.spec.reader import read_matrix

PYTHON = "3.11"


def graphs(cache: Cache, count: int) -> list[Path]:
    """A folder for each, with the model, its inputs and its right outputs. They lie in the cache."""
    with open_engine(Settings(cache, 1), lambda _: None) as engine:
        (recipe,) = read_matrix(str(shipped.find_matrix("canary"))).models
        models = engine.models_of(replace(recipe, options={"export": {"count": count}}), PYTHON)
    return [model.path.parent for model in models if model.path]


def loop(cache: Cache, tool: str, pins: Sequence[str], day: str) -> list[str]:
    """The loop's command, to which the graphs' folders are added."""
    python = Interpreters(Uv(config.discover(), offline=False), cache).obtain(PYTHON, download=True).path
    how = "--quiet", "--no-project", "--no-build", f"--python={python}", f"--exclude-newer={day}T23:59:59Z"
    module = "onnxscript.optimizer" if tool == "onnxscript" else tool
    needs = (f"--with={pin}" for pin in pins)
    return [find_uv_bin(), "run", *how, *needs, "python", str(BASELINES / "scan.py"), module]


def wrong(command: Sequence[str], folders: Sequence[Path]) -> dict[str, str]:
    """By graph, what went wrong."""
    names, env = [folder.name for folder in folders], os.environ | workers.SETTINGS
    _, output = timed([*command, *names], accepted=(0, 1), env=env, cwd=folders[0].parent)
    if not output.endswith("done\n"):
        return dict.fromkeys(names, "it does not install or import")
    return dict(json.loads(line) for line in output.splitlines() if line.startswith('["'))
