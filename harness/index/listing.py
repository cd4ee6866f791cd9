"""Fetch a package's page from an index, as JSON or HTML, and sum its files up as releases."""

import datetime
import json
import re
from html.parser import HTMLParser
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name
from packaging.version import Version

from harness.errors import MachineError
from harness.index.config import IndexConfig, Source
from harness.redaction import redact
from harness.spec import pins
from harness.spec.releases import Release, admitted, pythons_for

_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"
_SIGN_IN = "store the credentials with `uv auth login`, or put them into ~/.netrc or the index's URL"
# How the servers title a package's page, and the tags of a page with nothing on it.
_TITLE = re.compile("(?i)pypi:repository-version|links for|index of|directory listing")
_EMPTY = re.compile(r"(?i)</?(!doctype|html|head|body)\b[^<>]*>|\s")


class _File(NamedTuple):
    name: str
    day: datetime.date | None = None
    yanked: bool = False
    requires_python: str = ""
    sha256: str = ""


class _Refused(MachineError):
    pass


def fetch(package: str, config: IndexConfig) -> list[Release]:
    by_version: dict[Version, list[_File]] = {}
    hashes: dict[Version, tuple[str, ...]] = {}
    refusal = None
    for source in config.sources:
        try:
            files = _files(package, source, config)
        except _Refused as error:
            if not config.merged:
                raise
            refusal, files = error, []  # Where uv looks in all indexes, it does without one that refuses it.
        for file in files:
            if version := pins.version_in(file.name):
                by_version.setdefault(version, []).append(file)
        # uv takes a release from the first index that has it, so only that one's hashes count.
        hashes |= {
            x: tuple(f.sha256[:16] for f in by_version[x] if f.sha256) for x in by_version.keys() - hashes
        }
        if files and not config.merged:
            break
    if refusal and not by_version:
        raise refusal
    return [_release(version, by_version[version], hashes[version]) for version in sorted(by_version)]


def _release(version: Version, files: list[_File], hashes: tuple[str, ...]) -> Release:
    files = sorted(files, key=lambda file: file.day or datetime.date.max)
    wheels = {x: file.day for file in reversed(files) for x in pythons_for(file.name, file.requires_python)}
    sdists = {
        f"3.{n}" for x in files if x.name.endswith((".tar.gz", ".zip")) for n in admitted(x.requires_python)
    }
    return Release(
        str(version),
        files[0].day,
        all(file.yanked for file in files),
        version.is_prerelease,
        wheels,
        from_source=tuple(sorted(sdists - wheels.keys())),
        compiled=any(x.name.endswith(".whl") and not x.name.endswith("-any.whl") for x in files),
        hashes=hashes,
    )


def _files(package: str, source: Source, config: IndexConfig) -> list[_File]:
    if not source.flat:
        return _page(f"{source.url}/{package}/", source, config)
    if source.url.startswith("file:") and (folder := Path(pins.local_path(source.url))).is_dir():
        found = [_File(path.name) for path in folder.iterdir()]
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
            raise _Refused(f"the index {redact(url)} wants a password (HTTP {status})", _SIGN_IN)
        if status != 200:
            raise MachineError(
                f"the index {redact(url)} answers HTTP {status}", "try again later, or use --offline"
            )
        if "json" not in response.headers.get("Content-Type", ""):
            found = _from_html(html := response.content.decode(errors="replace"))
            if any(pins.version_in(x.name) for x in found) or _TITLE.search(html) or not _EMPTY.sub("", html):
                return found
            raise MachineError(
                f"the index {redact(url)} answers with a page that lists no files, such as a login page",
                _SIGN_IN,
            )
        try:
            return [
                _File(
                    x["filename"],
                    _day(x.get("upload-time")),
                    bool(x.get("yanked")),
                    x.get("requires-python") or "",
                    x.get("hashes", {}).get("sha256", ""),
                )
                for x in json.loads(response.content)["files"]
            ]
        except (ValueError, KeyError, TypeError, AttributeError):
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
                day, sha256 = _day(link.get("data-upload-time")), str(link["href"]).partition("#sha256=")[2]
                found.append(_File(name, day, "data-yanked" in link, requires, sha256))

    Links().feed(page)
    return found
