"""Freeze files as people save them: `pip freeze`, `pip list`, conda's files, and lock files."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from packaging.markers import InvalidMarker, Marker
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from harness import toml
from harness.errors import InputError
from harness.spec import environment_files, lock_markers, pins
from harness.spec.environment_files import CONDA_NAMES
from harness.spec.pins import Pin
from harness.spec.projects import Project, project_in
from harness.spec.releases import minor
from harness.spec.text import locate, read_text, shown
from harness.stages import registry

_LIMIT = 16 << 20
_NOISE = re.compile(
    r"""(```|~~~).* | [-=\s]+ | Package\s+Version.* | Name\s+Version.*
      | (\[notice\]|WARNING:|DEPRECATION:|Note:|Using\ Python\ |You\ should\ consider|List\ of\ packages).*
      | (.*[\s$>#%!/\\])?(pip[\d.]*|conda|mamba|micromamba|uv)(\.exe)?\s(.*\s)?(freeze|list|export)\b.*
      | [$%]\s.* | (\(.*\)\s*)?(PS\s.*>|[A-Z]:\\.*>|\S*[$%]|\S+@\S+[\#$%])""",
    re.VERBOSE,
)
_COLUMNS = re.compile(r"([\w.-]+)(?:\s+|=)([A-Za-z]{0,2}\d[^\s=]*|main)(?:(?:\s+|=)(\S.*))?")


@dataclass(frozen=True)
class Entry:
    package: str
    pin: Pin | None = None
    specifier: str = ""
    """Where the line pins no one version: its range, or nothing for a bare name."""
    marker: str = ""


@dataclass(frozen=True)
class PythonHint:
    """Something in a file that shows which Pythons it was made for."""

    specifier: str
    where: str
    words: str


@dataclass(frozen=True)
class Freeze:
    entries: tuple[Entry, ...] = ()
    python: str | None = None
    """From a row of `conda list`. It wins over the matrix's."""
    notes: tuple[str, ...] = ()
    projects: tuple[Project, ...] = ()
    """Source trees, which are installed only for a test."""
    with_extras: tuple[str, ...] = ()
    """The lines' packages that have extras, as in `uvicorn[standard]`."""
    default_python: str | None = None
    """From a file that describes a whole environment. A Python that the user states wins."""
    python_hints: tuple[PythonHint, ...] = ()

    def for_python(self, python: str) -> dict[str, Entry]:
        """The entries whose markers are true on this platform under `python`."""
        full = python if python != minor(python) else f"{python}.99"
        setting = {"python_version": minor(python), "python_full_version": full, "extra": ""}
        found: dict[str, Entry] = {}
        for entry in self.entries:
            if not entry.marker or Marker(entry.marker).evaluate(setting):
                found[entry.package] = _both(found.get(entry.package), entry)
        return found


def _both(earlier: Entry | None, later: Entry) -> Entry:
    """Two lines about one package. Ranges add up, and a pin wins over a range."""
    if not earlier or later.pin:
        return later
    if earlier.pin:
        return earlier
    return replace(later, specifier=str(SpecifierSet(earlier.specifier) & SpecifierSet(later.specifier)))


def read_freeze(path: Path, named_at: str = "") -> Freeze:
    reader = _Reader()
    reader.read(path, named_at)
    if not reader.entries and not reader.projects:
        hint = "save the output of `pip freeze` or `pip list` in it"
        raise InputError(f"{shown(path)}:1: the file names no package", hint)
    return Freeze(
        tuple(reader.entries.values()),
        reader.python,
        (*reader.notes, *reader.overruled()),
        tuple(reader.projects),
        tuple(reader.with_extras),
        reader.default_python,
        tuple(reader.python_hints),
    )


@dataclass
class _Reader:
    entries: dict[tuple[str, str], Entry] = field(default_factory=dict)
    python: str | None = None
    notes: list[str] = field(default_factory=list)
    projects: list[Project] = field(default_factory=list)
    with_extras: list[str] = field(default_factory=list)
    seen: set[Path] = field(default_factory=set)
    default_python: str | None = None
    python_hints: list[PythonHint] = field(default_factory=list)
    ranges: list[tuple[Entry, str]] = field(default_factory=list)

    def overruled(self) -> Iterator[str]:
        """A note for each range that the file's own pin lies outside of."""
        for entry, where in self.ranges:
            pin = self.entries[entry.package, entry.marker].pin
            if pin and not SpecifierSet(entry.specifier).contains(pin.version, prereleases=True):
                yield f"{where}: left out {entry.package}{entry.specifier}: {pin.where} pins {pin.label}"

    def read(self, path: Path, named_at: str) -> None:
        if path.resolve() in self.seen:
            return
        self.seen.add(path.resolve())
        text = re.sub(
            r"^[ \t]*(```|~~~)\w*[ \t]*$", "", read_text(path, _LIMIT, named_at), flags=re.MULTILINE
        )
        if re.search(r"^\[\[packages?\]\]", text, re.MULTILINE):
            self._lock_file(text, path)
        elif re.match(r"\s*\[\s*\{", text):
            self._json(text, path)
        else:
            converted = environment_files.convert(text, shown(path))
            self.default_python = (converted and converted.python) or self.default_python
            for number, line in converted.lines if converted else _logical_lines(text):
                self._line(line, path.parent, f"{shown(path)}:{number}")

    def _line(self, line: str, folder: Path, where: str) -> None:
        if _NOISE.fullmatch(line):
            return
        if re.match(r"-e|--editable|\.", line):
            self._project(line, folder, where)
        if included := re.fullmatch(r"(?:-r|-c|--requirement|--constraint)[\s=]*(.+)", line):
            self.read(locate(included[1], folder), where)
        elif re.match(r"-e|--editable", line):
            egg = re.search(r"[#&]egg=([\w.-]+)", line)
            self._leave_out(egg[1] if egg else "an editable install", where, "it is a source tree")
        elif re.match(r"--?[a-z]", line):
            self.notes.append(f"{where}: left out the option {re.split('[ =]', line)[0]}")
        elif columns := _COLUMNS.fullmatch(line):
            self._row(columns[1], columns[2], columns[3] or "", where)
        elif re.match(r"[\w+]+://|[./\\]|[A-Za-z]:\\", line) or re.fullmatch(r"\S+\.whl", line):
            egg = re.search(r"[#&]egg=([\w.-]+)", line)
            name = egg[1] if egg else pins.wheel_filename(line).partition("-")[0]
            self._url(name or "a path", line, "", folder, where)
        else:
            parsed = pins.requirement(line, where)
            marker = str(parsed.marker or "")
            if parsed.extras:
                self.with_extras.append(f"{parsed.name}[{','.join(sorted(parsed.extras))}]")
            if parsed.url:
                self._url(parsed.name, parsed.url, marker, folder, where)
            elif version := pins.exact_version(parsed):
                self._add(Pin(parsed.name, version, where=where), marker)
            else:
                entry = Entry(parsed.name, None, str(parsed.specifier), marker)
                self.entries[parsed.name, marker] = _both(self.entries.get((parsed.name, marker)), entry)
                self.ranges.append((entry, where))

    def _project(self, text: str, folder: Path, where: str) -> None:
        if project := project_in(text, where, folder):
            self.projects.append(project)

    def _row(self, name: str, version: str, rest: str, where: str) -> None:
        """A row of `pip list` or `conda list`."""
        name = canonicalize_name(name)
        parsed = pins.as_version(version)
        if name == "python":
            self.python = minor(version)
        elif re.match(r"/|[A-Za-z]:\\", rest):
            self._project(rest, Path(), where)
            self._leave_out(name, where, "it is an editable install")
        elif parsed and not name.startswith("-"):
            self._add(Pin(CONDA_NAMES.get(name, name), str(parsed), where=where), "")
        else:
            self._leave_out(name, where, f"{version} is not a Python package's version")

    def _url(self, name: str, url: str, marker: str, folder: Path, where: str) -> None:
        name, filename = canonicalize_name(name), pins.wheel_filename(url)
        parts = filename.split("-")
        if not marker and (built := re.search(r"-cp3(\d+)-cp3\d+\w*-[^-]+\.whl$", filename)):
            self.python_hints.append(
                PythonHint(f"==3.{built[1]}.*", where, f"{filename} is for Python 3.{built[1]}")
            )
        if not filename.endswith(".whl") or len(parts) < 5 or not pins.as_version(parts[1]):
            self._leave_out(name, where, "it was installed from a source tree, and no version is given")
        elif pins.is_url(url) or os.path.isfile(locate(pins.local_path(url), folder)):
            self._add(pins.wheel_pin(name, url, folder, where), marker)
        else:
            self.notes.append(
                f"{where}: {filename} is not on this machine; replaced by the index's {name} {parts[1]}"
            )
            self._add(Pin(name, parts[1], where=where), marker)

    def _leave_out(self, name: str, where: str, reason: str) -> None:
        if canonicalize_name(name) in registry.UNDER_TEST:  # Any verdict would be about something else.
            hint = f"replace the line with {name}==VERSION, or with {name} @ its wheel's URL or path"
            raise InputError(f"{where}: {name} cannot be installed again: {reason}", hint)
        self.notes.append(f"{where}: left out {name}: {reason}")

    def _add(self, pin: Pin, marker: str) -> None:
        if "+" in pin.version and not pin.wheel:
            public = pin.version.partition("+")[0]
            self.notes.append(f"{pin.where}: replaced {pin.package} {pin.version} by the index's {public}")
            pin = replace(pin, version=public)
        try:
            Marker(marker or "python_version > '0'").evaluate()
        except (ValueError, KeyError) as error:
            raise InputError(f"{pin.where}: the marker cannot be evaluated: {error}") from None
        earlier = self.entries.get((pin.package, marker))
        if earlier and earlier.pin and pins.label_order(earlier.pin.label) != pins.label_order(pin.label):
            raise InputError(
                f"{pin.where}: {pin.package} is {pin.label} here, but {earlier.pin.label} at "
                f"{earlier.pin.where}",
                "keep one environment in a file",
            )
        self.entries[pin.package, marker] = Entry(pin.package, pin, marker=marker)

    def _json(self, text: str, path: Path) -> None:
        """`pip list --format=json` and `conda list --json`."""
        try:
            for row in json.loads(text):
                self._row(str(row["name"]), str(row["version"]), "", f"{shown(path)}:1")
        except (ValueError, KeyError, TypeError) as error:
            line = getattr(error, "lineno", 1)
            raise InputError(f"{shown(path)}:{line}: not a list of names and versions: {error}") from None

    def _lock_file(self, text: str, path: Path) -> None:
        """`uv.lock`, `poetry.lock` and `pylock.toml`."""
        try:
            lock = toml.loads(text)
        except toml.TOMLDecodeError as error:
            line = re.search(r"line (\d+)", str(error))
            number = line[1] if line else text.count("\n") + 1
            raise InputError(f"{shown(path)}:{number}: broken TOML: {error}") from None
        starts = [n for n, line in enumerate(text.split("\n"), 1) if re.match(r"\[\[packages?\]\]", line)]
        packages = lock.get("package") or lock.get("packages") or []
        self._note_pythons(lock, text, path)
        try:
            markers = lock_markers.markers_of(packages)
        except (KeyError, TypeError, AttributeError) as error:
            broken = (n for n, x in zip(starts, packages, strict=False) if "name" not in x)
            raise InputError(
                f"{shown(path)}:{next(broken, 1)}: a package's entry is broken: {error}"
            ) from None
        for number, package, marker in zip(starts, packages, markers, strict=False):
            where = f"{shown(path)}:{number}"
            try:
                self._locked(package, str(Marker(marker)) if marker else "", path.parent, where)
            except (KeyError, TypeError, AttributeError, InvalidMarker) as error:
                raise InputError(f"{where}: this package's entry is broken: {error}") from None

    def _note_pythons(self, lock: dict[str, Any], text: str, path: Path) -> None:
        stated = str(lock.get("requires-python") or lock.get("metadata", {}).get("python-versions") or "")
        # Poetry writes >=3.10,<4 as ^3.10, and 3.10.* as ~3.10 or without the ==.
        specifier = re.sub(r"^\^", ">=", re.sub(r"^~?(3\.\d+)(\.\d+|\.\*)?$", r"==\1.*", stated))
        line = text.count("\n", 0, max(text.rfind(f'= "{stated}"'), 0)) + 1
        with contextlib.suppress(InvalidSpecifier):
            hint = PythonHint(
                str(SpecifierSet(specifier)), f"{shown(path)}:{line}", f"it is for Python {stated}"
            )
            self.python_hints.append(hint)

    def _locked(self, package: dict[str, Any], marker: str, folder: Path, where: str) -> None:
        name = pins.package_name(package["name"], where)
        source = package.get("archive") or package.get("source") or {}
        location = source.get("url") or source.get("path")
        if location and source.get("type") != "legacy":
            stated = (package.get("wheels") or [{}])[0].get("hash", "").removeprefix("sha256:")
            sha256 = source.get("hashes", {}).get("sha256", stated)
            self._url(name, location + (f"#sha256={sha256}" if sha256 else ""), marker, folder, where)
        elif {"git", "editable", "virtual", "directory", "vcs"} & {*source, *package}:
            if tree := source.get("editable"):
                self._project(os.path.join(".", tree), folder, where)
            self._leave_out(name, where, "it is a source tree")
        elif version := pins.as_version(package.get("version") or _version_of_files(package)):
            self._add(Pin(name, str(version), where=where), marker)
        else:
            self._leave_out(name, where, "its entry has no version")


def _version_of_files(package: dict[str, Any]) -> str:
    """pylock.toml may leave the version out, which the names of the wheels and the sdist then have."""
    for file in (*package.get("wheels", ()), *filter(None, [package.get("sdist")])):
        name = file.get("name") or pins.wheel_filename(file.get("url") or file.get("path") or "")
        if found := re.fullmatch(r"[^-]+-([^-]+)-.*\.whl|.*-([^-]+)\.(?:tar\.gz|zip)", name):
            return found[1] or found[2]
    return ""


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Lines joined at their backslashes, without comments, hashes and Markdown's marks."""
    pending, start = "", 0
    for number, raw in enumerate([*text.split("\n"), ""], 1):
        start = start if pending else number
        pending += raw.strip()
        if pending.endswith("\\") and not pending.startswith("#"):
            pending = pending[:-1] + " "
            continue
        line = re.sub(r"(^|\s)#.*|\s--hash[=\s]\S+", "", pending).strip()
        line = re.sub(r"^(?:[>*-]\s+)+", "", line)
        pending = ""
        if line := line if line.startswith("```") else line.strip("`"):
            yield start, line
