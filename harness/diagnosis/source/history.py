"""Find where two releases, and the files of their wheels, lie in a repository.

A release is found by its tag. Without one, a commit that has the same guilty files stands in, or else the
last one up to the release's day. If the good tag lies on another branch, the search begins at their fork.
"""

import datetime
import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.errors import Unavailable
from harness.index.repository import Repository
from harness.parts.files import Wheel
from harness.spec import git
from harness.spec.pins import LocatedPin, as_version, pin_of

_VERSION_IN_A_TAG = re.compile(r"(?P<before>.*?)v?(?P<version>\d[\w.+]*)")


@dataclass(frozen=True)
class End:
    commit: str
    name: str
    """Its tag, or else its hash."""
    assumed: str = ""


def blob_hashes(content: bytes) -> set[str]:
    """As git names the content, also if the wheel has other line endings than the repository."""
    forms = {content, content.replace(b"\r\n", b"\n")}
    return {
        x(b"blob %d\0" % len(form) + form).hexdigest()
        for form in forms
        for x in (hashlib.sha1, hashlib.sha256)
    }


def end_of(repository: Repository, wheel: Wheel, names: Sequence[str], day: str | None) -> End:
    """By the release's tag; or by the content of the files `names`; or else by the day of the release."""
    pin = pin_of(wheel.package, wheel.label, wheel.subject.named_builds)
    if (
        isinstance(pin, LocatedPin)
        and pin.is_git
        and (commit := repository.commit_of(git.split(pin.location)[1] or "HEAD"))
    ):
        return End(commit, commit)
    if (tag := _tag(repository, wheel)) and (commit := repository.commit_of(f"refs/tags/{tag}")):
        return End(commit, tag)
    start = f"The repository has no tag for {wheel.label}, so it was taken to be"
    if commit := _with_the_same_files(repository, wheel, names):
        return End(commit, commit, f"{start} {commit[:10]}, which has the same guilty files.")
    until = day and datetime.date.fromisoformat(day) + datetime.timedelta(days=1)
    for last in repository.log("-1", "--first-parent", f"--before={until}T00:00Z", "HEAD") if until else ():
        return End(
            last.hash, last.hash, f"{start} {last.hash[:10]}, the last commit up to the day of its release."
        )
    raise Unavailable(f"the repository has no tag for {wheel.label}, and no commit that looks like it")


def _tag(repository: Repository, wheel: Wheel) -> str | None:
    """Where one repository has several packages, a tag with this one's name wins."""
    wanted = as_version(wheel.label.partition("@")[0].partition("+")[0])
    read = (x for tag in repository.git("tag", "--list").split() if (x := _VERSION_IN_A_TAG.fullmatch(tag)))
    prefixes = {
        x.string: re.sub(r"[\W_]+", "-", x["before"].lower()).strip("-")
        for x in read
        if wanted and as_version(x["version"]) == wanted
    }
    fitting = (
        tag
        for wish in (wheel.package, "", "rel", "release", "version")
        for tag, prefix in prefixes.items()
        if prefix == wish
    )
    return next(fitting, None)


def _with_the_same_files(repository: Repository, wheel: Wheel, names: Sequence[str]) -> str | None:
    paths = {
        x: path for x in names if x in wheel.paths and (path := place_of(x, wheel, repository.tree("HEAD")))
    }
    wanted = {path: blob_hashes(wheel.read(name) or b"") for name, path in paths.items()}
    for commit in reversed(repository.log("--all", "--max-count=300", paths=list(wanted))) if wanted else ():
        tree = repository.tree(commit.hash)
        if all(tree.get(path) in hashes for path, hashes in wanted.items()):
            return commit.hash
    return None


def place_of(name: str, wheel: Wheel, tree: Mapping[str, str]) -> str | None:
    """A wheel's file in the repository: one with its content, or else with the most of its path."""
    content, parts = wheel.read(name), name.split("/")[::-1]
    hashes = blob_hashes(content) if content else set()

    def likeness(path: str) -> tuple[bool, int, int]:
        pairs = zip(parts, path.split("/")[::-1], strict=False)
        shared = next(
            (at for at, (ours, theirs) in enumerate(pairs) if ours != theirs),
            min(len(parts), path.count("/") + 1),
        )
        return tree[path] in hashes, shared, -len(path)

    candidates = (x for x, blob in tree.items() if blob in hashes or x.rpartition("/")[2] == parts[0])
    return max(candidates, key=likeness, default=None) if content is not None else None
