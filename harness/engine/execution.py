"""Run one step in its environment, and judge how it ended.

Before a failure is stored, the step's inputs and its environment's files are checked, and made again if they
are damaged. The disk counts as full if under 4 MB were free at any look during a step, or if a step that
failed wrote more than is free after it, since packages hide that cause behind other errors.
"""

import functools
import json
import os
import re
import shutil
import sys
import time
import uuid
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness import files, process
from harness.cache import Cache
from harness.engine import log_excerpt, workplace
from harness.engine.step import Step
from harness.engine.store import WRITTEN, Outcome, Store
from harness.envs import host
from harness.envs.base import NEARLY_FULL, WORKER, Exit, WorkerCall
from harness.errors import InputError, MachineError
from harness.redaction import redact, redact_command
from harness.results.format import IMPORT, WRONG_NUMPY

_LOG_TAIL = 4000
_MESSAGE_LIMIT = 4000
_DISK_TROUBLE = re.compile("No space left on device|Disk quota exceeded")
_NO_MEMORY = re.compile(
    "MemoryError|bad_alloc|[Cc]an(no|')t allocate memory|Failed to allocate memory|[Oo]ut of memory"
)
# Such a package may only print this on import, and then crash on the first array of any model.
_WRONG_NUMPY = re.compile(
    "compiled using NumPy 1|_ARRAY_API not found|compiled against A[BP]I version|numpy.dtype size changed"
)
# On a full disk Python may keep half a .pyc file, and fails on it from then on. pytest omits the frame.
_BAD_BYTECODE = re.compile(
    r'_bootstrap_external>", line \d+, in _compile_bytecode|EOFError: (marshal data too short|EOF read where)'
)
_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT")
_seen_while_whole: set[tuple[Path, str, str]] = set()
"""By job and step, the failures that no damage has caused. A repeat that fails alike needs no new look."""


class InputLost(Exception):
    """An artefact is not what its record says any more; the cell has to start again."""


@dataclass(frozen=True)
class Order:
    """All that it takes to run a step on any machine that sees the cache."""

    key: str
    step: Step
    store: Store
    scratch: Path
    load_key: str = ""
    """For a run that stands in for a load, that step's key. It gets the log if the model does not load."""


def execute(order: Order) -> Outcome:
    redact_command(order.step.options.get("command", ()))  # A cluster's machine has to learn its secrets too.
    for _ in range(3):
        order.step.environment.ensure(lambda _: None)
        work, started = order.scratch / uuid.uuid4().hex[:12], time.time()
        try:
            outcome = _attempt(order, work)
        finally:
            files.remove_tree(work)
        if not all(order.store.has(x.digest) for x in order.step.inputs.values()):
            raise InputLost
        if outcome.status == "OK":
            return outcome
        failure = files.digest([outcome.message, outcome.tests.get("failed")])
        if (seen := (order.scratch, replace(order.step, repeat=0).key, failure)) in _seen_while_whole:
            return outcome
        bad_bytecode = bool(_BAD_BYTECODE.search(outcome.log))
        if not order.step.environment.discard_if_damaged(started, bad_bytecode):
            _seen_while_whole.update([] if bad_bytecode else [seen])
            cure = "a compiled module is damaged; remove the environment's __pycache__ folders"
            return replace(outcome, status="N/A", message=cure, lasting=False) if bad_bytecode else outcome
    raise MachineError("an environment is damaged again each time it is built", "run `uv cache clean`")


