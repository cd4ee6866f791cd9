"""Version expressions: what an axis, a freeze file or the command line says about one package."""

import datetime
import functools
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit
from urllib.request import url2pathname

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from harness import files, redaction
from harness.errors import InputError
from harness.spec import git
from harness.spec.releases import PYPI
from harness.spec.text import existing_file, locate
from harness.stages import registry

SKIP = "skip"
NEWEST = ("latest", "previous")
"""The words for the newest release that has a wheel, and for the one before it."""


@dataclass(frozen=True)
class ReleasePin:
    """One release on an index."""

    package: str
    version: str
    floating: bool | datetime.date = False
    """It stands for "the newest", so it has today's or this date's dependencies, not those of its day."""
    hashes: frozenset[str] = field(default=frozenset(), repr=False)
    """For a release from a lock file: the sha256 of its files. The index's release must have one of them."""
    index: str = field(default="", repr=False)
    """The index that the file takes it from, if the file says so."""
    where: str = field(default="", compare=False, repr=False)

    @property
    def label(self) -> str:
        return self.version

    @property
    def is_public(self) -> bool:
        """Whether it names no index but PyPI."""
        return self.index.rstrip("/") in ("", PYPI)

    def __str__(self) -> str:
        return f"{self.package}=={self.version}"


@dataclass(frozen=True)
class LocatedPin:
    """A build that a URL or a path names: a wheel, an archive of sources, or `git+URL@REF`."""

    package: str
    location: str = field(repr=False)
    version: str = ""
    """The version in the file's name, if that has one."""
    sha256: str = ""
    where: str = field(default="", compare=False, repr=False)

    @property
    def label(self) -> str:
        if self.is_git:
            ref = git.split(self.location)[1] or "HEAD"
            return f"git@{ref[:7] if git.is_commit(ref) else ref}"
        digest = self.sha256 or files.digest(redaction.redact(self.location))
        return f"{self.version or 'source'}@{digest[:7]}"

    @property
    def is_git(self) -> bool:
        return self.location.startswith("git+")

    @property
    def is_source(self) -> bool:
        return not self.filename.endswith(".whl")

    @property
    def filename(self) -> str:
        return wheel_filename(self.location)

    def __str__(self) -> str:
        fragment = f"{'&' if '#' in self.location else '#'}sha256={self.sha256}" if self.sha256 else ""
        return f"{self.package} @ {redaction.redact(self.location)}{fragment}"


@dataclass(frozen=True)
class ImagePin:
    """A container image that has the package."""

    package: str
    image: str
    where: str = field(default="", compare=False, repr=False)

    @property
    def label(self) -> str:
        return self.image

    def __str__(self) -> str:
        return f"{self.package}=image:{self.image}"


InstalledPin = ReleasePin | LocatedPin
Pin = InstalledPin | ImagePin
"""One build of a package. As text, each kind is what `--with` takes."""


@dataclass(frozen=True)
class Choice:
    """An axis value that names no single build: `latest`, a range, or `skip`."""

    package: str
    expression: str
    where: str = field(default="", compare=False)


@dataclass(frozen=True)
class WorkingTree(Choice):
    """A folder, which is its `expression`. It is built as it is, once for the job."""


AxisValue = Pin | Choice


def package_name(text: str, where: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9._-]{0,200}[A-Za-z0-9])?", text.strip()):
        raise InputError(f"{where}: {text!r} is not a package's name")
    return canonicalize_name(text.strip())


