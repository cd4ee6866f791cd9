"""Freeze files as people save them: `pip freeze`, `pip list`, conda's files, and lock files."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from harness import toml
from harness.errors import InputError
from harness.spec import conda, git, lock_files, pins
from harness.spec.lock_files import Locked
from harness.spec.lock_selection import ExtrasAndGroups
from harness.spec.pins import InstalledPin, LocatedPin, ReleasePin
from harness.spec.projects import Project, is_project, project_in
from harness.spec.releases import minor
from harness.spec.text import locate, read_text, shown, without_pasting
from harness.stages import registry

_LIMIT = 16 << 20
_NOISE = re.compile(
    r"""(```|~~~).* | [-=─\s]+ | Package\s+Version.* | Name\s+Version.*
      | (\[notice\]|WARNING:|DEPRECATION:|Note:|Using\ Python\ |You\ should\ consider|List\ of\ packages).*
      | (.*[\s$>#%!/\\])?(pip[\d.]*|conda|mamba|micromamba|uv)(\.exe)?\s(.*\s)?(freeze|list|export)\b.*
      | [$%]\s.* | (\(.*\)\s*)?(PS\s.*>|[A-Z]:\\.*>|\S*[$%]|\S+@\S+[\#$%])""",
    re.VERBOSE,
)
_COLUMNS = re.compile(r"([\w.-]+)(?:\s+|=)([A-Za-z]{0,2}\d[^\s=]*|main)(?:(?:\s+|=)(\S.*))?")
_COLLECTED = re.compile(r"[>\s]*\[(pip3?|conda)\]\s+(?!Could not|No relevant)(\S.*)")
_HASH = re.compile(r"\s--hash[=\s](\S+)")
_VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")
_PATH = re.compile(
    r"[\w+]+://|file:|[./\\]|[A-Za-z]:\\|[^\s@;=<>]*(?:[/\\]|\.(?:whl|zip|tar\.gz|tar\.bz2|tgz)\b)"
)
# `pip freeze` shows conda's packages with the folder in which conda built them.
_BUILT_BY_CONDA = re.compile(r"(conda|croot|/build|/ci|/b/abs).*/work(/|$)")


@dataclass(frozen=True)
class FreezeEntry:
    package: str
    pin: InstalledPin | None = None
    specifier: str = ""
    """Where the line pins no one version: its range, or nothing for a bare name."""
    marker: str = ""
    installs: bool = True
    """False if it only constrains, like a line of `-c FILE` or a package of an extra that is not selected."""
    files: tuple[tuple[str, str], ...] = ()
    """From a lock file: the URL and the sha256 of each wheel and sdist."""
    from_conda: bool = False


@dataclass(frozen=True)
class PythonHint:
    """Something in a file that shows which Pythons it was made for."""

    specifier: str
    where: str
    words: str


@dataclass
class Freeze:
    entries: list[FreezeEntry] = field(default_factory=list)
    python: str | None = None
    """From a row of `conda list`. It wins over the matrix's."""
    notes: list[str] = field(default_factory=list)
    projects: list[Project] = field(default_factory=list)
    """Source trees, which are installed only for a test."""
    with_extras: list[str] = field(default_factory=list)
    """The lines' packages that have extras, as in `uvicorn[standard]`."""
    default_python: str | None = None
    """From a file that describes a whole environment. A Python that the user states wins."""
    python_hints: list[PythonHint] = field(default_factory=list)
    not_python: list[str] = field(default_factory=list)
    """The names of conda's programs and C libraries."""
    indexes: list[tuple[str, bool]] = field(default_factory=list)
    """Those of `--extra-index-url` and `--find-links`, each with whether it is the latter."""
    path: Path | None = None
    tool: str = ""
    """For a lock file, the program that writes it."""

    def for_python(self, python: str) -> dict[str, FreezeEntry]:
        """The entries whose markers are true on this platform under `python`."""
        found: dict[str, FreezeEntry] = {}
        for entry in self.entries:
            if holds(entry.marker, python):
                found[entry.package] = _merged(found.get(entry.package), entry)
        return found


def holds(marker: str, python: str) -> bool:
    """Whether the marker is true on this platform under `python`."""
    full = python if python != minor(python) else f"{python}.99"
    setting = {"python_version": minor(python), "python_full_version": full, "extra": ""}
    return not marker or Marker(marker).evaluate(setting)


def _merged(earlier: FreezeEntry | None, later: FreezeEntry) -> FreezeEntry:
    """Two lines about one package. Ranges add up, a pin wins over a range, and pip wins over conda."""
    if not earlier:
        return later
    winner = max(later, earlier, key=lambda x: (bool(x.pin), x.installs, not x.from_conda))
    ranges = "" if winner.pin else str(SpecifierSet(earlier.specifier) & SpecifierSet(later.specifier))
    return replace(winner, specifier=ranges, installs=earlier.installs or later.installs)


def read_freeze(path: Path, named_at: str = "", added: ExtrasAndGroups | None = None) -> Freeze:
    """`added` has the extras and groups that a lock file installs beside those of its own tool's default."""
    reader = _Reader(added or ExtrasAndGroups())
    reader.read(path, named_at, installs=True)
    if reader.index or reader.found.indexes:  # A local version may then be a private package's.
        reader = _Reader(reader.added, keeps_local_versions=True)
        reader.read(path, named_at, installs=True)
    found = replace(reader.found, path=path)
    if not found.entries and not found.projects:
        hint = "save the output of `pip freeze` or `pip list` in it"
        raise InputError(f"{shown(path)}:1: the file names no package", hint)
    notes = dict.fromkeys([*found.notes, *reader.overruled()])
    return replace(found, notes=list(notes), projects=list(dict.fromkeys(found.projects)))


@dataclass(frozen=True)
class _Place:
    """Where a line stands, and what that means for its entry."""

    where: str
    folder: Path
    installs: bool
    marker: str = ""
    hashes: frozenset[str] = frozenset()
    from_conda: bool = False


@dataclass
class _Reader:
    added: ExtrasAndGroups
    found: Freeze = field(default_factory=Freeze)
    keeps_local_versions: bool = False
    index: str = ""
    seen: set[tuple[Path, bool]] = field(default_factory=set)
    pinned: dict[tuple[str, str, bool], InstalledPin] = field(default_factory=dict)
    ranges: list[tuple[FreezeEntry, str]] = field(default_factory=list)

    def overruled(self) -> Iterator[str]:
        """A note for each range that the file's own pin lies outside of."""
        for entry, where in self.ranges:
            pin = self.pinned.get((entry.package, entry.marker, entry.from_conda))
            if pin and not SpecifierSet(entry.specifier).contains(pin.version, prereleases=True):
                yield f"{where}: left out {entry.package}{entry.specifier}: {pin.where} pins {pin.label}"

    def read(self, path: Path, named_at: str, installs: bool) -> None:
        if (path.resolve(), installs) in self.seen:
            return
        self.seen.add((path.resolve(), installs))
        text = re.sub(r"(?m)^[ \t]*(```|~~~)\w*[ \t]*$", "", read_text(path, _LIMIT, named_at))
        # TOML and JSON are written by programs, and their strings may have any character.
        name, text = shown(path), text if _parses(text) else without_pasting(text)

        def place(line: int) -> _Place:
            return _Place(f"{name}:{line}", path.parent, installs)

        if re.match(r"\s*\[\s*\{", text):
            self._json(text, name, place(1))
        elif conda.is_yaml(text):
            for number, item, for_pip in conda.items(text, name):
                (self._line if for_pip else self._conda)(item, place(number))
        elif lock := lock_files.read(text, path, self.added):
            self.found.default_python, self.found.tool = lock.python, lock.tool
            self.found.python_hints.append(PythonHint(lock.pythons, name, f"it is for Python {lock.pythons}"))
            for package in lock.packages:
                self._locked(package, place(package.line))
        else:
            collected = _collected(text)
            if collected and (python := re.search(r"Python version:\s*(3\.\d+)", text)):
                self.found.default_python = python[1]
            for number, line in collected or _logical_lines(text):
                self._line(line, place(number))

    def _line(self, line: str, at: _Place) -> None:
        line = _VARIABLE.sub(lambda found: os.environ.get(found[1]) or found[0], line)
        hashes = frozenset(x.removeprefix("sha256:") for x in _HASH.findall(line) if x.startswith("sha256:"))
        line, at = _HASH.sub("", line).strip(), replace(at, hashes=hashes)
        editable = re.match(r"(-e|--editable)[\s=]*", line)
        line = line[editable.end() :] if editable else line
        if not editable and _NOISE.fullmatch(line):
            return
        if not line.startswith("-") and (option := re.search(r"\s(--[a-z-]+|-C)[\s=].*", line)):
            self.found.notes.append(f"{at.where}: left out the option {option[1]}")
            line = line[: option.start()].strip()
        if included := re.fullmatch(r"(?:(-r|--requirement)|-c|--constraint)[\s=]*(.+)", line):
            self.read(locate(included[2], at.folder), at.where, installs=bool(included[1]))
        elif index := re.fullmatch(r"(?:-i|--index-url)[\s=]*(\S+)", line):
            self.index = os.path.expandvars(index[1])
        elif other := re.fullmatch(r"(?:--extra-index-url|(-f|--find-links))[\s=]*(\S+)", line):
            self.found.indexes.append(
                (other[2] if ":" in other[2] else str(_found(other[2], at)), bool(other[1]))
            )
        elif re.match(r"--?[a-z]", line):
            self.found.notes.append(f"{at.where}: left out the option {re.split('[ =]', line)[0]}")
        elif columns := _COLUMNS.fullmatch(line):
            self._row(columns[1], columns[2], columns[3] or "", at)
        elif _PATH.match(line) or (editable and " @ " not in line):
            # As for pip, a URL may have a semicolon in it.
            location, marker, *_ = *re.split(r"\s;|;\s" if "://" in line else ";", line, maxsplit=1), ""
            egg = re.search(r"[#&]egg=([\w.-]+)", line)
            name = egg[1] if egg else _name_in(location)
            must_exist = bool(editable) or not re.match(r"/|\w+:", line)
            self._located(name, location.strip(), replace(at, marker=marker.strip()), must_exist)
        else:
            self._requirement(line, at)

    def _requirement(self, line: str, at: _Place) -> None:
        parsed = pins.requirement(line, at.where)
        at = replace(at, marker=str(parsed.marker or ""))
        if parsed.extras and at.installs:
            self.found.with_extras.append(f"{parsed.name}[{','.join(sorted(parsed.extras))}]")
        if parsed.url:
            self._located(parsed.name, parsed.url, at)
            return
        allowed = str(parsed.specifier)
        if version := pins.exact_version(parsed):
            self._release(parsed.name, version, at)
            allowed = ",".join(sorted(str(x) for x in parsed.specifier if not x.operator.startswith("==")))
        if allowed or not version:
            entry = FreezeEntry(parsed.name, None, allowed, at.marker, at.installs, (), at.from_conda)
            self.found.entries.append(entry)
            self.ranges.append((entry, at.where))

    def _conda(self, item: str, at: _Place) -> None:
        if not (spec := conda.SPEC.fullmatch(item)):
            hint = "write it as numpy=1.26.4, or under `pip:` as numpy==1.26.4"
            raise InputError(f"{at.where}: {item!r} is not a conda package", hint)
        name, operator, version, build = spec.groups("")
        if name.lower() == "python":
            found = re.match(r"3\.\d+", version) if operator in ("", "=", "==", "~=") else None
            self.found.default_python = found[0] if found else None
        elif package := conda.name_on_the_index(name, build):
            self._requirement(
                package + conda.as_specifier(operator, version, build), replace(at, from_conda=True)
            )
        else:
            self.found.not_python.append(name)

    def _row(self, name: str, version: str, rest: str, at: _Place) -> None:
        """A row of `pip list`, or of `conda list`, whose third column is the build."""
        build = "" if rest.startswith("pypi") else rest.partition(" ")[0]
        package = conda.name_on_the_index(name, build) if build else canonicalize_name(name)
        if name.lower() == "python":
            self.found.python = minor(version)
        elif re.match(r"/|[A-Za-z]:\\", rest):
            self._located(name, rest, at, must_exist=True)
        elif not package or package.startswith("-"):
            self.found.not_python.append(name)
        elif parsed := pins.as_version(version):
            self._release(package, str(parsed), replace(at, from_conda=bool(build)))
        else:
            self._leave_out(package, at.where, f"{version} is not a Python package's version")

    def _json(self, text: str, name: str, at: _Place) -> None:
        """`pip list --format=json` and `conda list --json`."""
        try:
            for row in json.loads(text):
                rest = row.get("editable_project_location") or row.get("build_string", "")
                self._row(str(row["name"]), str(row["version"]), str(rest), at)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            line = getattr(error, "lineno", 1)
            raise InputError(f"{name}:{line}: not a list of names and versions: {error}") from None

    def _locked(self, package: Locked, at: _Place) -> None:
        name, version = pins.package_name(str(package.name), at.where), pins.as_version(str(package.version))
        markers = {package.possible: False, package.installed: at.installs}
        for place in (replace(at, marker=x, installs=y) for x, y in markers.items() if x is not None):
            if package.location:
                self._located(name, package.location, place, must_exist=True, is_locked=True)
            elif version:
                hashes = frozenset(sha256 for _, sha256 in package.files if sha256)
                pin = ReleasePin(name, str(version), hashes=hashes, index=package.index, where=at.where)
                self._add(pin, place, package.files, is_locked=True)
            else:
                self._leave_out(name, at.where, "its entry has no version")

    def _release(self, name: str, version: str, at: _Place) -> None:
        if "+" in version and not at.hashes and not self.keeps_local_versions:
            public = version.partition("+")[0]
            self.found.notes.append(f"{at.where}: replaced {name} {version} by the index's {public}")
            version = public
        self._add(ReleasePin(name, version, hashes=at.hashes, index=self.index, where=at.where), at)

    def _located(
        self, name: str, location: str, at: _Place, must_exist: bool = False, is_locked: bool = False
    ) -> None:
        """A package from a URL or a path. The index's package of its name never takes its place."""
        name, filename = canonicalize_name(name), pins.wheel_filename(location)
        path, version = _found(pins.local_path(location), at), pins.version_in(filename)
        if not at.marker and (built := re.search(r"-cp3(\d+)-cp3\d+\w*-[^-]+\.whl$", filename)):
            words = f"{filename} is for Python 3.{built[1]}"
            self.found.python_hints.append(PythonHint(f"==3.{built[1]}.*", at.where, words))
        if location.startswith("git+") or pins.is_url(location) or os.path.isfile(path):
            folder = at.folder if locate(pins.local_path(location), at.folder) == path else Path.cwd()
            if not name:
                raise InputError(f"{at.where}: this line does not name its package", "write it as NAME @ URL")
            self._add(pins.located_pin(name, location, folder, at.where), at, is_locked=is_locked)
        elif _BUILT_BY_CONDA.search(path.as_posix()) and not must_exist and not path.exists():
            if version:
                self._release(name, str(version), at)
            else:
                self._leave_out(name, at.where, "conda built it, and no version is given")
        elif version and name:  # The file is on another machine. The index may have the very same.
            sha256 = pins.stated_sha256(location, at.where)
            same_file = ReleasePin(name, str(version), hashes=frozenset({sha256}), where=at.where)
            absent_file = LocatedPin(name, str(path), str(version), where=at.where)
            self._add(same_file if sha256 else absent_file, at, is_locked=is_locked)
        else:
            project = project_in(
                location if ":" in location else os.path.join(".", location), at.where, at.folder
            )
            if project and at.installs and (must_exist or is_project(path)):
                self.found.projects.append(replace(project, marker=at.marker))
            if at.installs:
                self._leave_out(name or location, at.where, "it is a source tree")
            if name:
                self._add(
                    LocatedPin(name, str(path), where=at.where), replace(at, installs=False), is_locked=True
                )

    def _leave_out(self, name: str, where: str, reason: str) -> None:
        if name in registry.UNDER_TEST:  # Any verdict would be about something else.
            hint = f"replace the line with {name}==VERSION, or with {name} @ its wheel's URL or path"
            raise InputError(f"{where}: {name} cannot be installed again: {reason}", hint)
        self.found.notes.append(f"{where}: left out {name}: {reason}")

    def _add(
        self, pin: InstalledPin, at: _Place, files: tuple[tuple[str, str], ...] = (), is_locked: bool = False
    ) -> None:
        """Only a lock file may have two versions of a package under one marker."""
        try:
            Marker(at.marker or "python_version > '0'").evaluate()
        except (ValueError, KeyError) as error:
            raise InputError(f"{pin.where}: the marker cannot be evaluated: {error}") from None
        earlier = pin if is_locked else self.pinned.setdefault((pin.package, at.marker, at.from_conda), pin)
        if len({pins.label_order(x.label) or x.label for x in (earlier, pin)}) > 1:
            raise InputError(
                f"{pin.where}: {pin.package} is {pin.label} here, but {earlier.label} at {earlier.where}",
                "keep one environment in a file",
            )
        self.found.entries.append(
            FreezeEntry(pin.package, pin, "", at.marker, at.installs, files, at.from_conda)
        )


