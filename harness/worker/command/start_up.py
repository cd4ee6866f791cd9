"""Runs as `sitecustomize` in each Python that the user's command starts.

It catches a Python of another environment, and watches unittest and uncaught exceptions. It is copied
out, so it imports nothing of ours.
"""

import io
import os
import sys
from typing import Any

PACKAGES, REFUSED, DENIED, IMPORTED = "packages.txt", "refused.txt", "denied.txt", "imported.txt"
FOLDER, UNPROTECTED = "ONNX_MATRIX_PLUGINS", "ONNX_MATRIX_UNPROTECTED"
HOOK = "onnx_matrix.pth"
HOOK_LINE = f"import os, sys; {FOLDER!r} in os.environ and sys.path.insert(0, os.environ[{FOLDER!r}])\n"
"""Our environments have this file, so that even a Python that ignores PYTHONPATH finds the plugins."""
_INSTALLING = ("pip._internal.commands.install", "pip._internal.commands.uninstall")


class _Watch:
    """Notes the first import of a package that is under test, and finds no module itself."""

    def __init__(self, folder: str, packages: Any) -> None:
        self._folder, self._packages = folder, packages

    def find_spec(self, name: str, *_: Any) -> None:
        if name in self._packages and _runs_the_users_code():
            with open(os.path.join(self._folder, REFUSED), "a", encoding="utf-8") as file:
                file.write(sys.executable + "\n")


class _NotesImports:
    """It finds no module itself."""

    def __init__(self, folder: str, packages: Any) -> None:
        self._path, self._packages = os.path.join(folder, IMPORTED), packages

    def find_spec(self, name: str, *_: Any) -> None:
        if name in self._packages:
            with io.FileIO(self._path, "a") as file:  # A test may have patched `open`.
                file.write(name.encode() + b"\n")


def _plugin(name: str) -> Any:
    """The user's code may have set the path anew."""
    sys.path.append(os.path.dirname(__file__))
    try:
        return __import__(name)
    finally:
        sys.path.pop()


class _AfterUnittest:
    """Hands unittest to our plugin as soon as it is imported."""

    def find_spec(self, name: str, *_: Any) -> Any:
        if name != "unittest":
            return None
        spec = __import__("importlib.machinery").machinery.PathFinder.find_spec(name)
        execute = spec.loader.exec_module

        def execute_and_watch(module: Any) -> None:
            execute(module)
            _plugin("onnx_matrix_unittest").watch(module)

        spec.loader.exec_module = execute_and_watch
        return spec


class _NoInstalling:
    """Where the kernel does not keep pip from the real environments, this does."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def find_spec(self, name: str, *_: Any) -> None:
        if name in _INSTALLING:
            with open(os.path.join(self._folder, DENIED), "a", encoding="utf-8") as file:
                file.write("pip " + name.rpartition(".")[2] + "\n")
            raise SystemExit(125)


def _note_uncaught(kind: Any, error: BaseException, trace: Any) -> None:
    program = os.path.basename(sys.argv[0]) if sys.argv[0].endswith(".py") else "a Python program"
    if not issubclass(kind, (BrokenPipeError, KeyboardInterrupt)):
        _plugin("onnx_matrix_events").note_failed_program(program + " ends with " + kind.__name__)
    sys.__excepthook__(kind, error, trace)


def _runs_the_users_code() -> bool:
    """An installed tool that is written in Python, such as a cloud's client, may use its own packages."""
    main = getattr(sys.modules.get("__main__"), "__file__", None) or ""
    is_installed = os.path.basename(os.path.dirname(main)) == "bin" or main.startswith(sys.prefix + os.sep)
    return "pytest" in main or not is_installed


def _start() -> None:
    folder = os.path.dirname(__file__)
    with open(os.path.join(folder, PACKAGES), encoding="utf-8") as file:
        prefix, *packages = file.read().splitlines()
    if not os.path.samefile(prefix, sys.prefix):
        sys.meta_path.insert(0, _Watch(folder, set(packages)))
    else:
        sys.meta_path[:0] = [_NotesImports(folder, set(packages)), _AfterUnittest()]
        sys.excepthook = _note_uncaught
    if UNPROTECTED in os.environ:
        sys.meta_path.insert(0, _NoInstalling(folder))
    # This file hides the interpreter's own sitecustomize, which still has to run.
    ours, path = sys.modules.pop(__name__), sys.path[:]
    sys.path[:] = [entry for entry in path if entry != folder]
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = ours
    finally:
        sys.path[:] = path + [entry for entry in sys.path if entry not in path]


if __name__ == "sitecustomize":
    _start()
