"""Perform one task and write how it ended to `result.json`."""

import errno
import faulthandler
import importlib
import json
import os
import sys
import tempfile
import time
import traceback
from typing import Any, Dict, Optional

from . import imported
from .protocol import BadInput, Failure, Task, Untestable

_MACHINE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EMFILE, errno.ENFILE)


def load(module: str) -> Any:
    return importlib.import_module(".tasks." + module, __package__)


def perform(work: str) -> None:
    faulthandler.enable()
    with open(os.path.join(work, "task.json"), encoding="utf-8") as file:
        description = json.load(file)
    task = Task(work, description)
    temporary = os.path.join(work, "tmp")
    os.makedirs(temporary, exist_ok=True)
    os.chdir(temporary)
    os.environ["TMPDIR"] = tempfile.tempdir = temporary

    pid, started = os.getpid(), time.monotonic()
    result: Dict[str, Any] = {"status": "OK"}
    try:
        action = getattr(load(description["module"]), description["action"])
        task.begin()
        action(task)
    except BaseException as error:  # A package that calls sys.exit() has failed too.
        traceback.print_exc()
        result = _classify(error, begun=os.path.exists(os.path.join(work, "begun")))
    if os.getpid() != pid:  # The task forked, and this is its child.
        os._exit(0)
    result.update(
        details=task.details,
        notes=task.notes,
        seconds=time.monotonic() - started,
        modules=imported.modules(),
    )
    with open(os.path.join(work, "result.json"), "w", encoding="utf-8") as file:
        json.dump(result, file)
    sys.stdout.flush()
    sys.stderr.flush()


def _from_network(error: Optional[BaseException], depth: int = 0) -> bool:
    """As when a recipe downloads weights. Libraries wrap these errors, so look at the causes too."""
    if error is None or depth > 20:
        return False
    kinds = {kind.__name__ for kind in type(error).__mro__}
    return bool(
        kinds & {"ConnectionError", "URLError", "gaierror", "SSLError", "ReadTimeout"}
    ) or _from_network(error.__cause__ or error.__context__, depth + 1)


def _classify(error: BaseException, begun: bool) -> Dict[str, Any]:
    text = str(error).strip()
    described = type(error).__name__ + (": " + text if text else "")
    if isinstance(error, OSError) and error.errno in _MACHINE_ERRORS:
        return {"status": "fault", "message": described}
    if _from_network(error):
        return {
            "status": "N/A",
            "lasting": False,
            "message": "the network failed; run it again: " + described,
        }
    if isinstance(error, BadInput):
        return {"status": "bad input", "message": text}
    if isinstance(error, Untestable):
        return {"status": "N/A", "message": text}
    if isinstance(error, Failure):
        found = {"kind": error.kind, "operator": error.operator, "node": error.node}
        return dict(found, status="NG", message=text)
    # Packages import lazily, so a missing module shows at any time. It is never the model's doing.
    if isinstance(error, ImportError) or not begun:
        return {"status": "N/A", "kind": "import", "message": described}
    return {"status": "NG", "kind": type(error).__name__, "message": described}
