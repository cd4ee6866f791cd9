"""Resolve as of a day although some wheels have no upload date, for which uv would drop them."""

from collections.abc import Callable
from dataclasses import replace

from harness.envs.compiler import Query, Solution, Unsatisfiable


def resolve(query: Query, ask: Callable[[Query], Solution], has_dates: Callable[[str], bool]) -> Solution:
    """The solution's `undated` names the packages whose versions were chosen without regard to the day."""
    ignored: set[str] = set()
    while True:
        try:
            solution = ask(query)
        except Unsatisfiable as refusal:
            new = set(refusal.undated) - set(query.exempt)
            if not new:
                raise
            freed = {name for name in new if not has_dates(name)} or new
        else:
            new = set(solution.undated) - set(query.exempt)
            if not new:
                return replace(solution, undated=tuple(sorted(ignored & solution.lines.keys())))
            # uv may have taken an older release of some package only to do without these.
            freed = {name for name in new if not has_dates(name)}
            if not freed:
                # Another index has these with dates, which chose their versions. The installer knows no
                # dates, so the wheels of those versions must be chosen without them too.
                chosen = (solution.lines[name] for name in sorted(new & solution.lines.keys()))
                query = replace(query, constraints=(*query.constraints, *chosen))
        ignored |= freed
        query = replace(query, exempt=tuple(sorted({*query.exempt, *(freed or new)})))
