"""The hash of the worker's code, which is a part of each step's key."""

import ast
import functools
from collections.abc import Iterator
from pathlib import Path

from harness import files
from harness.envs.base import WORKER


@functools.cache
def code_digest(module: str) -> str:
    """The hash of a task's file and of all the worker's files that it or `step.py` imports."""
    return files.digest([source.read_text(encoding="utf-8") for source in sources(module)])


def sources(module: str) -> list[Path]:
    found = [WORKER / "tasks" / f"{module}.py", WORKER / "supervisor" / "step.py"]
    for source in found:
        found += [path for path in _imported(source) if path not in found]
    return found


@functools.cache
def _imported(source: Path) -> list[Path]:
    return [path for path in dict.fromkeys(_candidates(source)) if path.is_file()]


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Most nodes are inside expressions, where no import can be."""
    for child in (x for x in ast.iter_child_nodes(node) if not isinstance(x, ast.expr)):
        yield child
        yield from _statements(child)


def _candidates(source: Path) -> Iterator[Path]:
    for node in _statements(ast.parse(source.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = source.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            if node.module:
                yield base.with_suffix(".py")
            yield from (base / f"{alias.name}.py" for alias in node.names)
