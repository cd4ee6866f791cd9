"""Environments that are already there and are never changed: the user's, and our own."""

import functools
import importlib.metadata
import json
import os
import platform
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from harness import files
from harness.envs import workers
from harness.envs.base import Exit, Say, WorkerCall
from harness.errors import Unavailable
from harness.results.format import EnvironmentInfo


@dataclass(frozen=True)
class ExistingEnvironment:
    id: str
    info: EnvironmentInfo

    def ensure(self, say: Say) -> None:
        pass

    def run(self, call: WorkerCall) -> Exit:
        if self.info.kind == "own":  # On a cluster, each machine's own.
            return workers.run(self.id, [sys.executable], workers.variables(keep_python_path=True), call)
        return _run_untouched(self.id, self.info.location, call)

    def discard_if_damaged(self, since: float, bad_bytecode: bool = False) -> bool:
        return False


def _run_untouched(identity: str, python: str, call: WorkerCall) -> Exit:
    return workers.run(identity, [python, "-B"], workers.variables(keep_python_path=False), call)


@functools.cache
def own_environment() -> ExistingEnvironment:
    """Where inputs are made and outputs compared, so that neither depends on a release under test."""
    packages = {name: importlib.metadata.version(name) for name in ("numpy", "onnx")}
    info = EnvironmentInfo(
        kind="own", python=platform.python_version(), platform=sysconfig.get_platform(), packages=packages
    )
    return ExistingEnvironment(files.digest(info.model_dump())[:16], info)


def start_own_early(module: str) -> None:
    variables = workers.variables(keep_python_path=True)
    workers.start_early(own_environment().id, [sys.executable], variables, module)


def users_environment(python: str, scratch: Path) -> ExistingEnvironment:
    if not os.path.isfile(python) or not os.access(python, os.X_OK):
        raise Unavailable(f"there is no interpreter at {python}; give the path of the environment's python")
    found = describe(lambda call: _run_untouched(python, python, call), scratch, fingerprint=True)
    if not found:
        raise Unavailable(f"{python} does not run as Python 3.6 or later; give the path of one that does")
    fingerprint = found.pop("fingerprint")
    info = EnvironmentInfo(kind="interpreter", location=python, **found)
    return ExistingEnvironment(files.digest([info.model_dump(), fingerprint])[:16], info)


def describe(run: Callable[[WorkerCall], Exit], scratch: Path, fingerprint: bool) -> dict[str, Any] | None:
    """Ask an environment for its Python, platform and packages; None if it does not answer."""
    with tempfile.TemporaryDirectory(dir=scratch) as work:
        try:
            run(WorkerCall(Path(work), "describe", "describe", {}, {"fingerprint": fingerprint}, timeout=300))
            found: dict[str, Any] = json.loads(Path(work, "result.json").read_bytes())["details"]
            found["packages"] = dict(sorted((canonicalize_name(k), v) for k, v in found["packages"].items()))
        except (OSError, ValueError, KeyError):
            return None
    return found
