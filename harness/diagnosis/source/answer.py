"""The source of one finding, with its words."""

import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from harness.checks.pair import Pair
from harness.diagnosis.source import history, narrowing, patches
from harness.diagnosis.source.commits import CommitSearch
from harness.diagnosis.source.history import End
from harness.diagnosis.source.narrowing import Narrowed, Undecided
from harness.diagnosis.source.trials import Trials
from harness.errors import Unavailable
from harness.index.repository import Repository, is_folder
from harness.parts.files import Wheel
from harness.pipeline.session import Engine
from harness.redaction import redact
from harness.report import beside, owned
from harness.results.format import FaultSource
from harness.search.confirmation import LEAST_PAIRS
from harness.spec.releases import Commit
from harness.words import counted, listed, shortened

_MOST_SUSPECTS = 10
_LONGEST_DIFF = 100_000


def trials_for(engine: Engine, pair: Pair, package: str, go_on: Callable[[], bool]) -> Trials | None:
    """None unless both sides have the package installed from a wheel, which an image has not."""
    change = next((x for x in pair.changes if x.name == package), None)
    ends = [(pair.good, change.good), (pair.bad, change.bad)] if change else []
    wheels = [
        Wheel(package, label, engine.files_of(x, package, label), x.cell.for_search_of(pair.check.stage))
        for x, label in ends
    ]
    return (
        Trials(engine, pair, wheels[0], wheels[1], go_on) if wheels and all(x.paths for x in wheels) else None
    )


def in_the_wheels(
    trials: Trials, out: Path, taken: Sequence[str | None]
) -> tuple[FaultSource, Narrowed | None]:
    """`taken` are the patches of the job's other findings."""
    found = narrowing.narrow(trials)
    if isinstance(found, Undecided):
        return FaultSource(
            is_compiled=found.is_elsewhere and bool(found.compiled),
            runs=trials.runs,
            words=[_undecided(trials, found)],
        ), None
    if not trials.is_steady(found.base.cell(found.contents)):
        return FaultSource(
            words=["No file is named: a mixture of the two wheels did not end in the same way each time."]
        ), None
    cures, own = found.base is trials.bad, {name: found.base.read(name) for name in found.contents}
    diff = patches.unified(*((found.contents, own) if cures else (own, found.contents))) or b""
    patch = _write_patch(trials, patches.unified(own, found.contents), out, taken) if cures else None
    functions = found.functions
    source = FaultSource(
        files=list(found.contents),
        functions=functions,
        patch=patch,
        diff=redact(diff[:_LONGEST_DIFF].decode(errors="replace"))
        + "\n(The rest is cut.)" * (len(diff) > _LONGEST_DIFF),
        runs=found.runs,
        words=[
            f"The cause is in {listed(found.contents)}"
            + (f", in {listed(functions)}." if functions else "."),
            *_evidence(trials, found, patch),
        ],
    )
    return source, found


def _undecided(trials: Trials, found: Undecided) -> str:
    if found.is_elsewhere and found.compiled:
        differs = f"What differs: {listed(found.compiled, 3)}."
        return f"The cause lies in compiled code: no change of Python or data decides it. {differs}"
    if found.is_elsewhere:
        return "No change of its files decides it, so the cause lies in its metadata or its dependencies."
    if trials.was_cut_short:
        return "The time budget ended the search before it had found a file; give a larger --budget."
    maybe = ", and the cause may lie in compiled code" * bool(found.compiled)
    return f"No file is named: the mixtures of the two wheels fail for reasons of their own{maybe}."


def _evidence(trials: Trials, found: Narrowed, patch: str | None) -> list[str]:
    good, bad, changes = trials.good.label, trials.bad.label, counted(len(found.hunks), "change")
    if found.base is trials.good:
        words = [
            f"With only {changes} of {bad}, {good} had this failure {LEAST_PAIRS} times.",
            f"No patch was found that cures {bad}.",
        ]
    else:
        words = [f"With {changes} put back as in {good}, {bad} passed {LEAST_PAIRS} times."]
        words += (
            [] if patch else ["A patch cannot hold a binary file, so take it from the good release's wheel."]
        )
    return (
        words
        + ["The time budget ended the search; a larger --budget may narrow it further."]
        * trials.was_cut_short
    )


