"""Perform one task and write how it ended to `result.json`."""

import errno
import faulthandler
import gc
import importlib
import json
import os
import sys
import tempfile
import time
import traceback
from typing import Any, Dict

from ..protocol import BadInput, CannotBegin, MachineFault, StageFailed, Task, Untestable
from . import chains, imported, imports, variables

_MACHINE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EMFILE, errno.ENFILE)


def load(module: str) -> Any:
    gc.disable()  # An import makes little garbage, and many objects to search for it.
    try:
        return importlib.import_module("..tasks." + module, __package__)
    finally:
        if hasattr(gc, "freeze"):  # From 3.7. A fork's collector would copy each page that it visits.
            gc.freeze()
        gc.enable()


def perform(work: str) -> None:
    faulthandler.enable()
    with open(os.path.join(work, "task.json"), encoding="utf-8") as file:
        description = json.load(file)
    task = Task(work, description)
    variables.note_in(os.path.join(work, "asked"))
    temporary = os.path.join(work, "tmp")
    os.makedirs(temporary, exist_ok=True)
    os.chdir(temporary)
    os.environ["TMPDIR"] = tempfile.tempdir = temporary

    pid = os.getpid()
    result: Dict[str, Any] = {"status": "OK"}
    try:
        action = getattr(load(description["module"]), description["action"])
        task.begin()
        action(task)
    except BaseException as error:  # A package that calls sys.exit() has failed too.
        if not (task.folder and isinstance(error, StageFailed)):  # The user's command has printed its own.
            traceback.print_exc()
        result = _classify(
            error, begun=os.path.exists(os.path.join(work, "begun")), in_recipe=task.runs_recipe
        )
    if os.getpid() != pid:  # The task forked, and this is its child.
        os._exit(0)
    result.update(
        details=task.details,
        notes=task.notes,
        tests=task.tests,
        seconds=time.monotonic() - task.started,
        modules=imported.modules(),
    )
    with open(os.path.join(work, "result.json"), "w", encoding="utf-8") as file:
        json.dump(result, file)
    sys.stdout.flush()
    sys.stderr.flush()


def _from_network(error: BaseException) -> bool:
    """Whether a download failed, as in a recipe. Libraries wrap such errors in their own."""
    kinds = {kind.__name__ for inner in chains.chain(error) for kind in type(inner).__mro__}
    return bool(kinds & {"ConnectionError", "URLError", "gaierror", "SSLError", "ReadTimeout"})


def _classify(error: BaseException, begun: bool, in_recipe: bool) -> Dict[str, Any]:
    own_words, chain = [str(error).strip()], chains.messages(error)
    if isinstance(error, OSError) and error.errno in _MACHINE_ERRORS:
        return {"status": "fault", "messages": chain}
    if isinstance(error, KeyboardInterrupt):
        return {"status": "N/A", "lasting": False, "messages": ["the step was interrupted; run it again"]}
    if _from_network(error):
        words = "the network failed; run it again: " + chains.describe(error)
        return {"status": "N/A", "lasting": False, "messages": [words]}
    if isinstance(error, BadInput):
        return {"status": "bad input", "messages": own_words}
    if isinstance(error, CannotBegin):
        return {"status": "N/A", "kind": "import", "messages": own_words}
    if isinstance(error, Untestable):
        return {"status": "N/A", "lasting": not isinstance(error, MachineFault), "messages": own_words}
    if isinstance(error, StageFailed):
        found = {"kind": error.kind, "operator": error.operator, "node": error.node}
        return dict(found, status="NG", messages=own_words)
    # Packages import lazily, so a missing module shows at any time. It is never the model's doing.
    # A recipe is the user's code, so there any other import that fails is a failure like the rest.
    if not begun or (imports.missing_module(error) if in_recipe else isinstance(error, ImportError)):
        words = f"a package does not import ({imports.advice(error, in_recipe)}): {chain[0]}"
        return {"status": "N/A", "kind": "import", "messages": [words, *chain[1:]]}
    return {"status": "NG", "kind": type(chains.root_cause(error)).__name__, "messages": chain}
