"""Read the pylock.toml in which uv gives a resolution, and write one that states preferences."""

import re
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import tomli_w
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness import toml
from harness.envs.uv import Uv
from harness.spec import git


def write_preferences(path: Path, lines: Iterable[str]) -> None:
    """Each line is NAME==VERSION. uv keeps those versions where it can."""
    packages = [dict(zip(("name", "version"), line.split("=="), strict=True)) for line in lines]
    content = {"lock-version": "1.0", "created-by": "onnx-matrix", "packages": packages}
    path.write_text(tomli_w.dumps(content), encoding="utf-8")


def read(path: Path, asked: Iterable[str]) -> tuple[dict[str, str], dict[str, list[str]]]:
    """By package: its line of a requirements file, and the hashes of its wheels for this interpreter."""
    # The lock file has a URL without its credentials. A commit needs none again, since uv keeps its clone.
    urls = {str(canonicalize_name(x.name)): x.url for x in map(Requirement, asked) if x.url and not x.marker}
    lines, hashes = {}, {}
    for package in toml.loads(path.read_text(encoding="utf-8")).get("packages", []):
        name = package["name"]
        url = (None if "vcs" in package else urls.get(name)) or _direct_url(package, path.parent)
        lines[name] = f"{name} @ {url}" if url else f"{name}=={package['version']}"
        wheels = [package["archive"]] if "archive" in package else package.get("wheels", [])
        found = [_hash(wheel) for wheel in wheels]
        hashes[name] = sorted(set(found)) if all(found) else []
    return lines, hashes


def _hash(file: dict[str, Any]) -> str:
    offered = file.get("hashes", {})
    return next((f"{x}:{offered[x]}" for x in ("sha256", "sha512", "sha384", "md5") if x in offered), "")


def _direct_url(package: dict[str, Any], folder: Path) -> str | None:
    if vcs := package.get("vcs"):
        return git.address(vcs["url"], vcs["commit-id"], vcs.get("subdirectory", ""))
    place = package.get("archive") or package.get("directory")
    return (place.get("url") or (folder / place["path"]).resolve().as_uri()) if place else None


def hashes_of(uv: Uv, releases: Mapping[str, str], python: str, scratch: Path) -> dict[str, list[str]]:
    """By package, the hashes that pip is to accept. One that the index does not give has none."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        Path(folder, "pins.in").write_text(
            "".join(f"{x}=={releases[x]}\n" for x in releases), encoding="utf-8"
        )
        how = "--no-deps", "--generate-hashes", "--no-annotate", "--no-header", f"--python={python}"
        reply = uv.run("pip", "compile", "pins.in", *how, cwd=Path(folder))
    lines = reply.output.replace("\\\n", " ").splitlines() if reply.succeeded else []
    return {line.partition("==")[0]: re.findall(r"--hash=(\S+)", line) for line in lines}
