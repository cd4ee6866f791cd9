"""Let uv build the releases that a resolution needs and that have no wheel."""

import contextlib
import datetime
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from harness.envs.compiler import Query, Solution, Unsatisfiable
from harness.errors import MachineError, Unavailable
from harness.index.catalogue import Index, today
from harness.spec.pins import required_name
from harness.spec.releases import Release


@dataclass(frozen=True)
class Sdists:
    """uv may build only the packages that a query names, so no long compilation starts unasked."""

    index: Index
    python: str
    private: Collection[str]
    """Packages that come from a URL or a path. The index's sdist of such a name is never run."""
    ask: Callable[[Query], Solution]

    def resolve(self, query: Query) -> Solution:
        solution = self._building(query)
        try:
            # Without a word, uv takes an older release to do without one that has to be built.
            wanted = {x for pin in self._passed_over(query, solution) for x in self._needed_for(pin, query)}
            return self._building(_with_builds(query, wanted)) if wanted - set(solution.builds) else solution
        except Unavailable:  # It does not build, so the older release is the newest that installs.
            return solution
        except MachineError:
            if not self.index.offline:
                raise
            return solution

    def _needed_for(self, pin: str, query: Query) -> tuple[str, ...]:
        """The packages that are built if the query has this pin too."""
        with contextlib.suppress(Unavailable):
            return self._building(replace(query, constraints=(*query.constraints, pin))).builds
        return ()

    def _building(self, query: Query) -> Solution:
        while True:
            try:
                return self._ask(query)
            except Unsatisfiable as refusal:
                if not (more := self._allowed(refusal) - set(query.builds)):
                    raise
                query = _with_builds(query, more)

    def _ask(self, query: Query) -> Solution:
        """An old day's setuptools may not run on this Python. So builds get today's, but the solution not."""
        if query.builds and query.cutoff and "setuptools" not in query.exempt:
            limit = tuple(f"setuptools<={x.number}" for x in self._releases("setuptools", query)[-1:])
            exempt = (*query.exempt, "setuptools")
            query = replace(query, exempt=exempt, constraints=(*query.constraints, *limit))
        return self.ask(query)

    def _allowed(self, refusal: Unsatisfiable) -> set[str]:
        names = (x for x in refusal.without_wheels if x not in self.private)
        return {x for x in names if any(y.needs_build(self.python) for y in self.index.last_seen(x))}

    def _passed_over(self, query: Query, solution: Solution) -> list[str]:
        """For each required package in pure Python: a pin of its newest release, if that was not chosen."""
        ranges = dict[str, SpecifierSet]()
        for stated in map(Requirement, (*query.requirements, *query.constraints)):
            name = canonicalize_name(stated.name)
            ranges[name] = ranges.get(name, SpecifierSet()) & stated.specifier

        def newer(name: str) -> str:
            chosen = solution.lines.get(name, "").partition("==")[2]
            is_asked_for = "==" in str(ranges[name]) or f"{name}=={chosen}" in query.preferences
            if not chosen or is_asked_for or any(x.compiled for x in self.index.last_seen(name)):
                return ""
            fitting = [x.version for x in self._releases(name, query) if x.version in ranges[name]]
            return f"{name}=={fitting[-1]}" if chosen in fitting[:-1] else ""

        with ThreadPoolExecutor(8) as pool:
            return list(filter(None, pool.map(newer, sorted(set(map(required_name, query.requirements))))))

    def _releases(self, package: str, query: Query) -> list[Release]:
        releases = self.index.releases(package, query.cutoff or today() - datetime.timedelta(days=1))
        return [x for x in releases if x.regular and x.existed(query.cutoff) and x.runs_on(self.python)]


def _with_builds(query: Query, names: set[str]) -> Query:
    return replace(query, builds=tuple(sorted({*query.builds, *names})))
