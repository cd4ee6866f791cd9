"""Find a Python of a given version wherever users keep theirs."""

import contextlib
import glob
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from harness import files, process
from harness.cache import Cache
from harness.envs.uv import Uv
from harness.errors import Unavailable
from harness.once import Once
from harness.spec.releases import minor

_PROBE = (
    "import platform, sys, sysconfig; print(platform.python_implementation(), platform.python_version(),"
    " sysconfig.get_platform(), sysconfig.get_config_var('Py_GIL_DISABLED') or 0, sys.executable)"
)
# For each manager of Pythons: the variable that names its folder, the usual folder, and the path below.
_MANAGERS = (
    ("PYENV_ROOT", "~/.pyenv", "versions/*"),
    ("PYENV_ROOT", "~/.pyenv/pyenv-win", "versions/*"),
    ("UV_PYTHON_INSTALL_DIR", "~/.local/share/uv/python", "cpython-*"),
    ("ASDF_DATA_DIR", "~/.asdf", "installs/python/*"),
    ("MISE_DATA_DIR", "~/.local/share/mise", "installs/python/*"),
    ("RUNNER_TOOL_CACHE", "/opt/hostedtoolcache", "Python/*/*"),
    ("", "/Library/Frameworks/Python.framework", "Versions/*"),
    ("", "/opt/homebrew", "opt/python@*"),
    ("LOCALAPPDATA", "~/AppData/Local", "Programs/Python/*"),
    *(
        ("", f"~/{name}", "envs/*")
        for name in ("miniconda3", "anaconda3", "miniforge3", ".conda", "micromamba")
    ),
    ("", "/opt/conda", "envs/*"),
)


@dataclass(frozen=True)
class Interpreter:
    path: str
    version: str
    platform: str


class Interpreters:
    def __init__(self, uv: Uv, cache: Cache) -> None:
        self._uv = uv
        self._folder = cache.folder("index") / "interpreters"
        self._found: Once[Interpreter | None] = Once()

    def installed(self, python: str) -> Interpreter | None:
        return self._found.get(python, lambda: self._search(python))

    def obtain(self, python: str, download: bool) -> Interpreter:
        """An installed one, or else one that uv downloads."""
        found = self.installed(python)
        if not found and download:
            found = self._found.get(("download", python), lambda: self._download(python))
        if not found:
            raise Unavailable(
                f"no Python {python} is installed, and none was downloaded; "
                f"install it with `uv python install {python}` or `pyenv install {python}`"
            )
        return found

    def _download(self, python: str) -> Interpreter | None:
        setting = {**os.environ, **self._uv.index.variables}.get("UV_PYTHON_DOWNLOADS")
        if self._uv.offline or setting in ("never", "manual"):
            return None
        self._uv.run("python", "install", "--no-bin", "--no-registry", python, UV_HTTP_RETRIES="0")
        return self._search(python)

    def _search(self, python: str) -> Interpreter | None:
        def fitting(paths: list[str]) -> list[Interpreter]:
            return [x for x in map(self._probe, paths) if x and f"{x.version}.".startswith(f"{python}.")]

        # The newest patch release wins, so that a cron job and a shell, whose PATHs differ, agree.
        found = fitting(list(dict.fromkeys(_candidates(minor(python)))))
        if not found:  # uv also knows the Windows registry and the launcher.
            succeeded, path, _ = self._uv.run("python", "find", "--system", "--no-project", python)
            found = fitting([path.strip()]) if succeeded else []
        return max(found, key=lambda x: (Version(x.version.rstrip("+")), x.path), default=None)

    def _probe(self, path: str) -> Interpreter | None:
        about = os.stat(path)
        stored = self._folder / f"{files.digest([path, about.st_size, about.st_mtime_ns])[:24]}.json"
        record = files.remembered(stored, lambda: _describe(path))
        return Interpreter(**record) if record else None


def _describe(path: str) -> dict[str, str] | None:
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        words = process.run([path, "-I", "-c", _PROBE], timeout=30).stdout.strip().split(" ", 4)
        if len(words) == 5 and (words[0], words[3]) == ("CPython", "0"):
            return {"path": path, "version": words[1], "platform": words[2]}
    return None


def _candidates(python: str) -> Iterator[str]:
    if python == "{}.{}".format(*sys.version_info):
        yield os.path.realpath(getattr(sys, "_base_executable", sys.executable))
    folders = [*os.get_exec_path(), "/usr/local/bin", "/usr/bin", os.path.expanduser("~/.local/bin")]
    # A shim stands for whichever version is active, or fails; its manager's folder is searched instead.
    paths = [shutil.which(f"python{python}", path=x) for x in folders if x and Path(x).name != "shims"]
    for variable, usual, pattern in _MANAGERS:
        root = glob.escape(os.environ.get(variable) or os.path.expanduser(usual))
        paths += glob.glob(f"{root}/{pattern}/bin/python{python}") + glob.glob(f"{root}/{pattern}/python.exe")
    yield from (os.path.realpath(path) for path in paths if path and os.path.exists(path))