def _attempt(order: Order, work: Path) -> Outcome:
    store, step = order.store, order.step
    inputs = {name: store.folder(x.digest) / x.entry for name, x in step.inputs.items()}
    limits = step.timeout, step.memory_limit
    call = WorkerCall(work, step.module, step.action, inputs, step.options, *limits, process=step.process)
    started = time.monotonic()
    try:
        ended = _run(order, call)
    except FileNotFoundError as error:
        if not step.environment.discard_if_damaged(0):
            raise
        return Outcome("N/A", f"the environment's interpreter is gone: {error}", lasting=False)
    log = _portable(_read(work / "log.txt"), order).replace(f'"{Path.home()}{os.sep}', f'"~{os.sep}')
    result = _result(order, work)
    _raise_if_not_the_steps_fault(order, ended, result, log)
    loaded = float(text) if (text := _read(work / "loaded")) else None
    if log:
        files.write_atomically(
            store.log(order.load_key if order.load_key and loaded is None else order.key), log
        )

    if result and not ended.stopped:
        outcome = _from_result(result)
    else:
        outcome = _without_result(step, ended, begun=(work / "begun").exists(), log=log)
        outcome = replace(outcome, seconds=time.monotonic() - started)
    if (outcome.status == "NG" or outcome.kind == IMPORT) and not step.command and _WRONG_NUMPY.search(log):
        cure = "constrain numpy<2, or take a newer release"
        words = f"a package does not import properly, as it was built for another numpy; {cure}"
        outcome = Outcome("N/A", words, WRONG_NUMPY, seconds=outcome.seconds, modules=outcome.modules)
    keeps = (
        step.command.keeps_files or "printed" in outcome.details if step.command else outcome.status == "OK"
    )
    made = sorted((work / "out").glob("*")) if keeps else []
    if sessions := outcome.details.pop("sessions", None):
        outcome.details["of_test_runner"] = _written_during(sessions, work / "out" / WRITTEN)
    outputs = {folder.name: store.put(folder) for folder in made}
    outcome = replace(outcome, loaded=loaded, asked=_read(work / "asked").splitlines())
    return replace(
        outcome, log=log_excerpt.of(log, outcome.message), outputs=outputs, system=host.system_state()
    )


def _run(order: Order, call: WorkerCall) -> Exit:
    environment, command = order.step.environment, order.step.command
    if not command:
        return environment.run(call)
    with workplace.prepared(call, command.snapshot, environment, order.store.cache) as placed:
        if command.helper and placed.place:
            placed = replace(
                placed, place=replace(placed.place, linked=(*placed.place.linked, command.helper))
            )
        return environment.run(placed)


def _written_during(sessions: list[list[float]], written: Path) -> list[str]:
    paths = (
        x for x in written.rglob("*") if any(start <= x.stat().st_mtime <= end for start, end in sessions)
    )
    return [path.relative_to(written).as_posix() for path in paths]


def _result(order: Order, work: Path) -> dict[str, Any]:
    """What the worker wrote about the step. It is empty if the worker did not get that far."""
    try:
        result: dict[str, Any] = json.loads(_read(work / "result.json"))
    except ValueError:
        return {}
    modules = {name: x | {"path": _portable(x["path"], order)} for name, x in result["modules"].items()}
    notes = [_portable(note, order) for note in result["notes"]]
    message = "\n".join(_portable(text, order)[:_MESSAGE_LIMIT] for text in result.pop("messages", []))
    if order.step.command:
        result["details"] = _masked(result["details"], order)
    return result | {
        "message": message,
        "notes": notes,
        "modules": modules,
        "tests": _masked(result["tests"], order),
    }


def _masked(tests: Any, order: Order) -> Any:
    """A test's id has its parameters in it, and a credential or a path may be one of them."""
    if isinstance(tests, dict):
        return {_portable(name, order): _masked(value, order) for name, value in tests.items()}
    if isinstance(tests, list):
        return [_masked(text, order) for text in tests]
    return _portable(tests, order) if isinstance(tests, str) else tests


