"""Build the user's own project into a wheel, which every environment then installs as it would a fork's."""

import base64
import hashlib
import re
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from harness import files
from harness.envs.uv import Uv
from harness.errors import InputError
from harness.spec import pins
from harness.spec.pins import LocatedPin

# With a fixed time in it, a wheel of the same sources has the same hash in every job.
_EPOCH = "1704067200"


def build(uv: Uv, project: Path, scratch: Path, where: str, admitted: Mapping[str, str]) -> LocatedPin:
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
    _admit(wheel, admitted)
    return pins.located_pin(pins.package_name(wheel.name.partition("-")[0], where), str(wheel), out, where)


def _admit(wheel: Path, versions: Mapping[str, str]) -> None:
    """Drop each range that excludes one of the versions. A pull request may have raised it with the lock.

    An empty version stands for all.
    """

    def widened(line: re.Match[bytes]) -> bytes:
        parsed = Requirement(line[1].decode())
        version = versions.get(canonicalize_name(parsed.name))
        if version is None or (version and parsed.specifier.contains(version, prereleases=True)):
            return line[0]
        parsed.specifier = SpecifierSet()
        return f"Requires-Dist: {parsed}".encode()

    with zipfile.ZipFile(wheel) as archive:
        (name,) = (x for x in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", x))
        text = re.sub(rb"(?m)^Requires-Dist: ([^\r\n]+)", widened, archive.read(name))
        if text == archive.read(name):
            return
        members = {info: archive.read(info) for info in archive.infolist()}
    checksum = base64.urlsafe_b64encode(hashlib.sha256(text).digest()).decode().rstrip("=")
    row = f"{name},sha256={checksum},{len(text)}".encode()
    with zipfile.ZipFile(wheel, "w") as archive:
        for info, content in members.items():
            if info.filename == name.replace("/METADATA", "/RECORD"):
                archive.writestr(
                    info, re.sub(re.escape(name.encode()) + rb",[^\r\n]*", lambda _: row, content)
                )
            else:
                archive.writestr(info, text if info.filename == name else content)


def _by_products(project: Path) -> set[Path]:
    """The folders that setuptools leaves in a source tree."""
    return {path for pattern in ("build", "*.egg-info", "*/*.egg-info") for path in project.glob(pattern)}
