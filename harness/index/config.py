"""Which package indexes the user's uv, or else their pip, is configured with."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from packaging.utils import canonicalize_name

from harness import redaction
from harness.index import settings
from harness.spec.releases import PYPI

_FIRST_INDEX, _FIRST_MATCH, _BEST_MATCH = "first-index", "unsafe-first-match", "unsafe-best-match"
# uv is run without its configuration files, whose overrides would change what is measured.
_CARRIED_OVER = (
    "cache-dir",
    "link-mode",
    "native-tls",
    "system-certs",
    "keyring-provider",
    "python-downloads",
)
_PIPS_NAMES = {"cert": "SSL_CERT_FILE", "client-cert": "SSL_CLIENT_CERT", "trusted-host": "UV_INSECURE_HOST"}


@dataclass(frozen=True)
class PackageIndex:
    """One index."""

    url: str = field(repr=False)
    flat: bool = False
    """It is one folder or page that lists the files of all its packages."""
    ignored_codes: tuple[int, ...] | None = None
    """The HTTP statuses that mean that it does not have a package."""
    authenticate: str = "auto"


@dataclass(frozen=True)
class IndexConfig:
    sources: tuple[PackageIndex, ...]
    """In the order in which they are searched. The last is the default index."""
    strategy: str
    variables: dict[str, str] = field(default_factory=dict, repr=False)
    build: tuple[str, ...] = ()
    """The packages that may be built from their sdists although they have compiled wheels."""

    def has(self, url: str) -> bool:
        return split_credentials(url)[0].rstrip("/") in (split_credentials(x.url)[0] for x in self.sources)

    @property
    def default(self) -> str:
        return self.sources[-1].url

    @property
    def merged(self) -> bool:
        """pip looks in all indexes; uv by default takes a package from the first that has it."""
        return self.strategy != _FIRST_INDEX

    @property
    def files_never_change(self) -> bool:
        """PyPI takes each file name only once. On any other index a wheel may be published again."""
        return all(source.url == PYPI for source in self.sources)

    @property
    def identity(self) -> list[str]:
        urls = [redaction.redact(source.url).replace("****@", "") for source in self.sources]
        return [*urls, _FIRST_MATCH] if self.strategy == _FIRST_MATCH else urls

    def for_uv(self) -> tuple[dict[str, Any], dict[str, str]]:
        """The content of a `uv.toml`, and variables. Only the variables hold credentials."""
        indexes, variables = [], dict(self.variables)
        for number, source in enumerate(self.sources):
            url, user, password = split_credentials(source.url)
            index: dict[str, Any] = {
                "name": f"index{number}",
                "url": url,
                "authenticate": source.authenticate,
            }
            index |= {"format": "flat" if source.flat else "simple", "default": source is self.sources[-1]}
            if source.ignored_codes is not None:
                index["ignore-error-codes"] = source.ignored_codes
            indexes.append(index)
            given = {"USERNAME": user, "PASSWORD": password}
            variables |= {f"UV_INDEX_INDEX{number}_{part}": value for part, value in given.items() if value}
        return {"index-strategy": self.strategy, "index": indexes}, variables


def split_credentials(url: str) -> tuple[str, str, str]:
    """The URL without its user and password, and those two."""
    parts = urlsplit(url)
    userinfo, at, _ = parts.netloc.rpartition("@")
    user, _, password = userinfo.partition(":")
    return url.replace(f"{userinfo}@", "", 1) if at else url, unquote(user), unquote(password)


def discover(build: Iterable[str] = (), of_files: Iterable[tuple[str, bool]] = ()) -> IndexConfig:
    """`of_files` are the indexes that requirements files add, each with whether it is flat."""
    uv, pip = settings.of_uv(), settings.of_pip()
    default, extra = _uv_sources(uv)
    uv |= uv.get("pip", {})  # We run `uv pip`, for which that table wins.
    strategy = os.environ.get("UV_INDEX_STRATEGY") or uv.get("index-strategy", _FIRST_INDEX)
    if not default and not extra:
        default = PackageIndex(pip["index-url"]) if pip.get("index-url") else None
        extra, strategy = [PackageIndex(url) for url in pip.get("extra-index-url", "").split()], _BEST_MATCH
    known = {split_credentials(x.url)[0].rstrip("/") for x in (*extra, default or PackageIndex(PYPI))}
    added = [
        PackageIndex(*x)
        for x in dict.fromkeys(of_files)
        if split_credentials(x[0])[0].rstrip("/") not in known
    ]
    if added:  # As for pip, which such a file is written for, all indexes count alike.
        extra, strategy = [*added, *extra], _BEST_MATCH
    sources = [replace(x, url=_as_url(x.url).rstrip("/")) for x in (*extra, default or PackageIndex(PYPI))]
    for source in sources:
        redaction.remember(source.url)
    return IndexConfig(tuple(sources), strategy, _variables(uv, pip), tuple(map(canonicalize_name, build)))


def _as_url(location: str) -> str:
    return location if "://" in location else Path(location).resolve().as_uri()


def _variables(uv: dict[str, Any], pip: dict[str, str]) -> dict[str, str]:
    found = {name: " ".join(pip[key].splitlines()) for key, name in _PIPS_NAMES.items() if pip.get(key)}
    if pip.get("keyring-provider") == "subprocess":
        found["UV_KEYRING_PROVIDER"] = "subprocess"
    for key in _CARRIED_OVER:
        if (value := uv.get(key)) is not None:
            text = str(value).lower() if isinstance(value, bool) else value
            found["UV_" + key.upper().replace("-", "_")] = text
    if hosts := uv.get("allow-insecure-host"):
        found["UV_INSECURE_HOST"] = " ".join(hosts)
    return {name: os.environ.get(name, value) for name, value in found.items()}


def _uv_sources(uv: dict[str, Any]) -> tuple[PackageIndex | None, list[PackageIndex]]:
    configured = uv.get("index", [])
    tables = [
        *({**x, "default": True} for x in _from_variables(configured, "UV_DEFAULT_INDEX", "UV_INDEX_URL")),
        *({**x, "default": False} for x in _from_variables(configured, "UV_INDEX", "UV_EXTRA_INDEX_URL")),
        *configured,
    ]
    for section in (uv.get("pip", {}), uv):
        tables += [{"url": section["index-url"], "default": True}] if "index-url" in section else []
        tables += [{"url": url} for url in section.get("extra-index-url", [])]
    by_name: dict[str | int, dict[str, Any]] = {}
    for number, table in enumerate(tables):  # Of two indexes with one name, uv keeps the first.
        by_name.setdefault(table.get("name") or number, table)
    used = [table for table in by_name.values() if not table.get("explicit")]
    default = next((_source(table) for table in used if table.get("default")), None)
    return default, [_source(table) for table in used if not table.get("default")]


def _from_variables(configured: list[dict[str, Any]], *names: str) -> list[dict[str, Any]]:
    """Each entry is a URL, NAME=URL, or the name of a configured index."""
    tables = []
    for entry in (entry for name in names for entry in os.environ.get(name, "").split()):
        named = re.fullmatch(r"([\w.-]+)=(.*)", entry)
        given = {"name": named[1], "url": named[2]} if named else {"url": entry}
        tables.append(next((x | {"explicit": False} for x in configured if x.get("name") == entry), given))
    return tables


def _source(table: dict[str, Any]) -> PackageIndex:
    url, codes = table["url"], table.get("ignore-error-codes")
    prefix = "UV_INDEX_" + re.sub(r"\W", "_", table.get("name", "")).upper()
    user, password = (quote(os.environ.get(f"{prefix}_{x}", ""), safe="") for x in ("USERNAME", "PASSWORD"))
    if table.get("name") and (user or password):
        url = split_credentials(url)[0].replace("://", f"://{user}:{password}@", 1)
    flat, authenticate = table.get("format") == "flat", table.get("authenticate", "auto")
    return PackageIndex(url, flat, None if codes is None else tuple(codes), authenticate)
