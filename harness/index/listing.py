"""Fetch a package's page from an index, as JSON or HTML, and sum its files up as releases."""

import datetime
import functools
import json
import re
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path

from packaging import tags
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from harness.errors import MachineError
from harness.index.config import IndexConfig, Source
from harness.redaction import redact
from harness.spec import pins
from harness.spec.releases import Release

_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"
_MINORS = range(6, 21)


@dataclass(frozen=True)
class _File:
    name: str
    day: datetime.date | None
    yanked: bool
    requires_python: str


class _Refused(MachineError):
    pass


def fetch(package: str, config: IndexConfig) -> list[Release]:
    found: list[_File] = []
    refusal = None
    for source in config.sources:
        try:
            found += _files(package, source, config)
        except _Refused as error:
            if not config.merged:
                raise
            refusal = error  # Where uv looks in all indexes, it does without one that refuses it.
        if found and not config.merged:
            break
    if refusal and not found:
        raise refusal
    by_version: dict[Version, list[_File]] = {}
    for file in found:
        if version := _version(file.name, package):
            by_version.setdefault(version, []).append(file)
    return [_release(version, by_version[version]) for version in sorted(by_version)]


@functools.cache
def _platforms() -> frozenset[str]:
    return frozenset({"any", *tags.platform_tags()})


def pythons_for(wheel: str, requires_python: str = "") -> list[str]:
    """The Pythons under which a wheel of this file name installs on this platform."""
    try:
        offered = parse_wheel_filename(wheel)[3]
    except (InvalidWheelFilename, InvalidVersion):
        return []
    minors: set[int] = set()
    for tag in offered:
        found = re.fullmatch(r"(cp|py)3(\d*)", tag.interpreter)
        if found and tag.platform in _platforms() and not tag.abi.endswith("t"):
            lowest = int(found[2] or 0)
            minors |= {*range(lowest, _MINORS.stop)} if found[1] == "py" or tag.abi == "abi3" else {lowest}
    return [f"3.{minor}" for minor in sorted(minors & _admitted(requires_python))]


@functools.cache
def _admitted(requires_python: str) -> frozenset[int]:
    try:
        return frozenset(minor for minor in _MINORS if f"3.{minor}.99" in SpecifierSet(requires_python))
    except InvalidSpecifier:
        return frozenset(_MINORS)


def _release(version: Version, files: list[_File]) -> Release:
    files = sorted(files, key=lambda file: file.day or datetime.date.max)
    wheels: dict[str, datetime.date | None] = {}
    for file in files:
        for python in pythons_for(file.name, file.requires_python):
            wheels.setdefault(python, file.day)
    return Release(
        str(version), files[0].day, all(file.yanked for file in files), version.is_prerelease, wheels
    )


def _version(filename: str, package: str) -> Version | None:
    if filename.endswith(".whl"):
        return pins.as_version([*filename.split("-"), ""][1])
    source = re.fullmatch(r"(.*?)\.(?:tar\.gz|tar\.bz2|zip)", filename[len(package) + 1 :])
    return pins.as_version(source[1]) if source else None


def _files(package: str, source: Source, config: IndexConfig) -> list[_File]:
    if not source.flat:
        return _page(f"{source.url}/{package}/", source, config)
    if source.url.startswith("file:") and (folder := Path(pins.local_path(source.url))).is_dir():
        found = [_File(path.name, None, False, "") for path in folder.iterdir()]
    else:
        found = _page(source.url, source, config)
    return [x for x in found if canonicalize_name(re.split(r"-\d", x.name)[0]) == package]


def _page(url: str, source: Source, config: IndexConfig) -> list[_File]:
    if url.startswith("file:"):
        page = Path(pins.local_path(url), "" if source.flat else "index.html")
        return _from_html(page.read_text(encoding="utf-8")) if page.is_file() else []
    from harness.index import web

    # PyTorch's index, like others that are a storage bucket, answers 403 for a package that it lacks.
    usual = () if source is config.sources[-1] else (403,)
    absent = 404, *(usual if source.ignored_codes is None else source.ignored_codes)
    with web.get(url, config, _ACCEPT, source) as response:
        status = response.status_code
        if status in absent:
            return []
        if status in (401, 403):
            hint = "store the credentials with `uv auth login`, or put them into ~/.netrc or the index's URL"
            raise _Refused(f"the index {redact(url)} wants a password (HTTP {status})", hint)
        if status != 200:
            raise MachineError(
                f"the index {redact(url)} answers HTTP {status}", "try again later, or use --offline"
            )
        if "json" not in response.headers.get("Content-Type", ""):
            return _from_html(response.content.decode(errors="replace"))
        try:
            return [
                _File(
                    x["filename"],
                    _day(x.get("upload-time")),
                    bool(x.get("yanked")),
                    x.get("requires-python") or "",
                )
                for x in json.loads(response.content)["files"]
            ]
        except (ValueError, KeyError, TypeError):
            raise MachineError(f"the index {redact(url)} answers with broken JSON") from None


def _day(moment: str | None) -> datetime.date | None:
    try:
        return datetime.date.fromisoformat((moment or "")[:10])
    except ValueError:
        return None


def _from_html(page: str) -> list[_File]:
    found = []

    class Links(HTMLParser):
        def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
            link = dict(attrs)
            if tag == "a" and link.get("href"):
                name = pins.wheel_filename(f"x://{link['href']}")
                requires = link.get("data-requires-python") or ""
                found.append(_File(name, _day(link.get("data-upload-time")), "data-yanked" in link, requires))

    Links().feed(page)
    return found
