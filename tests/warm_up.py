"""What every job would do first, done once in the process that `forked` forks from."""

import gc

import forked  # noqa: F401
import pydantic
import pytest  # noqa: F401  Each fork imports the main module again.

from harness.engine import worker_code
from harness.envs.base import WORKER
from harness.spec.text import read_text

_models = [pydantic.BaseModel]
for _model in _models:
    _models += _model.__subclasses__()
    if _model.__module__.startswith("harness."):
        _model.model_rebuild()
for _task in (WORKER / "tasks").glob("[a-z]*.py"):
    worker_code.code_digest(_task.stem)
read_text(WORKER / "boot.py", 1 << 20)  # chardet loads its tables.
gc.freeze()