def _write_patch(trials: Trials, patch: bytes | None, out: Path, taken: Sequence[str | None]) -> str | None:
    if not patch:
        return None
    stem = f"{beside.PATCHES}/" + re.sub(r"[^\w.+-]+", "-", f"{trials.bad.package}-{trials.bad.label}")
    names = (f"{stem}{f'-{number + 1}' * bool(number)}.patch" for number in range(len(taken) + 1))
    name = next(x for x in names if x not in taken)
    with tempfile.TemporaryDirectory(dir=trials.engine.scratch) as folder:
        Path(folder, "patch").write_bytes(patch)
        owned.copy(Path(folder, "patch"), out, name)
    return name


def in_the_repository(
    trials: Trials,
    source: FaultSource,
    narrowed: Narrowed | None,
    location: str,
    days: Mapping[str, str],
    clues: Sequence[str],
) -> FaultSource:
    """`clues` are the guilty passes and operators. A failure here keeps the answer so far."""
    found: dict[str, Any] = {"repository": redact(location)}
    words = list(source.words)
    try:
        repository = trials.engine.repository(location)
        web = _web_address(repository, location)
        good, bad = (
            history.end_of(repository, x, narrowed.files if narrowed else (), days.get(x.label))
            for x in (trials.good, trials.bad)
        )
        start = repository.merge_base(good.commit, bad.commit)
        if not start or start == bad.commit:
            raise Unavailable(f"{bad.name} does not come after {good.name}")
        found["link"] = web and f"{web}/compare/{quote(good.name)}...{quote(bad.name)}"
        words += [x.assumed for x in (good, bad) if x.assumed]
        words += [
            f"{good.name} lies on another branch, so the search began where that parts, at {start[:10]}."
        ] * (start != good.commit)
        if narrowed:
            found |= _of_commits(
                CommitSearch(trials, repository, narrowed, good, bad, start).find(), web, words
            )
        else:
            found["suspects"] = _mentioning(repository, start, bad, clues, words)
    except Unavailable as error:
        words.append(f"No commit is named: {error}.")
    return source.changed(**found | {"words": words})


def _of_commits(commits: Sequence[Commit], web: str | None, words: list[str]) -> dict[str, Any]:
    if len(commits) > 1:
        suspects = [_in_words(x) for x in commits]
        words.append(
            f"The cause is one of {len(commits)} commits, which could not be told apart: "
            f"{listed(suspects, _MOST_SUSPECTS)}."
        )
        return {"suspects": suspects}
    (commit,) = commits
    number = re.search(r"\(#(\d+)\)\s*$|^Merge pull request #(\d+)", commit.subject)
    pull_request = number and (
        f"{web}/pull/{number[1] or number[2]}" if web and "github" in web else f"#{number[1] or number[2]}"
    )
    words.append(f"It came with the commit {_in_words(commit)}, of {commit.day}.")
    return {
        "commit": commit.hash,
        "subject": commit.subject,
        "pull_request": pull_request,
        "link": web and f"{web}/commit/{commit.hash}",
    }


def _mentioning(
    repository: Repository, start: str, bad: End, clues: Sequence[str], words: list[str]
) -> list[str]:
    greps = [f"--grep={clue}" for clue in clues]
    commits = repository.log("-i", "-F", "--no-merges", *greps, f"{start}..{bad.commit}") if greps else []
    suspects = list(map(_in_words, commits))
    if suspects:
        words.append(
            f"Untested suspects, whose messages mention {listed(clues)}: {listed(suspects, _MOST_SUSPECTS)}."
        )
    else:
        words.append("No commit was tested, since no Python or data file is guilty.")
    return suspects


def _in_words(commit: Commit) -> str:
    return f'{commit.hash[:10]} "{shortened(commit.subject, 150)}"'


def _web_address(repository: Repository, location: str) -> str | None:
    """For a folder, that of the repository which it was cloned from."""
    if is_folder(location):
        location = repository.git("config", "--default=", "--get", "remote.origin.url").strip()
    found = re.fullmatch(
        r"(?:(https?)://(?:[^/@]*@)?|ssh://[^/@]*@|[\w.-]+@)([\w.-]+(?::\d+)?)[:/]([\w./~-]+?)(?:\.git)?/?",
        location,
    )
    return f"{found[1] or 'https'}://{found[2]}/{found[3]}" if found else None
