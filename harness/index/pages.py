"""The files that one index lists for a package. pypi-simple reads HTML, and pydantic reads JSON."""

import datetime
import re
import warnings
from pathlib import Path
from typing import NamedTuple

import pydantic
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

# A later minor version of the page only adds to it.
warnings.filterwarnings("ignore", category=pypi_simple.UnexpectedRepoVersionWarning)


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
        found = _from_json(page) if is_json else _from_html(page)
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


class _JsonFile(pydantic.BaseModel):
    """pypi-simple's own model refuses a whole page for an odd value in a field that we do not need."""

    filename: str
    upload_time: str | None = pydantic.Field(None, alias="upload-time")
    yanked: bool | str | None = None
    requires_python: str | None = pydantic.Field(None, alias="requires-python")
    hashes: dict[str, str | None] | None = None


class _JsonPage(pydantic.BaseModel):
    files: list[_JsonFile]


def _from_json(page: bytes) -> list[ListedFile]:
    return [
        ListedFile(
            x.filename, _day(x.upload_time), bool(x.yanked), x.requires_python, (x.hashes or {}).get("sha256")
        )
        for x in _JsonPage.model_validate_json(page).files
    ]


def _day(time: str | None) -> datetime.date | None:
    try:
        return datetime.date.fromisoformat((time or "")[:10])
    except ValueError:
        return None


def _from_html(page: bytes) -> list[ListedFile]:
    """A folder's listing may shorten a link's text, so the name comes from its address."""
    return [
        ListedFile(
            pins.wheel_filename(f"x://{x.url}"),
            _day(x.get_str_attrib("data-upload-time")),
            "data-yanked" in x.attrs,
            x.get_str_attrib("data-requires-python"),
            x.url.partition("#sha256=")[2],
        )
        for x in pypi_simple.RepositoryPage.from_html(page).links
    ]
