"""Find the commit that brought the guilty files' fault, by laying their versions over the wheel."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.diagnosis.source import history
from harness.diagnosis.source.history import End
from harness.diagnosis.source.narrowing import Narrowed
from harness.diagnosis.source.trials import Trials
from harness.errors import Unavailable
from harness.index.repository import Repository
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
        paths = sorted({path for own in self._places.values() for path in own})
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
        """The guilty files of a commit may need the other Python files of that time, which are tried next."""
        for is_whole in (False, True):
            self._tried[commit] = self._cell(commit, self._neighbours(commit) if is_whole else self._places)
            if (is_good := self.trials.is_good(self._tried[commit])) is not None:
                return is_good
        return None

    def _cell(self, commit: str, places: Mapping[str, Sequence[str]]) -> Cell:
        tree, base = self._tree(commit), self.narrowed.base
        blobs = {name: next((tree[x] for x in paths if x in tree), None) for name, paths in places.items()}
        changed = (
            x
            for x in blobs
            if x not in base.paths or blobs[x] not in history.blob_hashes(base.read(x) or b"")
        )
        return base.cell({name: self._content(blob) if (blob := blobs[name]) else None for name in changed})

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

    def _neighbours(self, commit: str) -> dict[str, list[str]]:
        """The guilty files, and all the commit's Python in the folders that the wheel took them from."""
        found: dict[str, list[str]] = {}
        for name, path in ((name, path) for name, paths in self._places.items() for path in paths):
            ours, theirs = name.split("/")[:-1], path.split("/")[:-1]
            while ours[1:] and theirs and ours[-1] == theirs[-1]:
                del ours[-1], theirs[-1]
            inside, folder = ("".join(f"{part}/" for part in parts) for parts in (ours, theirs))
            sources = (
                x
                for x in self._tree(commit)
                if ours and folder and x.startswith(folder) and x.endswith(".py")
            )
            found |= {inside + x.removeprefix(folder): [x] for x in sources}
        return found | self._places
