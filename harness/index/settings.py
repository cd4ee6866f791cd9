"""Find and read the configuration files of uv and pip, as those tools do."""

import configparser
import contextlib
import os
import sys
from pathlib import Path
from typing import Any

import platformdirs

from harness import toml


def of_uv() -> dict[str, Any]:
    """The project's settings win over the user's, and those over the system's."""
    if own := os.environ.get("UV_CONFIG_FILE"):
        return _read(Path(own).absolute()) or {}
    if os.environ.get("UV_NO_CONFIG", "").lower() in ("1", "true"):
        return {}
    if os.name == "nt":
        user, system = os.environ.get("APPDATA", ""), [os.environ.get("PROGRAMDATA", "")]
    else:
        user = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        system = [*(os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":"), "/etc"]
    folders = Path.cwd(), *Path.cwd().parents
    project = [folder / name for folder in folders for name in ("uv.toml", "pyproject.toml")]
    found: dict[str, Any] = {}
    for paths in (project, [Path(user, "uv", "uv.toml")], [Path(x, "uv", "uv.toml") for x in system]):
        found = _merged(found, next((x for x in map(_read, paths) if x is not None), {}))
    return found


def _read(path: Path) -> dict[str, Any] | None:
    """None if there is no such file, or if it is a pyproject.toml without [tool.uv]."""
    try:
        content = toml.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return None
    found: dict[str, Any] | None = (
        content.get("tool", {}).get("uv") if path.name == "pyproject.toml" else content
    )
    if found:
        _anchor(found, path.parent)
    return found


def _anchor(table: dict[str, Any], folder: Path) -> None:
    """An index's relative path starts at the file that names it."""

    def anchored(location: str) -> str:
        return location if "://" in location else str(folder / location)

    for index in table.get("index", []):
        index["url"] = anchored(index.get("url", ""))
    for section in (table, table.get("pip", {})):
        if "index-url" in section:
            section["index-url"] = anchored(section["index-url"])
        if "extra-index-url" in section:
            section["extra-index-url"] = list(map(anchored, section["extra-index-url"]))


def _merged(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    found = second | first
    for key in first.keys() & second.keys():
        if isinstance(first[key], list) and isinstance(second[key], list):
            found[key] = first[key] + second[key]
        elif isinstance(first[key], dict) and isinstance(second[key], dict):
            found[key] = _merged(first[key], second[key])
    return found


def of_pip() -> dict[str, str]:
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
    for key in ("index-url", "extra-index-url", "cert", "client-cert", "trusted-host", "keyring-provider"):
        if value := os.environ.get("PIP_" + key.upper().replace("-", "_")):
            settings[key] = value
    return settings
