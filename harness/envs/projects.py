"""Build the user's own project into a wheel, which every environment then installs as it would a fork's."""

import tempfile
from pathlib import Path

from harness import files
from harness.envs.uv import Uv
from harness.errors import InputError
from harness.spec import pins
from harness.spec.pins import Pin

# With a fixed time in it, a wheel of the same sources has the same hash in every job.
_EPOCH = "1704067200"


def build(uv: Uv, project: Path, scratch: Path, where: str) -> Pin:
    before, out = _by_products(project), Path(tempfile.mkdtemp(dir=scratch))
    try:
        succeeded, output, _ = uv.run("build", "--wheel", "--out-dir", out, project, SOURCE_DATE_EPOCH=_EPOCH)
    finally:
        for path in _by_products(project) - before:
            files.remove_tree(path)
    if not succeeded:
        raise InputError(
            f"{where}: {project} does not build: {output[-1500:]}", "try `uv build --wheel` there"
        )
    (wheel,) = out.glob("*.whl")
    return pins.located_pin(pins.package_name(wheel.name.partition("-")[0], where), str(wheel), out, where)


def _by_products(project: Path) -> set[Path]:
    """The folders that setuptools leaves in a source tree."""
    return {path for pattern in ("build", "*.egg-info", "*/*.egg-info") for path in project.glob(pattern)}
