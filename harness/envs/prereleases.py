"""Resolve without the pre-releases that nobody named."""

import contextlib
from collections.abc import Callable
from dataclasses import replace

from packaging.requirements import Requirement

from harness.envs.compiler import Query, Solution, Unsatisfiable
from harness.spec.pins import as_version, required_name


def resolve(query: Query, ask: Callable[[Query], Solution]) -> Solution:
    """uv takes a pre-release to make room for another package. Here that other package is held back instead.

    A pre-release stays only if a requirement names one, or if there is no solution without it.
    """
    stated = map(Requirement, (*query.requirements, *query.constraints, *query.preferences))
    settled = {required_name(x.name) for x in stated if x.specifier.prereleases}
    solution = ask(query)
    while True:
        chosen = ((name, as_version(line.partition("==")[2])) for name, line in solution.lines.items())
        early = {name: x for name, x in chosen if x and x.is_prerelease and name not in settled}
        if not early:
            return solution
        name = min(early)
        settled.add(name)
        with contextlib.suppress(Unsatisfiable):
            stricter = replace(query, constraints=(*query.constraints, f"{name}<{early[name].base_version}"))
            solution, query = ask(stricter), stricter
            settled.remove(name)  # It may now have a pre-release of an earlier version.
