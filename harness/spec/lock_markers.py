"""Under which markers each package of a lock file is installed."""

import re
from typing import Any

Package = dict[str, Any]
_SELECTION = re.compile(
    r"""(['"])[^'"]*\1\s+(not\s+)?in\s+(dependency_groups|extras)|extra\s*[=!]=\s*(['"]).*?\4"""
)
_ALWAYS: frozenset[str] = frozenset()
_MOST_WAYS = 64


def markers_of(packages: list[Package]) -> list[str]:
    """One marker for each package, empty where it is always installed."""
    return [
        " and ".join(f"({marker})" for marker in (_own(package), needed) if marker)
        for package, needed in zip(packages, _needed(packages), strict=True)
    ]


def _own(package: Package) -> str:
    poetry = package.get("markers")  # Poetry 2 writes one marker, or one for each group that has one.
    if isinstance(poetry, dict):
        stated = [poetry.get(group, "") for group in package.get("groups") or poetry]
    else:
        stated = package.get("resolution-markers") or [package.get("marker") or poetry]
    return " or ".join(f"({_any_selection(marker)})" for marker in stated) if all(stated) else ""


def _any_selection(marker: str) -> str:
    """A lock file's groups and extras choose what to install; here everything only constrains."""
    return _SELECTION.sub("python_version > '0'", marker)


def _needed(packages: list[Package]) -> list[str]:
    """uv.lock has its markers on the dependencies. A package is needed if all along some path are true."""
    edges = _edges(packages)
    depended_on = {at for found in edges for at, _ in found}
    local = {at for at, x in enumerate(packages) if {"editable", "virtual"} & set(x.get("source") or ())}
    ways: list[set[frozenset[str]]] = [set() for _ in packages]
    waiting = [(at, _ALWAYS) for at in range(len(packages)) if at in local or at not in depended_on]
    for at, way in waiting:
        if not any(known <= way for known in ways[at]):
            ways[at].add(way if len(ways[at]) < _MOST_WAYS else (way := _ALWAYS))
            waiting += [(inner, way | {marker} if marker else way) for inner, marker in edges[at]]
    return ["" if _ALWAYS in found else _either(found) for found in ways]


def _edges(packages: list[Package]) -> list[list[tuple[int, str]]]:
    """For each package, the position and the marker of each of its dependencies."""
    by_name: dict[str, list[int]] = {}
    for at, package in enumerate(packages):
        by_name.setdefault(package["name"], []).append(at)
    return [
        [
            (at, _any_selection(wanted.get("marker", "")))
            for wanted in _dependencies(package)
            for at in by_name.get(wanted["name"], ())
            if all(wanted[key] == packages[at].get(key) for key in ("version", "source") if key in wanted)
        ]
        for package in packages
    ]


def _either(ways: set[frozenset[str]]) -> str:
    return " or ".join(sorted(" and ".join(f"({marker})" for marker in sorted(way)) for way in ways))


def _dependencies(package: Package) -> list[Package]:
    """Only uv's. Poetry's are a table, and pylock.toml's have no markers."""
    groups = [
        *package.get("optional-dependencies", {}).values(),
        *package.get("dev-dependencies", {}).values(),
    ]
    listed = [package.get("dependencies"), *groups] if "source" in package else []
    return [wanted for group in listed if isinstance(group, list) for wanted in group]
