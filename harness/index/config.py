"""Which package index the user's uv, or else their pip, is configured with."""

import configparser
import contextlib
import os
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import platformdirs

from harness import redaction

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_PYPI = "https://pypi.org/simple"
# uv is run without its configuration files, whose overrides would change what is measured.
_CARRIED_OVER = (
    "cache-dir",
    "link-mode",
    "native-tls",
    "system-certs",
    "keyring-provider",
    "python-downloads",
)


@dataclass(frozen=True)
class IndexConfig:
    default: str = field(repr=False)
    extra: tuple[str, ...] = field(repr=False)
    merged: bool
    """pip looks in all indexes; uv takes a package from the first that has it."""
    variables: dict[str, str] = field(default_factory=dict, repr=False)

    @property
    def urls(self) -> tuple[str, ...]:
        return (*self.extra, self.default)

    @property
    def identity(self) -> list[str]:
        return [redaction.redact(url).replace("****@", "") for url in self.urls]

    def for_uv(self) -> dict[str, str]:
        """As variables, since a command line is there for all to read."""
        strategy = "unsafe-best-match" if self.merged else "first-index"
        found = {"UV_DEFAULT_INDEX": self.default, "UV_INDEX_STRATEGY": strategy, **self.variables}
        return found | ({"UV_INDEX": " ".join(self.extra)} if self.extra else {})


def discover() -> IndexConfig:
    uv, pip = _uv_settings(), _pip_settings()
    variables = {
        "UV_" + key.upper().replace("-", "_"): str(value).lower() if isinstance(value, bool) else value
        for key in _CARRIED_OVER
        if (value := uv.get(key)) is not None
    }
    if pip.get("cert"):
        variables["SSL_CERT_FILE"] = pip["cert"]
    if hosts := uv.get("allow-insecure-host") or pip.get("trusted-host", "").split():
        variables["UV_INSECURE_HOST"] = " ".join(hosts)
    variables = {name: os.environ.get(name, value) for name, value in variables.items()}

    default, extra = _uv_indexes(uv)
    merged = os.environ.get("UV_INDEX_STRATEGY", uv.get("index-strategy")) == "unsafe-best-match"
    if not default and not extra:
        default, extra, merged = pip.get("index-url"), pip.get("extra-index-url", "").split(), True
    urls = [url if "://" in url else Path(url).resolve().as_uri() for url in (default or _PYPI, *extra)]
    for url in urls:
        redaction.remember(url)
    return IndexConfig(urls[0].rstrip("/"), tuple(url.rstrip("/") for url in urls[1:]), merged, variables)


def _uv_indexes(settings: dict[str, Any]) -> tuple[str | None, list[str]]:
    def from_variable(*names: str) -> list[str]:
        entries = [entry for name in names for entry in os.environ.get(name, "").split()]
        matches = (re.fullmatch(r"(?:([\w.-]+)=)?(.*)", entry) for entry in entries)
        return [_with_credentials(found[2], found[1]) for found in matches if found]

    default = from_variable("UV_DEFAULT_INDEX", "UV_INDEX_URL")
    extra = from_variable("UV_INDEX", "UV_EXTRA_INDEX_URL")
    for index in settings.get("index", []):
        if not index.get("explicit"):
            (default if index.get("default") else extra).append(
                _with_credentials(index["url"], index.get("name"))
            )
    for section in (settings.get("pip", {}), settings):
        default += [section["index-url"]] if "index-url" in section else []
        extra += section.get("extra-index-url", [])
    return next(iter(default), None), extra


def _with_credentials(url: str, name: str | None) -> str:
    prefix = "UV_INDEX_" + re.sub(r"\W", "_", name or "").upper()
    user, password = (
        quote(os.environ.get(f"{prefix}_{part}", ""), safe="") for part in ("USERNAME", "PASSWORD")
    )
    return url.replace("://", f"://{user}:{password}@", 1) if name and (user or password) else url


def _uv_settings() -> dict[str, Any]:
    home = os.environ.get("APPDATA") or os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    paths = [Path("/etc/uv/uv.toml"), Path(home, "uv", "uv.toml")]
    for folder in (Path.cwd(), *Path.cwd().parents):
        if project := [path for name in ("uv.toml", "pyproject.toml") if (path := folder / name).is_file()]:
            paths.append(project[0])
            break
    if os.environ.get("UV_CONFIG_FILE"):
        paths = [Path(os.environ["UV_CONFIG_FILE"])]
    elif os.environ.get("UV_NO_CONFIG", "").lower() in ("1", "true"):
        paths = []
    settings: dict[str, Any] = {}
    for path in paths:
        with contextlib.suppress(OSError, ValueError):
            found = tomllib.loads(path.read_text(encoding="utf-8-sig"))
            found = found.get("tool", {}).get("uv", {}) if path.name == "pyproject.toml" else found
            settings = {**settings, **found, "index": [*found.get("index", []), *settings.get("index", [])]}
    return settings


def _pip_settings() -> dict[str, str]:
    name = "pip.ini" if os.name == "nt" else "pip.conf"
    folders: list[str | Path] = [
        platformdirs.site_config_dir("pip", False),
        "/etc",
        Path.home() / ".pip",
        Path.home() / ".config" / "pip",
        platformdirs.user_config_dir("pip", False, roaming=True),
        sys.prefix,
    ]
    own = os.environ.get("PIP_CONFIG_FILE")
    paths = (
        []
        if own == os.devnull
        else [*(Path(folder, name) for folder in folders), *([Path(own)] if own else [])]
    )
    parser = configparser.RawConfigParser()
    with contextlib.suppress(configparser.Error, ValueError):
        parser.read(paths, encoding="utf-8-sig")
    sections = [section for section in ("global", "install") if parser.has_section(section)]
    settings = {key.replace("_", "-"): value for section in sections for key, value in parser.items(section)}
    for key in ("index-url", "extra-index-url", "cert", "trusted-host"):
        if value := os.environ.get("PIP_" + key.upper().replace("-", "_")):
            settings[key] = value
    return settings
