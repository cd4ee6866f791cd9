"""End an upgrade in the user's own file, which gets the newest set that was measured to lose nothing."""

import os
import shlex
import shutil
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement

from harness.engine.engine import Engine
from harness.envs import uv_project
from harness.errors import InputError, Unavailable
from harness.jobs.upgrade import requirements_file
from harness.plan.versions import ABSENT, PYTHON
from harness.report import beside, owned
from harness.request import requests, subjects
from harness.results.format import Applied, Results
from harness.spec import declared
from harness.spec.freeze import Freeze
from harness.spec.pins import ReleasePin, as_version, required_name
from harness.spec.releases import minor
from harness.spec.text import shown
from harness.words import listed

_OTHER_TOOLS = {
    "poetry": ("poetry add", "poetry update"),
    "pdm": ("pdm add", "pdm update"),
    "pipenv": ("pipenv install", "pipenv update"),
}
_MOST_ROUNDS = 3


@dataclass(frozen=True)
class UsersFile:
    freeze: Freeze
    path: Path
    content: bytes
    """As it was when the job began."""

    @classmethod
    def of(cls, request: requests.UpgradeRequest, freeze: Freeze) -> "UsersFile | None":
        if request.write and (not freeze.path or freeze.tool not in ("", "uv")):
            hint = "leave it out; for another tool's lock file, the answer has that tool's command"
            raise InputError("--write needs a requirements file or a uv.lock as --from", hint)
        return cls(freeze, freeze.path, freeze.path.read_bytes()) if freeze.path else None


def apply(
    engine: Engine,
    request: requests.UpgradeRequest,
    file: UsersFile,
    results: Results,
    old: Mapping[str, str],
    out: Path,
) -> Applied:
    """`old` has the versions that were measured under --from."""
    assert results.recommendation is not None
    chosen = results.recommendation.sets[0]
    measured = dict(chosen.pins)
    python, caps = measured.pop(PYTHON), caps_of(results)
    if file.freeze.tool == "pylock":
        return Applied(caps=caps, words="Write the pylock.toml again with the tool that made it.")
    if commands := _OTHER_TOOLS.get(file.freeze.tool):
        own = {required_name(x): Requirement(x).specifier for x in declared.requirements(file.freeze) or ()}
        ranges = (f"{x.name}{x.specifier & own.get(x.name, '')}" for x in map(Requirement, caps))
        steps = [f"{commands[0]} {shlex.join(ranges)}"] if caps else []
        words = f"{file.freeze.tool} resolves anew, so check its new lock file with --to."
        return Applied(caps=caps, words=words, command=" && ".join([*steps, commands[1]]))
    try:
        if clashes := [name for name, label in measured.items() if " / " in label]:
            raise Unavailable(f"the stages were measured with different versions of {listed(clashes)}")
        if file.freeze.tool == "uv":
            content = _uv_lock(engine, request, file, measured, python, bool(results.test))
        else:
            content = _requirements(engine, file, old, measured, chosen.differs, python, bool(results.test))
    except Unavailable as error:
        return Applied(caps=caps, words=f"No upgraded {file.path.name} was written: {error}.")
    name, copy = f"{beside.UPGRADED}/{file.path.name}", engine.scratch / uuid.uuid4().hex
    copy.write_bytes(content)
    owned.copy(copy, out, name)
    install = (
        "uv sync --locked" if file.freeze.tool else shlex.join(["pip", "install", "-r", shown(file.path)])
    )
    applied = Applied(
        file=name, caps=caps, command=f"{shlex.join(['cp', str(out / name), shown(file.path)])} && {install}"
    )
    if request.write and (not file.path.is_file() or file.path.read_bytes() != file.content):
        applied.words, applied.command = (
            f"{shown(file.path)} has changed during the job, so it was not replaced.",
            "",
        )
    elif request.write:
        _replace(file.path.resolve(), content)
        applied.is_written, applied.words, applied.command = (
            True,
            f"{shown(file.path)} now has the versions that were measured OK.",
            install,
        )
    return applied


def caps_of(results: Results) -> list[str]:
    """The requirements that keep the next upgrade from bringing a culprit back."""
    held = results.recommendation.sets[0].differs if results.recommendation else {}
    caps: dict[str, str] = {}
    for finding in results.findings:
        name = finding.package or ""
        kept, bad = as_version(held.get(name, "")), as_version(finding.first_bad or "")
        if kept and bad and kept < bad:
            caps[name] = f"{name}<{bad}"
    others = (name for name, label in held.items() if as_version(label) and name not in caps)
    blamed = {
        name
        for x in results.findings
        for name in (x.package, *x.packages)
        if not x.newest or not x.newest.fixed_in
    }
    dropped = {x.package for x in results.findings if x.first_bad == ABSENT}
    return [*caps.values(), *(x if x in dropped else f"{x}<={held[x]}" for x in others if x in blamed)]


