"""Find the installed packages that may have a part in a failure, or whose upgrade might cure it."""

import builtins
import contextlib
import functools
import re
from collections.abc import Collection
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from harness.envs import installed

_FRAME = re.compile(r"site-packages[\\/]([\w\\/.-]+\.py)")
_MODULE = re.compile(r"(?:module(?: named)?|from|package) '([\w.-]+)'|\b([A-Za-z_]\w+(?:\.\w+)+)")
_DEFINITION = re.compile(r"'(\w+)'(?: object)? has no attribute|(\w+)(?:\.\w+)?\(\) (?:got|missing|takes) ")
_MOST_DEFINERS = 2
_ONLY_RUN_TESTS = ("pytest", "pluggy", "pytest-xdist", "execnet", "coverage")


def named(folder: Path, message: str, log: str) -> list[str]:
    """Those that have what the message names, then those in the log's frames, from the last one on."""
    owners = _owners(folder)
    modules = [(quoted or dotted).partition(".")[0] for quoted, dotted in _MODULE.findall(message)]
    frames = [path.replace("\\", "/") for path in reversed(_FRAME.findall(log))]
    in_frames = (name for key in frames for name in owners.get(key, ()) if name not in _ONLY_RUN_TESTS)
    in_message = [name for key in modules for name in owners.get(key, ())]
    if not in_message and (found := _DEFINITION.search(message)):
        in_message = _defining(folder, found[1] or found[2])
    return list(dict.fromkeys([*in_message, *in_frames]))


@functools.lru_cache(maxsize=64)
def _defining(folder: Path, name: str) -> list[str]:
    """A changed class or signature fails in its caller, so its package is in no frame."""
    definition, found = re.compile(rf"\b(?:class|def) {name}\b".encode()), dict[str, None]()
    for file in () if hasattr(builtins, name) or name == "NoneType" else installed.listed(folder):
        if file.name.endswith((".py", ".pyi")):
            with contextlib.suppress(OSError):
                text = Path(file.site, file.name).read_bytes()
                if name.encode() in text and definition.search(text):
                    found[file.package] = None
    return list(found) if len(found) <= _MOST_DEFINERS else []


def owning(folder: Path, modules: Collection[str]) -> set[str]:
    return {name for module in modules for name in _owners(folder).get(module, ())}


def users_of(folder: Path, package: str, imported: Collection[str] | None) -> list[str]:
    """Those that depend on the package, then those that the user's command itself must have imported."""
    needs = {
        str(canonicalize_name(x.name)): set(map(_name, x.requires or ()))
        for x in installed.distributions(folder)
        if imported is None or canonicalize_name(x.name) in imported
    }
    needed = set[str]().union(*needs.values(), _ONLY_RUN_TESTS)
    own = [name for name in needs if name not in needed] if imported else []
    return [*sorted(name for name in needs if package in needs[name]), *sorted(own)]


@functools.lru_cache(maxsize=8)
def _owners(folder: Path) -> dict[str, list[str]]:
    """By Python file and by top-level module, the packages that have it."""
    found: dict[str, dict[str, None]] = {}
    for file in (x for x in installed.listed(folder) if x.name.endswith((".py", ".so", ".pyd"))):
        for key in (file.name, re.split("[/.]", file.name)[0]):
            found.setdefault(key, {})[file.package] = None
    return {key: list(names) for key, names in found.items()}


def _name(text: str) -> str:
    """Empty for what only an extra needs."""
    try:
        parsed = Requirement(text)
    except InvalidRequirement:
        return ""
    return "" if "extra" in str(parsed.marker) else canonicalize_name(parsed.name)
