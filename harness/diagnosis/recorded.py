"""Go on from a script's finding to the call of onnxruntime that differs, and explain that as a model."""

from collections.abc import Sequence
from pathlib import Path

from harness.checks.check import OK
from harness.checks.pair import Pair
from harness.diagnosis import explaining, recording
from harness.diagnosis.bug_folder import BugFolder
from harness.diagnosis.recording import Call
from harness.diagnosis.workarounds import GoodSide
from harness.engine.engine import Engine
from harness.errors import InputError
from harness.graph import difference
from harness.judges.printed import documents
from harness.judges.printed.lines import Tolerance
from harness.probing.budget import Budget
from harness.probing.measurements import Measurements
from harness.regressions import compare
from harness.results.format import Explanation, GraphDifference, Results
from harness.words import counted

_MODEL = "your script's model"
_MOST_REPLAYS = 8


def explain(engine: Engine, pair: Pair, budget: Budget, out: BugFolder) -> Results | None:
    """None if the command does not use onnxruntime. The explanation is of the pair's failure."""
    if not all(map(recording.runtime_of, (pair.good, pair.bad))):
        return None
    engine.say("recording what your test gives to onnxruntime")
    (good, theirs), (bad, ours) = (recording.record(engine, x) for x in (pair.good, pair.bad))
    if not ours and not theirs:
        return None
    if good.verdict(pair.check) != OK or not bad.fails_like(pair.failure, pair.check):
        return _told(
            pair,
            "No model is explained: with its calls of onnxruntime recorded, your test ends in another way.",
        )
    unclear, replays = "", 0
    for number, (before, now) in enumerate(zip(theirs, ours, strict=False)):
        where = _in_words(ours[: number + 1])
        if problem := before.problem or now.problem:
            return _told(
                pair,
                unclear or f"No call differs before {where}, which could not be recorded: {problem}.",
            )
        if before.has_ended == now.has_ended and not _differs(pair, before.outputs, now.outputs):
            continue
        start = f"The first call that {'differs' if now.has_ended else 'fails'} is {where}."
        if (replays := replays + 1) <= _MOST_REPLAYS and (
            explained := _as_a_model(engine, pair, now, budget, out)
        ):
            return _about(
                explained,
                pair,
                f"{start} The runtime is at fault: its two releases differ on the same model and inputs.",
            )
        if _differs(pair, before.model, now.model):
            return _of_the_producer(pair, start, before, now)
        if _differs(pair, before.inputs, now.inputs):  # They may be random, so a later call may still tell.
            unclear = (
                unclear or f"{start} It has the same model and other inputs, so the cause lies before it."
            )
        else:
            return _told(
                pair,
                f"{start} Its model and inputs are the same, but by itself it does not show the difference.",
            )
    count = counted(min(len(theirs), len(ours)), "call")
    same = f"Of the {count} of onnxruntime that were recorded on both sides, none differs."
    return _told(pair, unclear or same) if ours and theirs else None


def _in_words(calls: Sequence[Call]) -> str:
    """The last of the calls."""
    own = [x for x in calls if x.model == calls[-1].model]
    sessions = [x.model for x in calls if not x.is_run]
    session = f"session {sessions.index(own[0].model) + 1}" if own[0].model in sessions else "a session"
    return f"run {len(own) - 1} of {session}" if calls[-1].is_run else f"the loading of {session}"


def _differs(pair: Pair, before: Path | None, now: Path | None) -> bool:
    if not before or not now:
        return False
    arrays = documents.of_arrays(before, now, Tolerance.of(pair.bad.cell))
    return bool(documents.of_whole_file(before, now) if arrays is None else arrays)


def _as_a_model(engine: Engine, pair: Pair, call: Call, budget: Budget, out: BugFolder) -> Results | None:
    """The explanation, if the two runtimes differ on the bad side's own model and inputs."""
    if recording.runtime_of(pair.good) == recording.runtime_of(pair.bad):
        return None
    good, bad = (recording.as_cell(call, _MODEL, x) for x in (pair.good, pair.bad))
    measurements = Measurements(engine)
    engine.use_ends([(good, bad)])
    try:
        lost = compare.compare(measurements, measurements.one(good), measurements.one(bad))
    except InputError:  # A stage cannot take such inputs.
        return None
    side = GoodSide(good, " ".join(recording.runtime_of(pair.good) or ()))
    return (
        explaining.explain(engine, bad, budget, out, [], about=lost[0].failure, good=side) if lost else None
    )


def _of_the_producer(pair: Pair, start: str, before: Call, now: Call) -> Results:
    assert before.model is not None
    assert now.model is not None
    words = f"{start} The producer is at fault: the two sides give onnxruntime different models."
    if now.model.suffix != ".onnx":
        return _told(pair, words)
    return _told(pair, words, difference.of_files(before.model, now.model))


def _told(pair: Pair, words: str, graphs: GraphDifference | None = None) -> Results:
    found = Explanation(model=pair.bad.model, cell=pair.bad.id, summary=words, difference=graphs)
    return _about(Results(cells=[], explanations=[found]), pair, "")


def _about(explained: Results, pair: Pair, first: str) -> Results:
    for explanation in explained.explanations:
        explanation.of_signature, explanation.summary = (
            pair.failure.signature,
            f"{first} {explanation.summary}".strip(),
        )
    return explained
