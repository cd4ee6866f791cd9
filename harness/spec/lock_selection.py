"""Which packages of a lock file its own tool would install, and under which markers."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

TomlTable = dict[str, Any]
Markers = list[str | None]
"""For each package: its marker, empty if it is always installed, or None if it never is."""

_TRUE, _FALSE = "python_version > '0'", "python_version < '0'"
_TERM = re.compile(
    r"""["']([^"']*)["']\s+(not\s+)?in\s+(dependency_groups|extras)|extra\s*([=!])=\s*["']([^"']*)["']"""
)
_MOST_WAYS = 64

_Node = tuple[int, str]
"""A package's position, and one of its extras or nothing."""
_Edges = Iterable[tuple[_Node, str]]


@dataclass(frozen=True)
class ExtrasAndGroups:
    """The extras and the dependency groups to install."""

    extras: frozenset[str] = frozenset()
    groups: frozenset[str] = frozenset()

    @classmethod
    def of(cls, extras: Iterable[str], groups: Iterable[str]) -> "ExtrasAndGroups":
        return cls(frozenset(map(canonicalize_name, extras)), frozenset(map(canonicalize_name, groups)))


def of_uv(lock: TomlTable, chosen: ExtrasAndGroups | None) -> Markers:
    """uv.lock has its markers on the dependencies. Without a selection, every extra and group counts."""
    packages, manifest = lock["package"], lock.get("manifest", {})
    roots = uv_roots(lock)
    # This is how uv names an extra or a group that conflicts with another.
    active = chosen and ExtrasAndGroups(
        frozenset(
            f"{kind}-{len(packages[at]['name'])}-{packages[at]['name']}-{name}"
            for at in roots
            for kind, names in (("extra", chosen.extras), ("group", chosen.groups))
            for name in names
        )
    )
    positions = _positions(packages)

    def edges(listed: Iterable[TomlTable]) -> _Edges:
        for wanted in listed:
            for at in positions[wanted["name"]]:
                if all(
                    wanted[key] == packages[at].get(key) for key in ("version", "source") if key in wanted
                ):
                    marker = _settled(wanted.get("marker", ""), active)
                    yield from (((at, extra), marker) for extra in ("", *wanted.get("extra", ())))

    def needs(node: _Node) -> _Edges:
        package = packages[node[0]]
        extras = package.get("optional-dependencies", {})
        return edges(extras.get(node[1], ()) if node[1] else package.get("dependencies", ()))

    groups = [
        manifest.get("dependency-groups", {}),
        *(packages[x].get("dev-dependencies", {}) for x in roots),
    ]
    listed = [
        x for table in groups for name in table if not chosen or name in chosen.groups for x in table[name]
    ]
    extras = {at: chosen.extras if chosen else packages[at].get("optional-dependencies", ()) for at in roots}
    starts = [((at, extra), "") for at in roots for extra in ("", *extras[at])]
    found = _reach(len(packages), [*starts, *edges(listed)], needs)
    return [
        _both(marker, _any(x.get("resolution-markers"), active))
        for marker, x in zip(found, packages, strict=True)
    ]


def uv_roots(lock: TomlTable) -> list[int]:
    """The project; in a workspace without one, the members; in a script's lock, all that nothing needs."""
    packages, members = list(enumerate(lock["package"])), lock.get("manifest", {}).get("members", ())
    needed = {x["name"] for _, package in packages for x in package.get("dependencies", ())}
    return (
        [at for at, x in packages if "." in x.get("source", {}).values()]
        or [at for at, x in packages if x["name"] in members]
        or [at for at, x in packages if x["name"] not in needed]
    )


def as_stated(packages: list[TomlTable], chosen: ExtrasAndGroups | None) -> Markers:
    """pylock.toml, and the locks of Poetry 2 and PDM, say of each package when it is installed."""

    def marker(package: TomlTable) -> str | None:
        stated = package.get("markers") or package.get("marker") or ""
        groups = [
            x
            for x in package.get("groups", [""])
            if not x or not chosen or canonicalize_name(x) in chosen.groups
        ]
        each = [stated.get(x, "") if isinstance(stated, dict) else stated for x in groups]
        return _any(each, chosen) if each else None

    return list(map(marker, packages))


