"""The source of one finding, with its words."""

import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.diagnosis.source import history, narrowing, patches, porting
from harness.diagnosis.source.commits import CommitSearch
from harness.diagnosis.source.history import End
from harness.diagnosis.source.narrowing import Elsewhere, Ending, InAPass, Inconclusive, Narrowed, OutOfTime
from harness.diagnosis.source.trials import Trials
from harness.engine.engine import Engine
from harness.errors import Unavailable
from harness.index.repository import Repository, is_folder
from harness.parts import files
from harness.parts.files import Contents, Wheel
from harness.probing.measurements import LEAST_PAIRS
from harness.redaction import redact
from harness.report import beside, owned
from harness.results.format import Explanation, FaultSource
from harness.spec.releases import Commit
from harness.stages import registry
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


def of_a_pass(trials: Trials, explanations: Sequence[Explanation]) -> tuple[FaultSource, Ending] | None:
    """None unless a pass or a node has been found that lies in compiled code, where no mixture can help."""
    bad = trials.bad
    different = files.differing(trials.good, bad)
    compiled = list(filter(files.is_compiled, different))
    python = b"".join(bad.read(name) or b"" for name in different if name.endswith(".py"))
    for found in (x for x in explanations if compiled and (x.culprits or x.node)):
        is_the_runtime = bad.package in registry.ALL_RUNTIMES and found.stage in (None, registry.LOAD.name)
        is_a_pass = found.culprits and found.stage == registry.SIMPLIFY.name
        if is_the_runtime or (is_a_pass and not any(name.encode() in python for name in found.culprits)):
            what = listed(found.culprits) or (found.node.operator if found.node else "")
            words = f"No file was tried, since {what} lies in compiled code."
            return FaultSource(is_compiled=True, words=[words]), InAPass()
    return None


def in_the_wheels(
    trials: Trials, users: Measured, out: Path, taken: Sequence[str | None]
) -> tuple[FaultSource, Ending]:
    """`users` is the user's own bad side, and `taken` are the patches of the job's other findings."""
    found = narrowing.narrow(trials)
    if not isinstance(found, Narrowed):
        is_compiled = isinstance(found, Elsewhere) and bool(found.compiled)
        return FaultSource(is_compiled=is_compiled, runs=trials.runs, words=[_without_a_file(found)]), found
    cures, own = found.base is trials.bad, {name: found.base.read(name) for name in found.contents}
    diff = patches.unified(*((found.contents, own) if cures else (own, found.contents))) or b""
    theirs = porting.users_wheel(trials, users) if cures else None
    ported = porting.cure_for(trials, found, theirs) if theirs else None
    base, contents = (theirs, ported) if theirs and ported else (found.base, found.contents)
    patch = _write_patch(trials, base, contents, out, taken) if cures else None
    shown = redact(diff[:_LONGEST_DIFF].decode(errors="replace"))
    source = FaultSource(
        files=list(found.contents),
        functions=found.functions,
        patch=patch,
        patch_for=base.label if patch and theirs else "",
        must_install=bool(patch and theirs and not ported),
        is_finished=found.is_finished,
        diff=f"{shown}\n(The rest is cut.)" if len(diff) > _LONGEST_DIFF else shown,
        runs=found.runs,
        words=[
            _place(found),
            *_evidence(trials, found, patch),
            *([porting.words(trials, theirs, bool(ported))] if theirs and patch else []),
        ],
    )
    return source, found


def _without_a_file(ending: Elsewhere | OutOfTime | Inconclusive) -> str:
    match ending:
        case Elsewhere(compiled) if compiled:
            differs = f"What differs: {listed(compiled, 3)}."
            return f"The cause lies in compiled code: no change of Python or data decides it. {differs}"
        case Elsewhere():
            return "No change of its files decides it, so the cause lies in its metadata or its dependencies."
        case OutOfTime():
            return "The time budget ended the search before it had found a file; give a larger --budget."
        case Inconclusive(reason):
            return f"No file is named: {reason}."


def _place(found: Narrowed) -> str:
    place = listed(found.contents) + (f", in {listed(found.functions)}" if found.functions else "")
    if found.is_finished:
        return f"The cause is in {place}."
    return (
        f"The time budget ended the search, so some of these may be innocent: {place}. "
        "A larger --budget may narrow it further."
    )


