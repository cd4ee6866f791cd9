"""The versions for a starter matrix: those that the user has, or else the index's newest."""

import importlib.metadata
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.errors import HarnessError, InputError
from harness.plan.axes import Catalogue
from harness.request.newest_runtimes import newest_series
from harness.spec.freeze import read_freeze
from harness.spec.text import shown
from harness.stages import registry

_LOCK_FILES = (
    "uv.lock", "pylock.toml", "poetry.lock", "Pipfile.lock", "requirements.lock", "requirements.txt",
    "environment.yml", "environment.yaml",
)  # fmt: skip
_OWN_PYTHON = "{}.{}".format(*sys.version_info)


@dataclass(frozen=True)
class Starter:
    python: str
    axes: dict[str, list[str]]
    origin: str
    """Where the versions come from, as the end of a sentence."""


def choose(folder: Path, catalogue: Catalogue) -> Starter:
    for origin, python, found in (*_environments(folder), *_lock_files(folder)):
        versions = {x: version.partition("+")[0] for x, version in found.items() if x in registry.UNDER_TEST}
        if any(map(registry.is_onnxruntime, versions)):
            return Starter(python, _axes(versions), f"from {origin}")
    try:
        newest = newest_series(catalogue, "onnxruntime", _OWN_PYTHON, 2)
    except HarnessError:
        newest = []
    origin = "the index's newest" if newest else "only `latest`, since the index named none"
    return Starter(_OWN_PYTHON, {"onnxruntime": newest or ["latest"]}, origin)


def _axes(versions: dict[str, str]) -> dict[str, list[str]]:
    """What the user has, beside what an upgrade would bring. onnx matters only to a simplifier."""
    axes = {name: [version, "latest"] for name, version in versions.items() if registry.is_onnxruntime(name)}
    simplifiers = [name for name in versions if name in registry.SIMPLIFIERS]
    axes |= {name: ["skip", versions[name]] for name in simplifiers}
    return axes | ({"onnx": [versions["onnx"]]} if simplifiers and "onnx" in versions else {})


def _environments(folder: Path) -> Iterator[tuple[str, str, dict[str, str]]]:
    active = (os.environ.get(name) for name in ("VIRTUAL_ENV", "CONDA_PREFIX"))
    for home in (*map(Path, filter(None, active)), folder / ".venv", folder / "venv"):
        for place in (*home.glob("lib/python3.*/site-packages"), *home.glob("Lib/site-packages")):
            settings = home / "pyvenv.cfg"
            stated = settings.read_text(errors="replace") if settings.is_file() else ""
            python = re.search(
                r"(?:^python|version(?:_info)?\s*=\s*)(3\.\d+)", f"{place.parent.name}\n{stated}"
            )
            installed = importlib.metadata.distributions(path=[str(place)])
            names = {re.sub(r"[-_.]+", "-", x.name or "").lower(): x.version for x in installed}
            yield shown(home.absolute()), python[1] if python else _OWN_PYTHON, names


def _lock_files(folder: Path) -> Iterator[tuple[str, str, dict[str, str]]]:
    for path in (folder / name for name in _LOCK_FILES):
        try:
            freeze = read_freeze(path.absolute())
        except InputError:  # It is not there, or it would be refused in a matrix too.
            continue
        python = freeze.python or freeze.default_python or _OWN_PYTHON
        pins = (entry.pin for entry in freeze.for_python(python).values())
        yield path.name, python, {pin.package: pin.version for pin in pins if pin and pin.version}