def of_poetry_1(lock: TomlTable, project: TomlTable, chosen: ExtrasAndGroups | None) -> Markers:
    """The markers are in the dependency tables. Only `project`, [tool.poetry], says what is asked for."""
    packages, positions = lock["package"], _positions(lock["package"])
    by_extra = {canonicalize_name(name): listed for name, listed in lock.get("extras", {}).items()}
    extras = chosen.extras if chosen else by_extra
    optional = {canonicalize_name(x) for name in extras for x in by_extra.get(canonicalize_name(name), ())}

    def edges(table: TomlTable) -> Iterator[tuple[_Node, str]]:
        for name, given in table.items():
            for x in given if isinstance(given, list) else [given]:
                wanted = x if isinstance(x, dict) else {"version": x}
                versions = poetry_range(wanted.get("version", ""))
                platform = wanted.get("platform") and f"sys_platform == '{wanted['platform']}'"
                marker = _both(_settled(wanted.get("markers", ""), None), platform or "")
                marker = _both(marker, _python_marker(wanted.get("python", "")))
                found = positions.get(canonicalize_name(name), [])
                # Of several locked versions, Poetry takes the newest that fits. The last one wins here.
                fitting = [at for at in found if versions.contains(packages[at]["version"], prereleases=True)]
                yield from (((at, ""), marker or "") for at in fitting or found)

    def needs(node: _Node) -> _Edges:
        return edges(packages[node[0]].get("dependencies", {}))

    groups = {"main": project.get("dependencies", {}), "dev": project.get("dev-dependencies", {})}
    for name, group in project.get("group", {}).items():
        groups[canonicalize_name(name)] = groups.get(name, {}) | group.get("dependencies", {})
    declared = {at for table in groups.values() for (at, _), _ in edges(table)}
    starts = [x for name in groups if not chosen or name in chosen.groups for x in edges(groups[name])]
    # The pyproject.toml may be missing, or of another day. So what nothing needs was asked for too.
    needed = {inner for at in range(len(packages)) for (inner, _), _ in needs((at, ""))}
    starts += [((at, ""), "") for at in range(len(packages)) if at not in needed | declared]
    reached = _reach(len(packages), [*starts, *(((at, ""), "") for at in declared)], needs)
    starts += [((at, ""), "") for at, marker in enumerate(reached) if marker is None]  # They need each other.
    starts += [x for x in edges(dict.fromkeys(optional, "*")) if x[0][0] not in declared]
    names = [canonicalize_name(x["name"]) for x in packages]
    starts = [x for x in starts if not packages[x[0][0]].get("optional") or names[x[0][0]] in optional]
    found = _reach(len(packages), starts, needs)
    for several in (x for x in positions.values() if len(x) > 1):
        for at in several:
            found[at] = _both(found[at], _python_marker(packages[at].get("python-versions", "")))
    return found


def poetry_range(text: str) -> SpecifierSet:
    """Poetry also writes ^3.10, ~3.10 and 3.10.*. What cannot be read admits everything."""
    text = re.sub(r"^\^(\d+)(.*)", lambda x: f">={x[1]}{x[2]},<{int(x[1]) + 1}", text)
    text = re.sub(r"^(?=\d)", "==", re.sub(r"^~(\d+\.\d+)(\.\d+)?$", r"\1.*", text))
    with contextlib.suppress(InvalidSpecifier):
        return SpecifierSet(text)
    return SpecifierSet()


def _python_marker(text: str) -> str:
    return " and ".join(sorted(f"python_full_version {x.operator} '{x.version}'" for x in poetry_range(text)))


def _positions(packages: list[TomlTable]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for at, package in enumerate(packages):
        found.setdefault(canonicalize_name(package["name"]), []).append(at)
    return found


def _reach(count: int, starts: _Edges, needs: Callable[[_Node], _Edges]) -> Markers:
    """A package is installed where all the markers along some path to it are true."""
    ways: dict[_Node, set[frozenset[str]]] = {}
    waiting = [(node, frozenset({marker} - {""})) for node, marker in starts]
    for node, way in waiting:
        known = ways.setdefault(node, set())
        if not any(x <= way for x in known):
            known.add(way if len(known) < _MOST_WAYS else (way := frozenset()))
            waiting += [(inner, way | {marker} - {""}) for inner, marker in needs(node)]

    def marker(found: set[frozenset[str]]) -> str:
        each = sorted(" and ".join(f"({x})" for x in sorted(way)) for way in found)
        return " or ".join(each) if all(each) else ""

    return [marker(ways[at, ""]) if (at, "") in ways else None for at in range(count)]


def _settled(marker: str, chosen: ExtrasAndGroups | None) -> str:
    """The marker with each term about an extra or a group replaced by its truth."""

    def truth(term: re.Match[str]) -> str:
        if not chosen:
            return _TRUE
        names = chosen.groups if term[3] == "dependency_groups" else chosen.extras
        is_chosen = canonicalize_name(term[1] or term[5] or "") in names
        return _TRUE if is_chosen != bool(term[2] or term[4] == "!") else _FALSE

    return _TERM.sub(truth, marker)


def _any(markers: list[str] | None, chosen: ExtrasAndGroups | None) -> str:
    return " or ".join(f"({_settled(x, chosen)})" for x in markers) if markers and all(markers) else ""


def _both(first: str | None, second: str) -> str | None:
    return None if first is None else " and ".join(f"({x})" for x in (first, second) if x)
