"""Find the commit that brought a fault, by laying all of the package's files at each commit over a wheel."""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.diagnosis.source import history
from harness.diagnosis.source.history import End
from harness.diagnosis.source.narrowing import Narrowed
from harness.diagnosis.source.trials import Trials
from harness.errors import Unavailable
from harness.index.repository import Repository
from harness.parts import files
from harness.parts.files import Wheel
from harness.plan.cells import Cell
from harness.search import halving
from harness.spec.releases import Commit
from harness.words import counted, listed

_MOST_UNTESTABLE = 30


@dataclass
class CommitSearch:
    trials: Trials
    repository: Repository
    narrowed: Narrowed
    good: End
    bad: End
    start: str
    """The good end, or the commit from which its branch left the bad end's."""

    def __post_init__(self) -> None:
        self._tree = functools.cache(self.repository.tree)
        self._content = functools.cache(self.repository.content)
        self._tried: dict[str, Cell] = {}

    def find(self) -> list[Commit]:
        """The commit; or several, of which all but the last cannot be tested. Raises `Unavailable`."""
        if missing := [name for name, paths in self._places.items() if not paths]:
            raise Unavailable(
                f"the repository has no file like {listed(missing)}, which its build may generate"
            )
        for commit, wanted, words in (
            (self.start, True, "is not OK"),
            (self.bad.commit, False, "does not have the failure"),
        ):
            if self._is_good(commit) != wanted:
                why = (
                    "the time was up"
                    if self.trials.was_cut_short
                    else f"with the files of {commit[:10]}, the wheel {words}"
                )
                raise Unavailable(f"the two ends do not reproduce: {why}")
        before, found = self._halve(self.start, self.bad.commit)
        # A merge only brings what a commit of its branch did.
        while len(found) == 1 and len(parents := found[0].parents) == 2:
            fork = self.repository.merge_base(*parents)
            if not fork or (self._is_good(fork), self._is_good(parents[1])) != (True, False):
                break
            before, found = self._halve(fork, parents[1])
        if not all(self.trials.is_steady(self._tried[x]) for x in (before, found[-1].hash)):
            raise Unavailable("the result did not repeat on both sides of the commit that the search came to")
        return found

    def _halve(self, good: str, bad: str) -> tuple[str, list[Commit]]:
        paths = sorted({folder.rstrip("/") or "." for _, folder in self._folders})
        commits = self.repository.log("--first-parent", f"{good}..{bad}", paths=paths)
        if not commits or self._is_good(commits[-1].hash) is not False:
            commits = self.repository.log("--first-parent", f"{good}..{bad}")
        hashes, marks = [good, *(x.hash for x in commits)], {True: halving.OK, False: "NG", None: None}
        untestable = 0

        def probe(chosen: Sequence[int]) -> list[halving.Mark]:
            nonlocal untestable
            found = [
                marks[self._is_good(hashes[at])] if untestable < _MOST_UNTESTABLE else None for at in chosen
            ]
            untestable += found.count(None)
            return found

        def progress(gap: Sequence[int]) -> None:
            self.trials.engine.say(f"{self.trials.bad.package}: {counted(len(gap), 'commit')} left")

        known = halving.narrow({0: halving.OK, len(commits): "NG"}, probe, progress=progress)
        last_good = max(at for at, mark in known.items() if mark == halving.OK)
        first_bad = min(at for at, mark in known.items() if at > last_good and mark)
        return hashes[last_good], commits[last_good:first_bad]

    def _is_good(self, commit: str) -> bool | None:
        """A commit's Python may fit only the compiled code of the other release, which is tried next."""
        trials = self.trials
        has_compiled = any(map(files.is_compiled, trials.bad.paths))
        for base, end in ((trials.bad, self.bad), (trials.good, self.good))[: 1 + has_compiled]:
            self._tried[commit] = self._cell(commit, base, end)
            if (is_good := trials.is_good(self._tried[commit])) is not None:
                return is_good
        return None

    def _cell(self, commit: str, base: Wheel, end: End) -> Cell:
        """A file stays as the wheel has it if the commit has it as its release did, since a build may
        change it.
        """
        ours, released = self._files_at(commit), self._files_at(end.commit)
        changed = (
            x for x in {*ours, *released} if ours.get(x) != released.get(x) or self._is_guilty(x, ours, base)
        )
        return base.cell({name: self._content(ours[name]) if name in ours else None for name in changed})

    def _is_guilty(self, name: str, blobs: Mapping[str, str], base: Wheel) -> bool:
        """Whether it is a guilty file that the wheel has in another form than the commit."""
        return name in self._places and blobs.get(name) not in history.blob_hashes(base.read(name) or b"")

    def _files_at(self, commit: str) -> dict[str, str]:
        """By its path in the wheel, the hash of each of the package's Python and data files."""
        wheels = self.trials.good.paths.keys() | self.trials.bad.paths.keys()
        found = {
            inside + path.removeprefix(folder): blob
            for inside, folder in reversed(self._folders)
            for path, blob in self._tree(commit).items()
            if path.startswith(folder) and (inside.endswith("/") or path == folder)
        }
        return {
            x: blob
            for x, blob in found.items()
            if x.endswith(".py") or (x in wheels and not files.is_compiled(x))
        }

    @functools.cached_property
    def _places(self) -> dict[str, list[str]]:
        """By guilty file, its paths in the repository, where it may have moved between the releases."""
        ends = (self.trials.bad, self.bad), (self.trials.good, self.good)
        return {
            name: list(
                dict.fromkeys(
                    filter(None, (history.place_of(name, x, self._tree(end.commit)) for x, end in ends))
                )
            )
            for name in self.narrowed.files
        }

    @functools.cached_property
    def _folders(self) -> list[tuple[str, str]]:
        """Each folder or single file of the wheel with its place in the repository, at either release."""
        places = [(name, path) for name, paths in self._places.items() for path in paths]
        for wheel, end in ((self.trials.bad, self.bad), (self.trials.good, self.good)):
            tree = self._tree(end.commit)
            tops = (x for x in wheel.paths if re.fullmatch(r"\w+(/__init__)?\.py", x))
            located = ((name, history.place_of(name, wheel, tree)) for name in tops)
            places += [(name, path) for name, path in located if path and f"/{path}".endswith(f"/{name}")]
        found: dict[tuple[str, str], None] = {}
        for name, path in places:
            ours, theirs = name.split("/")[:-1], path.split("/")[:-1]
            while ours[1:] and theirs and ours[-1] == theirs[-1]:
                del ours[-1], theirs[-1]
            if ours and theirs:
                found["/".join(ours) + "/", "/".join(theirs) + "/"] = None
            found[name, path] = None
        return list(found)