def _evidence(trials: Trials, found: Narrowed, patch: str | None) -> Iterator[str]:
    good, bad, changes = trials.good.label, trials.bad.label, counted(len(found.hunks), "change")
    if found.base is trials.good:
        yield f"With only {changes} of {bad}, {good} had this failure {LEAST_PAIRS} times."
        yield f"No patch was found that cures {bad}."
        return
    yield f"With {changes} put back as in {good}, {bad} passed {LEAST_PAIRS} times."
    if not patch:
        yield "A patch cannot hold a binary file, so take it from the good release's wheel."


def _write_patch(
    trials: Trials, base: Wheel, contents: Contents, out: Path, taken: Sequence[str | None]
) -> str | None:
    if not (patch := patches.unified({name: base.read(name) for name in contents}, contents)):
        return None
    stem = f"{beside.PATCHES}/" + re.sub(r"[^\w.+-]+", "-", f"{base.package}-{base.label}")
    names = (f"{stem}{f'-{number + 1}' * bool(number)}.patch" for number in range(len(taken) + 1))
    name = next(x for x in names if x not in taken)
    with tempfile.TemporaryDirectory(dir=trials.engine.scratch) as folder:
        Path(folder, "patch").write_bytes(patch)
        owned.copy(Path(folder, "patch"), out, name)
    return name


def add_commit(
    trials: Trials,
    source: FaultSource,
    ending: Ending,
    location: str,
    days: Mapping[str, str],
    clues: Sequence[str],
) -> None:
    """`clues` are the guilty passes and operators. A failure here keeps the answer so far."""
    source.repository, narrowed = redact(location), ending if isinstance(ending, Narrowed) else None
    try:
        repository = trials.engine.repository(location)
        web = _web_address(repository, location)
        good, bad = (
            history.end_of(repository, wheel, narrowed.files if narrowed else (), days.get(wheel.label))
            for wheel in (trials.good, trials.bad)
        )
        start = repository.merge_base(good.commit, bad.commit)
        if not start or start == bad.commit:
            raise Unavailable(f"{bad.name} does not come after {good.name}")
        source.link = web and f"{web}/compare/{quote(good.name)}...{quote(bad.name)}"
        source.words += [end.assumed for end in (good, bad) if end.assumed]
        if start != good.commit:
            source.words.append(
                f"{good.name} lies on another branch, so the search began where that parts, at {start[:10]}."
            )
        if narrowed:
            _add_tested(source, CommitSearch(trials, repository, narrowed, good, bad, start).find(), web)
        elif suspects := _mentioning(repository, start, bad, clues):
            source.suspects = suspects
            source.words.append(
                f"Untested suspects, whose messages mention {listed(clues)}: "
                f"{listed(suspects, _MOST_SUSPECTS)}."
            )
        else:
            reason = (
                "no Python or data file is guilty" if isinstance(ending, Elsewhere) else "no file was found"
            )
            source.words.append(f"No commit was tested, since {reason}.")
    except Unavailable as error:
        source.words.append(f"No commit is named: {error}.")


def _add_tested(source: FaultSource, commits: Sequence[Commit], web: str | None) -> None:
    if len(commits) > 1:
        source.suspects = list(map(_in_words, commits))
        source.words.append(
            f"The cause is one of {len(commits)} commits, which could not be told apart: "
            f"{listed(source.suspects, _MOST_SUSPECTS)}."
        )
        return
    (commit,) = commits
    source.commit, source.subject, source.link = (
        commit.hash,
        commit.subject,
        web and f"{web}/commit/{commit.hash}",
    )
    source.words.append(f"It came with the commit {_in_words(commit)}, of {commit.day}.")
    if found := re.search(r"\(#(\d+)\)\s*$|^Merge pull request #(\d+)", commit.subject):
        number = found[1] or found[2]
        source.pull_request = f"{web}/pull/{number}" if web and "github" in web else f"#{number}"


def _mentioning(repository: Repository, start: str, bad: End, clues: Sequence[str]) -> list[str]:
    greps = [f"--grep={clue}" for clue in clues]
    commits = repository.log("-i", "-F", "--no-merges", *greps, f"{start}..{bad.commit}") if greps else []
    return list(map(_in_words, commits))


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
