"""Runs as `sitecustomize` in each Python that the user's command starts, to catch one of another environment.

It is copied out, so it imports nothing of ours.
"""

import os
import sys
from typing import Any

PACKAGES, REFUSED = "packages.txt", "refused.txt"


class _Watch:
    """Notes the first import of a package that is under test, and finds no module itself."""

    def __init__(self, folder: str, packages: Any) -> None:
        self._folder, self._packages = folder, packages

    def find_spec(self, name: str, *_: Any) -> None:
        if name in self._packages and _runs_the_users_code():
            with open(os.path.join(self._folder, REFUSED), "a", encoding="utf-8") as file:
                file.write(sys.executable + "\n")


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