def _found(location: str, at: _Place) -> Path:
    """Beside the file. For a copy of that file elsewhere, and for pip, the path begins in the current
    folder.
    """
    beside, here = locate(location, at.folder), locate(location, Path.cwd())
    return here if os.path.exists(here) and not os.path.exists(beside) else beside


def _name_in(location: str) -> str:
    """A file's or a repository's name. If the package has another, its build fails and says so."""
    filename = pins.wheel_filename(
        git.split(location)[0].rstrip("/") if location.startswith("git+") else location
    )
    archived = re.search(r"/([\w.-]+)/archive/", location) or re.match(r"(.+?)-\d.*\.(whl|gz|zip)$", filename)
    return filename.removesuffix(".git") if location.startswith("git+") else archived[1] if archived else ""


def _parses(text: str) -> bool:
    for parse in (json.loads, toml.loads):
        with contextlib.suppress(ValueError, RecursionError):
            return bool(parse(text))
    return False


def _collected(text: str) -> list[tuple[int, str]]:
    """The output of `python -m torch.utils.collect_env`. Its conda lines repeat pip's, where it has both."""
    found = [(n, x) for n, x in enumerate(map(_COLLECTED.match, text.split("\n")), 1) if x]
    return [(n, x[2].strip()) for n, x in [(n, x) for n, x in found if x[1] != "conda"] or found]


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Lines joined at their backslashes, without comments and Markdown's marks."""
    pending, start = "", 0
    for number, raw in enumerate([*text.split("\n"), ""], 1):
        start = start if pending else number
        pending += raw.strip()
        if pending.endswith("\\") and not pending.startswith("#"):
            pending = pending[:-1] + " "
            continue
        line = re.sub(r"^(?:[>*-]\s+)+", "", re.sub(r"(^|\s)#.*", "", pending).strip())
        pending = ""
        if line := line if line.startswith("```") else line.strip("`"):
            yield start, line
