"""Read uv.lock, poetry.lock, pdm.lock, pylock.toml and Pipfile.lock, each package with its source.

No library reads these formats. `uv export` needs the project's pyproject.toml for a lock file before revision
5, and an old one often comes without it. packaging's reader of pylock.toml refuses files without hashes.
"""

import contextlib
import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from packaging.utils import canonicalize_name

from harness import toml
from harness.errors import InputError, nearest
from harness.spec import git, lock_selection, pins
from harness.spec.lock_selection import ExtrasAndGroups, Markers, TomlTable
from harness.spec.text import shown


@dataclass(frozen=True)
class Locked:
    name: str
    line: int
    version: str = ""
    location: str = ""
    """Its URL or path, unless it is from an index."""
    index: str = ""
    files: tuple[tuple[str, str], ...] = ()
    """Each wheel's and sdist's URL and sha256. Either may be empty."""
    installed: str | None = ""
    """The marker under which the selected extras and groups install it. None if they do not."""
    possible: str | None = ""
    """The same, for all extras and groups."""


@dataclass(frozen=True)
class Lock:
    packages: list[Locked]
    pythons: str = ""
    """The Pythons that it was made for, as a range."""
    python: str | None = None
    tool: str = "pipenv"


def read(text: str, path: Path, added: ExtrasAndGroups) -> Lock | None:
    """None if the text is no lock file. `added` is installed beside what the file's tool installs."""
    try:
        if re.search(r"^\[\[packages?\]\]", text, re.MULTILINE):
            return _toml_lock(text, path, added)
        return _pipfile_lock(text, path, added) if re.search(r"^\{", text, re.MULTILINE) else None
    except json.JSONDecodeError as error:
        raise InputError(f"{shown(path)}:{error.lineno}: broken JSON: {error.msg}") from None
    except toml.TOMLDecodeError as error:
        line = re.search(r"line (\d+)", str(error))
        number = line[1] if line else text.count("\n") + 1
        raise InputError(f"{shown(path)}:{number}: broken TOML: {error}") from None
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        hint = (
            "give the file as its tool wrote it; of JSON, Pipfile.lock and `pip list --format=json` are read"
        )
        raise InputError(f"{shown(path)}:1: this is not a whole lock file: {error!r}", hint) from None


def _toml_lock(text: str, path: Path, added: ExtrasAndGroups) -> Lock:
    lock = toml.loads(text)
    packages = lock.get("package") or lock["packages"]
    lines = [n for n, line in enumerate(text.split("\n"), 1) if re.match(r"\[\[packages?\]\]", line)]
    for line in (n for n, package in zip(lines, packages, strict=True) if "name" not in package):
        raise InputError(f"{shown(path)}:{line}: this package's entry has no name")
    installed, possible = _markers(lock, path, added)
    found = [
        replace(_locked(package, line, path.parent), installed=ours, possible=anyones)
        for package, line, ours, anyones in zip(packages, lines, installed, possible, strict=True)
        if "virtual" not in package.get("source", ())  # Such a project is only a list of dependencies.
    ]
    stated = lock.get("requires-python") or lock.get("metadata", {}).get("python-versions", "")
    return Lock(found, str(lock_selection.poetry_range(stated)), tool=_tool(lock))


def _tool(lock: TomlTable) -> str:
    if "packages" in lock:
        return "pylock"
    if "version" in lock or not lock.get("metadata"):
        return "uv"
    return "pdm" if "lock_version" in lock["metadata"] else "poetry"


def _markers(lock: TomlTable, path: Path, added: ExtrasAndGroups) -> tuple[Markers, Markers]:
    """Under the selection, and under any selection."""
    tools, packages = _tool_tables(path), lock.get("package") or lock["packages"]
    if _tool(lock) == "pylock":
        groups = lock.get("default-groups", ["default"])
        chosen = _select(added, lock.get("extras", ()), lock.get("dependency-groups", ()), groups, path)
    elif _tool(lock) == "uv":
        roots = [packages[at] for at in lock_selection.uv_roots(lock)]
        extras = [name for x in roots for name in x.get("optional-dependencies", ())]
        groups = [name for x in roots for name in x.get("dev-dependencies", ())]
        groups += lock.get("manifest", {}).get("dependency-groups", ())
        # From revision 5 on, the lock file has them itself, unless they are the usual ones.
        top = (x for x in roots if "." in x.get("source", {}).values())
        homes = [lock.get("manifest", {}), *top] if lock.get("revision", 0) >= 5 else [tools.get("uv", {})]
        usual = next((x["default-groups"] for x in homes if "default-groups" in x), ["dev"])
        chosen = _select(added, extras, groups, groups if usual == "all" else usual, path)
        for conflict in lock.get("conflicts", ()):
            both = [x for x in conflict if x.get("extra") in chosen.extras or x.get("group") in chosen.groups]
            if len(both) > 1:
                names = " and ".join(x.get("extra") or x["group"] for x in both)
                raise InputError(
                    f"{shown(path)}:1: {names} cannot be installed together", "choose one of them"
                )
        return lock_selection.of_uv(lock, chosen), lock_selection.of_uv(lock, None)
    else:  # poetry.lock or pdm.lock
        project = tools.get("poetry", {})
        stated = project.get("group", {})
        groups = ["main", "dev", *stated, *(name for x in packages for name in x.get("groups", ()))]
        usual = [name for name in groups if not stated.get(name, {}).get("optional")]
        chosen = _select(added, lock.get("extras", ()), groups, usual, path)
        if not any("groups" in x for x in packages):
            return lock_selection.of_poetry_1(lock, project, chosen), lock_selection.of_poetry_1(
                lock, project, None
            )
    return lock_selection.as_stated(packages, chosen), lock_selection.as_stated(packages, None)