@functools.lru_cache(maxsize=8192)
def as_version(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None


def label_order(label: str) -> tuple[Version, str] | None:
    """Sorts releases, with a fork's wheel after the release of its number. None for other labels."""
    number, _, fork = label.partition("@")
    version = as_version(number)
    return (version, fork) if version else None


def fulfils(installed: str, wanted: str) -> bool:
    """Whether what is installed is what a pin's label asks for: 2.6.0+cpu is torch 2.6.0."""
    order = label_order(wanted)
    return (
        order in (label_order(installed), label_order(installed.partition("+")[0]))
        if order
        else installed == wanted
    )


def axis_value(package: str, text: str, folder: Path, where: str) -> AxisValue:
    text = text.strip()
    if text.lower() == SKIP:
        if package not in registry.SIMPLIFIERS:
            hint = "only a simplifier can be skipped: " + ", ".join(registry.SIMPLIFIERS)
            raise InputError(f"{where}: {package} cannot be `skip`", hint)
        return Choice(package, SKIP, where)
    if text.lower() in NEWEST:
        return Choice(package, text.lower(), where)
    if text.startswith("git+") or wheel_filename(text).endswith((".whl", ".tar.gz", ".zip")):
        return located_pin(package, text, folder, where)
    if version := as_version(text.removeprefix("==").strip()):
        return ReleasePin(package, str(version), where=where)
    try:
        if specifier := SpecifierSet(text):
            return Choice(package, str(specifier), where)
    except InvalidSpecifier:
        pass
    raise InputError(
        f"{where}: {text!r} is not a version of {package}",
        'give a version, a range such as ">=1.16,<1.20", latest, git+URL@REF, or a wheel\'s URL or path; '
        "several go in a list: [1.16.0, 1.17.0]",
    )


def working_tree(package: str, text: str, folder: Path, where: str) -> WorkingTree:
    return WorkingTree(package, str(locate(local_path(text.strip()), folder)), where)


def image_pin(package: str, image: str, where: str) -> ImagePin:
    if not re.fullmatch(r"[A-Za-z0-9][\w./:-]*(@sha256:[0-9a-f]{64})?", image.strip()):
        raise InputError(f"{where}: {image!r} is not the name of a container image")
    return ImagePin(package, image.strip(), where)


def is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def wheel_filename(location: str) -> str:
    location = location.partition("#")[0]
    if "://" in location:
        location = unquote(location.partition("?")[0])
    return re.split(r"[\\/]", location)[-1]


def local_path(location: str) -> str:
    location = location.partition("#")[0]
    return url2pathname(urlsplit(location).path) if location.startswith("file:") else location


def version_in(filename: str) -> Version | None:
    """The version in the name of a wheel or an sdist."""
    found = re.fullmatch(r"[^-]+-([^-]+)-.*\.whl|.*-(\d[^-]*)\.(?:tar\.gz|tar\.bz2|zip)", filename)
    return as_version(found[1] or found[2]) if found else None


def stated_sha256(location: str, where: str) -> str:
    sha256 = parse_qs(location.partition("#")[2]).get("sha256", [""])[0].lower()
    if sha256 and not re.fullmatch("[0-9a-f]{64}", sha256):
        raise InputError(f"{where}: #sha256= must be followed by 64 hexadecimal digits")
    return sha256


def located_pin(package: str, text: str, folder: Path, where: str) -> LocatedPin:
    """The pin of a wheel, an archive of sources, or a commit."""
    redaction.remember(text)
    if text.startswith("git+"):
        return LocatedPin(package, git.address(*git.split(text)), where=where)
    location, _, fragment = text.partition("#")
    sha256, filename = stated_sha256(text, where), wheel_filename(text)
    version = _wheels_version(package, filename, where) if filename.endswith(".whl") else version_in(filename)
    if not is_url(location):
        location = os.fspath(existing_file(local_path(location), folder, where))
        actual = files.file_digest(Path(location))
        check_sha256(sha256, actual, filename, where)
        sha256 = actual
    location += "".join(f"#subdirectory={x}" for x in parse_qs(fragment).get("subdirectory", ()))
    return LocatedPin(package, location, str(version or ""), sha256, where)


def _wheels_version(package: str, filename: str, where: str) -> Version:
    try:
        name, version, _, _ = parse_wheel_filename(filename)
    except (InvalidWheelFilename, InvalidVersion):
        hint = "keep the name that it was built with, such as onnx-1.16.0-cp310-cp310-linux_x86_64.whl"
        raise InputError(f"{where}: {filename} is not a wheel's file name", hint) from None
    if name != package:
        raise InputError(f"{where}: {filename} is a wheel of {name}, not of {package}")
    return version


def check_sha256(stated: str, actual: str, filename: str, where: str) -> None:
    if stated and stated != actual:
        raise InputError(f"{where}: the sha256 of {filename} is {actual}, not the stated {stated}")


def requirement(text: str, where: str) -> Requirement:
    try:
        parsed = Requirement(text.strip())
    except InvalidRequirement:
        hint = "write it as in a requirements file: numpy<2, onnx==1.16.0"
        raise InputError(f"{where}: {text.strip()!r} is not a requirement", hint) from None
    parsed.name = canonicalize_name(parsed.name)
    return parsed


@functools.cache
def required_name(text: str) -> str:
    """The package that a requirement names. The requirement must be valid."""
    return canonicalize_name(Requirement(text).name)


def exact_version(parsed: Requirement) -> str | None:
    for specifier in parsed.specifier:
        if specifier.operator in ("==", "===") and (version := as_version(specifier.version)):
            return str(version)
    return None


def pin_of(package: str, label: str, known: Iterable[Pin]) -> Pin | None:
    """The pin that a label stands for. Only a release on the index needs no pin among `known`."""
    found = next((pin for pin in known if pin.package == package and pin.label == label), None)
    if as_version(label):  # A local build that nobody has pinned may be one that the index lacks.
        return ReleasePin(package, label if found else label.partition("+")[0])
    return found


def is_plain_release(pin: Pin) -> bool:
    """Whether `pin_of` can make the pin again from its label alone."""
    return isinstance(pin, ReleasePin) and "+" not in pin.version


def installed_pins(pins: Iterable[Pin | None]) -> tuple[InstalledPin, ...]:
    return tuple(pin for pin in pins if isinstance(pin, InstalledPin))


def lost_pin(package: str, label: str) -> LocatedPin | None:
    """For the label of an earlier job's wheel or commit: a pin that is N/A, and not the index's package."""
    is_located = re.fullmatch(r"[^@\s]+@[0-9a-f]{7}", label)
    return LocatedPin(package, f"an earlier job's build {label}") if is_located else None
