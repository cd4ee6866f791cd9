"""The files that one index lists for a package. pypi-simple reads the page, as JSON or as HTML."""

import datetime
import re
from pathlib import Path
from typing import NamedTuple

import pypi_simple
from packaging.utils import canonicalize_name

from harness.errors import MachineError
from harness.index import web
from harness.index.config import IndexConfig, PackageIndex
from harness.redaction import redact
from harness.spec import pins

_SIGN_IN = "store the credentials with `uv auth login`, or put them into ~/.netrc or the index's URL"
# How the servers title a package's page, and the tags of a page with nothing on it.
_TITLE = re.compile(b"(?i)pypi:repository-version|links for|index of|directory listing")
_EMPTY = re.compile(rb"(?i)</?(!doctype|html|head|body)\b[^<>]*>|\s")


class ListedFile(NamedTuple):
    name: str
    day: datetime.date | None = None
    yanked: bool = False
    requires_python: str | None = None
    sha256: str | None = None


class Refused(MachineError):
    """The index wants a password."""


def files_of(package: str, source: PackageIndex, config: IndexConfig) -> list[ListedFile]:
    url = source.url if source.flat else f"{source.url}/{package}/"
    if not url.startswith("file:"):
        found = _download(url, source, config)
    elif (path := Path(pins.local_path(url), "" if source.flat else "index.html")).is_dir():
        found = [ListedFile(x.name) for x in path.iterdir()]
    else:
        found = _from_html(path.read_bytes()) if path.is_file() else []
    return [x for x in found if not source.flat or canonicalize_name(re.split(r"-\d", x.name)[0]) == package]


def _download(url: str, source: PackageIndex, config: IndexConfig) -> list[ListedFile]:
    # PyTorch's index, like others that are a storage bucket, answers 403 for a package that it lacks.
    usual = () if source is config.sources[-1] else (403,)
    index = f"the index {redact(url)}"
    with web.get(url, config, pypi_simple.ACCEPT_JSON_PREFERRED, source) as response:
        status, page = response.status_code, response.content
    if status in (404, *(usual if source.ignored_codes is None else source.ignored_codes)):
        return []
    if status in (401, 403):
        raise Refused(f"{index} wants a password (HTTP {status})", _SIGN_IN)
    if status != 200:
        raise MachineError(f"{index} answers HTTP {status}", "try again later, or use --offline")
    is_json = "json" in response.headers.get("Content-Type", "")
    try:
        found = _from_json(response.json()) if is_json else _from_html(page)
    except (ValueError, pypi_simple.UnsupportedRepoVersionError):
        raise MachineError(f"{index} answers with a broken page") from None
    if (
        is_json
        or any(pins.version_in(x.name) for x in found)
        or _TITLE.search(page)
        or not _EMPTY.sub(b"", page)
    ):
        return found
    raise MachineError(f"{index} answers with a page that lists no files, such as a login page", _SIGN_IN)


def _from_json(page: object) -> list[ListedFile]:
    return [
        ListedFile(
            x.filename,
            x.upload_time.date() if x.upload_time else None,
            x.is_yanked,
            x.requires_python,
            x.digests.get("sha256"),
        )
        for x in pypi_simple.ProjectPage.from_json_data(page).packages
    ]


def _from_html(page: bytes) -> list[ListedFile]:
    """A folder's listing may shorten a link's text, so the name comes from its address."""
    return [
        ListedFile(
            pins.wheel_filename(f"x://{x.url}"),
            datetime.date.fromisoformat(time[:10])
            if (time := x.get_str_attrib("data-upload-time"))
            else None,
            "data-yanked" in x.attrs,
            x.get_str_attrib("data-requires-python"),
            x.url.partition("#sha256=")[2],
        )
        for x in pypi_simple.RepositoryPage.from_html(page).links
    ]