def _tool_tables(path: Path) -> TomlTable:
    """From the pyproject.toml beside the lock file. For a copy elsewhere, the current folder's will do."""
    for folder in (path.parent, Path.cwd()):
        with contextlib.suppress(OSError, ValueError):
            return dict(toml.loads((folder / "pyproject.toml").read_text("utf-8-sig")).get("tool", {}))
    return {}


def _select(
    added: ExtrasAndGroups, extras: Iterable[str], groups: Iterable[str], usual: Iterable[str], path: Path
) -> ExtrasAndGroups:
    for kind, wanted, offered in (("extra", added.extras, extras), ("group", added.groups, groups)):
        names = sorted(set(map(canonicalize_name, offered)))
        for name in sorted(wanted - set(names)):
            raise InputError(f"{shown(path)}:1: it has no {kind} {name!r}", nearest(name, names))
    return ExtrasAndGroups(added.extras, added.groups | set(map(canonicalize_name, usual)))


def _locked(package: TomlTable, line: int, folder: Path) -> Locked:
    source = package.get("source", {})
    listed = [*package.get("wheels", ()), *package.get("files", ()), *filter(None, [package.get("sdist")])]
    files = tuple((x.get("url") or x.get("path") or "", _sha256(x)) for x in listed)
    index = (
        source.get("registry")
        or package.get("index")
        or (source["url"] if source.get("type") == "legacy" else "")
    )
    location = "" if index else _location(package, source, folder)
    if sha256 := location and (_sha256(package.get("archive", {})) or next((x for _, x in files), "")):
        location += f"{'&' if '#' in location else '#'}sha256={sha256}"
    names = (x.get("name") or pins.wheel_filename(url) for x, (url, _) in zip(listed, files, strict=True))
    version = package.get("version") or next((str(x) for x in map(pins.version_in, names) if x), "")
    return Locked(package["name"], line, version, location, index, files)


def _location(package: TomlTable, source: TomlTable, folder: Path) -> str:
    if vcs := package.get("vcs"):  # pylock.toml
        repository = vcs.get("url") or (folder / vcs["path"]).resolve().as_uri()
        return git.address(repository, vcs["commit-id"], vcs.get("subdirectory", ""))
    if "git" in source:  # uv.lock
        url = urlsplit(source["git"])
        inside = parse_qs(url.query).get("subdirectory", [""])[0]
        return git.address(re.split("[?#]", source["git"])[0], url.fragment, inside)
    if source.get("type") == "git":  # poetry.lock
        return git.address(source["url"], source["resolved_reference"], source.get("subdirectory", ""))
    if "git" in package:  # Pipfile.lock and pdm.lock
        repository, ref, inside = git.split(package["git"])
        ref = package.get("revision") or package.get("ref", ref)
        return git.address(repository, ref, package.get("subdirectory", inside))
    table = package.get("archive") or package.get("directory") or source or package
    place: str = next(filter(None, map(table.get, ("url", "path", "file", "editable", "directory"))), "")
    place = os.path.join(".", place) if place and ":" not in place else place
    return place + (f"#subdirectory={table['subdirectory']}" if "subdirectory" in table else "")


def _sha256(file: TomlTable) -> str:
    stated: str = file.get("hash") or "sha256:" + file.get("hashes", {}).get("sha256", "")
    return stated.removeprefix("sha256:") if stated.startswith("sha256:") else ""


def _pipfile_lock(text: str, path: Path, added: ExtrasAndGroups) -> Lock:
    lock = json.loads(text)
    meta = lock.pop("_meta")
    indexes = {x["name"]: os.path.expandvars(x["url"]) for x in meta.get("sources", ())}
    groups = {canonicalize_name("dev" if x == "develop" else x): table for x, table in lock.items()}
    chosen, found = _select(added, (), groups, ["default"], path), []
    for group in sorted(
        groups, key=lambda name: name == "default"
    ):  # The default group comes last, and wins.
        for name, about in groups[group].items():
            line = text.count("\n", 0, max(text.find(f'"{name}": {{'), 0)) + 1
            files = tuple(("", _sha256({"hash": x})) for x in about.get("hashes", ()))
            version, marker = about.get("version", "").strip("=*"), about.get("markers", "")
            location = _location({key: x for key, x in about.items() if isinstance(x, str)}, {}, path.parent)
            index, installed = indexes.get(about.get("index"), ""), marker if group in chosen.groups else None
            found.append(Locked(name, line, version, location, index, files, installed, marker))
    requires = meta.get("requires", {})
    python = re.match(r"3\.\d+", str(requires.get("python_version", requires.get("python_full_version"))))
    return Lock(found, python=python[0] if python else None)
