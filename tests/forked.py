"""Run the command in a fork of a process that has imported it, which saves most of a second each time."""

import atexit
import functools
import multiprocessing.forkserver
import os
import runpy
import sys
import tempfile
from pathlib import Path
from unittest import mock

import harness
from harness.regressions import confirm

_SOURCE = Path(harness.__file__).parent
# The worker's tasks need the packages under test, and the last two would bring Dask and Docker.
_NOT_PRELOADED = {"worker", "__init__", "__main__", "cluster", "containers"}
_context = multiprocessing.get_context("forkserver")
_modules = (path.relative_to(_SOURCE.parent).with_suffix("").parts for path in sorted(_SOURCE.rglob("*.py")))
_PRELOADED = [".".join(x) for x in _modules if not _NOT_PRELOADED & set(x)]


def run(words, folder, env, timeout, pairs):
    """The exit code, the standard output and the standard error of `onnx-matrix WORDS`.

    The command confirms a finding with `pairs` executions of each side.
    """
    with tempfile.TemporaryDirectory() as temporary:
        streams = [Path(temporary, name) for name in ("out", "err")]
        child = _context.Process(target=_become_the_command, args=(words, folder, env, streams, pairs))
        _start_server()
        child.start()
        try:
            child.join(timeout)
            assert child.exitcode is not None, f"it did not end in {timeout} s"
        finally:
            child.kill()
        return child.exitcode, *(path.read_text() for path in streams)


@functools.cache
def _start_server():
    """Python 3.11 and older do not hand `sys.path` to the server, which has to find `warm_up` there."""
    _context.set_forkserver_preload([*_PRELOADED, "warm_up"])
    with mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path)):
        multiprocessing.forkserver.ensure_running()


def _become_the_command(words, folder, env, streams, pairs):
    confirm.LEAST_PAIRS = pairs
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    for number, path in enumerate(streams, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), number)
    sys.argv[1:] = words
    try:
        runpy.run_module("harness", run_name="__main__")
    finally:
        atexit._run_exitfuncs()  # multiprocessing would end the process without them.