def _raise_if_not_the_steps_fault(order: Order, ended: Exit, result: dict[str, Any], log: str) -> None:
    status, message = result.get("status"), result.get("message", "")
    said = "" if status == "OK" else message + log[-_LOG_TAIL:]
    if (
        status == "fault"
        or _disk_may_have_been_full(order, ended, status != "OK")
        or _DISK_TROUBLE.search(said)
    ):
        cause = message if status == "fault" else "the disk is full, or nearly"
        raise MachineError(
            f"{order.step.action} could not finish in {order.store.cache.root}: {cause}",
            "`onnx-matrix cache prune` frees room",
        )
    # Without such a limit, these words are the program's own.
    if ("File too large" in said or process.signal_name(ended.returncode) == "SIGXFSZ") and _limits_files():
        raise MachineError(
            f"{order.step.action} reached the limit on a file's size", "raise it with `ulimit -f`"
        )
    if status == "bad input":
        raise InputError(message)


def _limits_files() -> bool:
    if sys.platform == "win32":
        return False
    import resource

    return resource.getrlimit(resource.RLIMIT_FSIZE)[0] != resource.RLIM_INFINITY


def _from_result(result: dict[str, Any]) -> Outcome:
    outcome = Outcome(**result)
    if outcome.status == "NG" and _NO_MEMORY.search(outcome.message):
        outcome = replace(outcome, starved=True, lasting=False)
    return outcome


def _disk_may_have_been_full(order: Order, ended: Exit, failed: bool) -> bool:
    free = shutil.disk_usage(order.scratch).free
    if ended.ran_out_of_room:
        return True
    # A step that failed by itself may have removed all that it wrote, between two looks at the disk.
    return free - (ended.written if failed and not ended.stopped else 0) < NEARLY_FULL


def _portable(text: str, order: Order) -> str:
    """The text without credentials, and without the paths that differ between runs and machines."""
    places = _places(order.store.cache, is_own=order.step.environment.info.kind == "own")
    return redact(places.sub("", text.encode(errors="replace").decode()))


@functools.cache
def _places(cache: Cache, is_own: bool) -> re.Pattern[str]:
    inside = r"[\\/](?:jobs[\\/]\w+|artefacts|environments)[\\/]\w+[\\/]"
    mirror = re.escape(str(cache.folder("jobs"))) + r"[\\/]\w+[\\/]copy\w+"
    places = [mirror, re.escape(str(cache.folder(""))) + inside, r"/onnx-matrix/in\d+/"]
    places += [re.escape(f"{path}{os.sep}") for path in (WORKER.parent, *([sys.prefix] if is_own else []))]
    return re.compile("|".join(places))


def _read(path: Path) -> str:
    return path.read_bytes().decode(errors="replace") if path.exists() else ""


def _without_result(step: Step, ended: Exit, begun: bool, log: str) -> Outcome:
    signal = process.signal_name(ended.returncode)
    if ended.stopped == "timeout":
        outcome = Outcome("NG", f"timed out after {step.timeout:g} s", "Timeout", starved=True)
    elif ended.stopped == "memory":
        limit = f"the limit of {step.memory_limit / 2**30:g} GB" if step.memory_limit else "the machine has"
        words = f"ran out of memory: it took more than {limit}"
        outcome = Outcome("NG", words, "OutOfMemory", starved=True, lasting=bool(step.memory_limit))
    elif signal in _FROM_OUTSIDE:
        words = f"the step was killed from outside by {signal}, perhaps for want of memory; run it again"
        return Outcome("N/A", words, starved=True, lasting=False)
    elif signal:
        short = bool(_NO_MEMORY.search(log[-_LOG_TAIL:]))
        outcome = Outcome("NG", f"process killed by {signal}", "Crash", starved=short, lasting=not short)
    else:
        outcome = Outcome("NG", f"process exited with code {ended.returncode} in mid-stage", "Exit")
    if begun:
        return outcome
    words = f"a package does not import or start; see the log, and try another release: {outcome.message}"
    if ended.stopped or step.device:  # On a GPU, a crash in the set-up may be the device's doing.
        return replace(outcome, status="N/A", message=words, lasting=False)
    return replace(outcome, status="N/A", kind=IMPORT, message=words, lasting=True)
