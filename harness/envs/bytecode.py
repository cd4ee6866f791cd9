"""Have each build of a package compiled once, however many environments install it.

Under `-X pycache_prefix`, Python keeps its compiled modules in a tree that mirrors the sources' paths. Each
interpreter has one such tree in the cache. In it, an environment's path is a link to a folder in that
environment, where each package is a link to the folder of its build. A missing link or folder costs only
time, since Python then compiles again. Python 3.7 and older ignore the option, and use `__pycache__`.
"""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path

from harness import files
from harness.cache import Cache
from harness.envs import installed
from harness.envs.interpreters import Interpreter

_CAN_LINK = os.name == "posix"


@dataclass(frozen=True)
class Bytecode:
    cache: Cache
    interpreter: Interpreter
    environment: Path

    @property
    def python_options(self) -> list[str]:
        return ["-X", f"pycache_prefix={self._tree}"] if _CAN_LINK else []

    def share(self) -> None:
        """Make the links, and the folders that they lead to, which a prune may have removed."""
        if not _CAN_LINK:
            return
        own = self.environment / "bytecode"
        shared = {own / package: self._shared(build) for package, build in self._builds().items()}
        for folder in (self._tree, *shared.values()):
            folder.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(OSError):
                os.utime(folder)  # A prune goes by this time.
        links = shared | {
            own / "lib64": own / "lib",  # As in the environment itself.
            self._mirror(self.environment): own,
            self._mirror(self.cache.folder("jobs")): Path(os.devnull),  # A step's own files end with it.
        }
        for link, target in links.items():
            if not link.is_symlink():
                with contextlib.suppress(OSError):
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(target)

    def discard(self) -> None:
        """Remove the compiled modules that the environment shares with others."""
        for shared in (self._tree, *map(self._shared, self._builds().values())):
            for folder, _, names in os.walk(shared):
                for name in (x for x in names if x.endswith(".pyc")):
                    Path(folder, name).unlink(missing_ok=True)

    @property
    def _tree(self) -> Path:
        return self._shared("python")

    def _mirror(self, path: Path) -> Path:
        return self._tree / path.relative_to(path.anchor)

    def _shared(self, build: str) -> Path:
        name = files.digest([build, self.interpreter.path, self.interpreter.version])[:24]
        return self.cache.folder("bytecode") / name

    def _builds(self) -> dict[str, str]:
        """For each package's folder in the environment, a hash that tells its builds apart."""
        note = self.environment / "builds.json"
        return files.remembered(note, lambda: _identify_builds(self.environment) or None) or {}


def _identify_builds(environment: Path) -> dict[str, str]:
    """Python trusts a compiled module by its source's size and second alone, so the hash covers the content.

    It covers the time too, or else environments whose files uv copied would replace each other's modules.
    """
    sources: dict[str, list[object]] = {}
    for file in installed.listed(environment):
        package, is_inside, _ = file.name.partition("/")
        if is_inside and package != ".." and file.name.endswith(".py") and (about := file.stat()):
            mark = file.distribution, file.name, file.checksum, about.st_size, about.st_mtime_ns
            sources.setdefault(os.path.join(file.site, package), []).append(mark)
    return {os.path.relpath(folder, environment): files.digest(marks) for folder, marks in sources.items()}
