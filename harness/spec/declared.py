"""What a project itself asks for, as its lock file or its compiled requirements file tells."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from harness import toml
from harness.spec.freeze import Freeze, FreezeEntry, holds, read_freeze
from harness.spec.lock_selection import poetry_range
from harness.spec.pins import ReleasePin, required_name
from harness.spec.text import read_text

_ENTRY = re.compile(r"(?m)^([A-Za-z0-9][\w.-]*)(?:.*\\\r?\n)*(.*(?:\r?\n[ \t]+#.*)*)")
_LIMIT = 16 << 20


def project_folder(freeze: Freeze) -> Path | None:
    """That of the pyproject.toml beside the file. For a copy elsewhere, the current folder's will do."""
    folders = [freeze.path.parent, Path.cwd()] if freeze.path else []
    return next((folder for folder in folders if (folder / "pyproject.toml").is_file()), None)


def requirements(freeze: Freeze) -> list[str] | None:
    """Those that asked for the file's packages. None for a plain list, of which every line is wanted."""
    if freeze.tool:
        return list(_of_project(freeze)) or None
    text = read_text(freeze.path, _LIMIT, "") if freeze.path else ""
    if not freeze.path or not re.search(r"#\s*via\b", text):
        return None
    vias = {str(canonicalize_name(name)): rest.partition("# via")[2] for name, rest in _ENTRY.findall(text)}
    roots = {
        name for name, via in vias.items() if not via or re.search(r"-r |\(.*\)|\.(toml|in|py|cfg)\b", via)
    }
    stated = list(_of_project(freeze)) if "pyproject.toml)" in text else []
    for name in dict.fromkeys(re.findall(r"-r (\S+)", " ".join(vias.values()))):
        if path := next((x for x in (freeze.path.parent / name, Path(name)) if x.is_file()), None):
            stated += _of_file(read_freeze(path))
    return [*(x for x in stated if required_name(x) in roots), *sorted(roots)]


def ranges(freeze: Freeze, python: str) -> list[str]:
    """The file's own lines such as `numpy<2`, unless its pin overrules them. conda's stand for pins."""
    merged = freeze.for_python(python)

    def counts(entry: FreezeEntry) -> bool:
        pin = merged[entry.package].pin
        return not isinstance(pin, ReleasePin) or SpecifierSet(entry.specifier).contains(pin.version, True)

    own = (x for x in freeze.entries if x.specifier and not x.from_conda and holds(x.marker, python))
    return [x.package + x.specifier for x in own if counts(x)]


def _of_file(freeze: Freeze) -> Iterator[str]:
    yield from freeze.with_extras
    for entry in freeze.entries:
        wanted = str(entry.pin) if isinstance(entry.pin, ReleasePin) else entry.package + entry.specifier
        yield f"{wanted}; {entry.marker}" if entry.marker else wanted


def _of_project(freeze: Freeze) -> Iterator[str]:
    content: dict[str, Any] = {}
    if folder := project_folder(freeze):
        with contextlib.suppress(ValueError):
            content = toml.loads(read_text(folder / "pyproject.toml", _LIMIT, ""))
    project, tools = content.get("project", {}), content.get("tool", {})
    lists = [project.get("dependencies", ()), *project.get("optional-dependencies", {}).values()]
    lists += [
        *content.get("dependency-groups", {}).values(),
        *tools.get("pdm", {}).get("dev-dependencies", {}).values(),
    ]
    lists += [tools.get("uv", {}).get(key, ()) for key in ("dev-dependencies", "constraint-dependencies")]
    poetry = tools.get("poetry", {})
    groups = (group.get("dependencies", {}) for group in poetry.get("group", {}).values())
    for table in (poetry.get("dependencies", {}), poetry.get("dev-dependencies", {}), *groups):
        lists.append([_of_poetry(name, value) for name, value in table.items() if name != "python"])
    for text in (x for own in lists for x in own if isinstance(x, str)):
        with contextlib.suppress(InvalidRequirement):
            parsed = Requirement(text)
            parsed.url = None  # The lock file has where it comes from.
            yield str(parsed)


def _of_poetry(name: str, value: object) -> str:
    table = value if isinstance(value, dict) else {"version": value} if isinstance(value, str) else {}
    version, extras = table.get("version", "").replace(" ", ""), ",".join(table.get("extras", ()))
    # Below 1.0, a caret allows no other minor release.
    version = re.sub(r"^\^0\.(\d+)(.*)", lambda x: f">=0.{x[1]}{x[2]},<0.{int(x[1]) + 1}", version)
    return f"{name}[{extras}]{poetry_range(version)}"