def _pinned(freeze: Freeze, python: str) -> dict[str, str]:
    entries = freeze.for_python(python).items()
    return {name: x.pin.version for name, x in entries if isinstance(x.pin, ReleasePin) and x.installs}


def _requirements(
    engine: Engine,
    file: UsersFile,
    old: Mapping[str, str],
    measured: Mapping[str, str],
    held: Mapping[str, str],
    python: str,
    installs_all: bool,
) -> bytes:
    """A file that pins all that was installed gets the new packages too. Any other gets those that it
    names, and those that are held.
    """
    pinned, listed_names = _pinned(file.freeze, python), {x.package for x in file.freeze.entries}
    moved = (
        name for name in pinned if old.get(name) != measured.get(name) and (installs_all or name in measured)
    )
    versions = {name: measured.get(name) for name in moved}
    if builds := [name for name, label in versions.items() if label and not as_version(label)]:
        raise Unavailable(f"{listed(builds)} was measured in a build that is no release")
    for allowed in map(Requirement, declared.ranges(file.freeze, python)):
        version = as_version(measured.get(required_name(str(allowed)), ""))
        if version and not allowed.specifier.contains(version, prereleases=True):
            raise Unavailable(f"it asks for {allowed}, and {version} was measured")
    is_whole = (
        b"--hash" in file.content
        or b"# via" in file.content
        or all(x in listed_names for x in old if x != PYTHON and as_version(old[x]))
    )
    changed = (name for name in measured if name not in pinned and old.get(name) != measured[name])
    new = [name for name in changed if name in listed_names or (is_whole and name not in old)]
    new += [name for name in held if name in measured and name not in pinned]
    appended = {name: measured[name] for name in new if as_version(measured[name])}
    return requirements_file.moved(
        file.content, versions, appended, python, lambda pins: engine.hashes(pins, python)
    )


def _uv_lock(
    engine: Engine,
    request: requests.UpgradeRequest,
    file: UsersFile,
    measured: Mapping[str, str],
    python: str,
    installs_all: bool,
) -> bytes:
    """uv moves each package up to its measured version. The file is then read again, and must have just
    those.
    """
    if not (folder := declared.project_folder(file.freeze)):
        raise Unavailable("its pyproject.toml is neither beside it nor in the current folder")
    engine.say("asking uv for the new lock file")
    (lock := engine.scratch / f"{uuid.uuid4().hex}.lock").write_bytes(file.content)
    releases = {name: label for name, label in measured.items() if as_version(label)}
    counts = [x.package for x in file.freeze.entries if x.installs]
    # Other Pythons may have other versions in the lock file, which must stay possible.
    forks = {name: f"; python_version == '{minor(python)}'" for name in counts if counts.count(name) > 1}
    wanted = {name: f"{name}<={label}{forks.get(name, '')}" for name, label in releases.items()}
    for _ in range(_MOST_ROUNDS):
        arguments = [
            *(f"--upgrade-package={x}" for x in wanted.values()),
            *(["--offline"] if request.offline else []),
        ]
        made = uv_project.locked(folder, lock, arguments, engine.scratch)
        locked = _pinned(subjects.read_state(request, str(made), "--from").freeze, python)
        if not (
            other := [name for name in locked.keys() & releases.keys() if locked[name] != releases[name]]
        ):
            break
        wanted |= {name: wanted[name].replace("<=", "==") for name in other}
    _refuse_another_set(other, locked, measured, _pinned(file.freeze, python), installs_all)
    return made.read_bytes()


def _refuse_another_set(
    other: Sequence[str],
    locked: Mapping[str, str],
    measured: Mapping[str, str],
    old: Mapping[str, str],
    is_whole: bool,
) -> None:
    if other:
        raise Unavailable(f"uv does not lock the measured versions of {listed(sorted(other))}")
    if dropped := [name for name in old if name in measured and name not in locked]:
        raise Unavailable(
            f"nothing needs {listed(dropped)} any more, so uv would not install the measured set"
        )
    if is_whole and (added := [name for name in locked if name not in measured]):
        raise Unavailable(f"uv would also install {listed(added)}, which was not measured")


def _replace(path: Path, content: bytes) -> None:
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        temporary.write_bytes(content)
        shutil.copymode(path, temporary)
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
