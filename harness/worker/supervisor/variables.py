"""Note which environment variables a step's Python code asks for by name."""

import contextlib
import os
from typing import Any, Dict, Iterator, List, Set

_asked: Set[str] = set()
_files: List[str] = []


def note_in(path: str) -> None:
    """Write the names to this file, those so far and each new one at once, since the step may crash."""
    _files[:] = [path]
    _write(sorted(_asked))


def _write(names: List[str]) -> None:
    for path in _files:
        with contextlib.suppress(OSError), open(path, "a", encoding="utf-8", errors="replace") as file:
            file.writelines(name + "\n" for name in names)


def watch() -> None:
    listed: Dict[int, str] = {}

    class Watched(type(os.environ)):  # type: ignore[misc]
        def __iter__(self) -> Iterator[str]:
            names = list(super().__iter__())
            listed.clear()
            listed.update((id(name), name) for name in names)
            return iter(names)

        def __getitem__(self, name: str) -> Any:
            # Code that copies all the variables depends on none in particular.
            if id(name) not in listed and isinstance(name, str) and name not in _asked:
                _asked.add(name)
                _write([name])
            return super().__getitem__(name)

    os.environ.__class__ = Watched
