"""Read a git repository. A folder is read in place and never changed; a URL is cloned into the cache."""

import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import filelock

from harness import files, process
from harness.cache import Cache
from harness.errors import Unavailable
from harness.redaction import redact
from harness.spec.pins import local_path
from harness.spec.releases import Commit

_VARIABLES = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
}
_SETTINGS = (
    "safe.bareRepository=all",
    "clone.defaultRemoteName=origin",
    "log.follow=false",
    "core.fsmonitor=false",
)
_SECONDS = 1800


@dataclass(frozen=True)
class Repository:
    folder: Path
    settings: tuple[str, ...] = ()

    @classmethod
    def at(cls, location: str, cache: Cache, offline: bool) -> "Repository":
        """Raises `Unavailable`. Of a clone, a file's content is fetched only when it is read."""
        if is_folder(location):
            found = cls(Path(local_path(location)), ("-c", "protocol.allow=never"))
            return cls(Path(found.git("rev-parse", "--absolute-git-dir").strip()), found.settings)
        public = re.sub(
            r"(?<=^https://)[^/]*@|(?<=^http://)[^/]*@", "", location
        )  # The clone stores no password.
        clone = cls(
            cache.folder("repositories") / files.digest(public)[:16],
            ("-c", f"url.{location}.insteadOf={public}"),
        )
        clone.folder.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(clone.folder.with_suffix(".lock")):
            if not cache.claim(clone.folder):
                if offline:
                    raise Unavailable(f"{redact(location)} is not in the cache; run once without --offline")
                with tempfile.TemporaryDirectory(dir=clone.folder.parent) as temporary:
                    cls(Path(temporary), clone.settings).git(
                        "clone", "--bare", "--filter=blob:none", "--", public, "clone"
                    )
                    Path(temporary, "clone").rename(clone.folder)
            elif not offline:
                clone.git("fetch", "--tags", "--force", "origin", "+refs/heads/*:refs/heads/*")
        return clone

    def git(self, *words: str) -> str:
        done = self._run(words)
        if done.returncode:
            raise Unavailable(f"git {words[0]} failed: {redact(done.stderr.strip())[-400:]}")
        return done.stdout

    def _run(self, words: Sequence[str]) -> "subprocess.CompletedProcess[str]":
        # A hook that runs us has set the variables that name its own repository.
        inherited = {x: value for x, value in os.environ.items() if x not in ("GIT_DIR", "GIT_WORK_TREE")}
        try:
            return process.run(
                self._command(*words), timeout=_SECONDS, env=inherited | _VARIABLES, cwd=self.folder
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Unavailable(f"git cannot be run in {self.folder}: {redact(str(error))}") from None

    def _command(self, *words: str) -> list[str]:
        """The user has named this repository, so it is trusted whoever owns it. Nothing in it is executed."""
        folder = self.folder.resolve()
        own = *_SETTINGS, *(f"safe.directory={path.as_posix()}" for path in (folder, *folder.parents))
        return ["git", *(word for setting in own for word in ("-c", setting)), *self.settings, *words]

    def commit_of(self, ref: str) -> str | None:
        return (
            self._run(
                ["rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}"]
            ).stdout.strip()
            or None
        )

    def merge_base(self, one: str, other: str) -> str | None:
        return self._run(["merge-base", one, other]).stdout.strip() or None

    def log(self, *selection: str, paths: Sequence[str] = ()) -> list[Commit]:
        """The oldest comes first."""
        text = self.git(
            "log",
            "--reverse",
            "--no-show-signature",
            "-z",
            "--format=%H%n%cs%n%P%n%s",
            *selection,
            "--",
            *paths,
        )
        rows = (entry.split("\n", 3) for entry in text.split("\0") if entry)
        return [
            Commit(commit, day, tuple(parents.split()), subject) for commit, day, parents, subject in rows
        ]

    def between(self, one: str, other: str) -> list[Commit]:
        """The commits from the older ref to the newer, with both. Empty unless one follows the other."""
        first, last = self.commit_of(one), self.commit_of(other)
        base = self.merge_base(first, last) if first and last else None
        if not base or base not in (first, last):
            return []
        span = f"{base}..{last if base == first else first}"
        line = self.log("--first-parent", "--ancestry-path", span)
        is_whole = line and base in line[0].parents
        return [
            *self.log("-1", base),
            *(line if is_whole else self.log("--ancestry-path", "--topo-order", span)),
        ]

    def tree(self, commit: str) -> dict[str, str]:
        """By path, the hash of each file."""
        rows = (
            entry.partition("\t")
            for entry in self.git("ls-tree", "-r", "-z", "--full-tree", commit).split("\0")
        )
        return {path: about.split()[2] for about, _, path in rows if " blob " in about}

    def content(self, blob: str) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            self.git("cat-file", "-e", blob)  # It fetches the content, if the clone lacks it.
            with Path(folder, "blob").open("w+b") as file:
                process.run(
                    self._command("cat-file", "blob", blob), timeout=_SECONDS, cwd=self.folder, log=file
                )
            return Path(folder, "blob").read_bytes()


def is_folder(location: str) -> bool:
    return location.startswith("file:") or not re.match(r"\w+://|[\w.-]+@[\w.-]+:", location)
