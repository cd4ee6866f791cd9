"""Run a notebook's cells, which the harness has turned into Python. It is run as a script of its own."""

import ast
import builtins
import json
import linecache
import os
import subprocess
import sys
import types
from typing import Any, Dict, List


def _shell(command: str, program: str = "", captures: bool = False) -> List[str]:
    """As in a notebook, {name} is replaced, and a line after `!` that fails does not stop the cell."""
    sys.stdout.flush()
    output = subprocess.PIPE if captures else None
    if program:
        subprocess.run([program, "-c", command], check=True)
        return []
    for name, value in vars(sys.modules["__main__"]).items():
        command = command.replace("{" + name + "}", str(value)) if "{" + name + "}" in command else command
    done = subprocess.run(command, shell=True, stdout=output)
    return (done.stdout or b"").decode(errors="replace").splitlines()


def _run(source: str, title: str, names: Dict[str, Any]) -> None:
    linecache.cache[title] = len(source), None, source.splitlines(True), title
    cell = ast.parse(source, title)
    last = cell.body[-1] if cell.body and not source.rstrip().endswith(";") else None
    shown = cell.body.pop() if isinstance(last, ast.Expr) else None
    exec(compile(cell, title, "exec"), names)
    if isinstance(shown, ast.Expr):
        sys.displayhook(eval(compile(ast.Expression(shown.value), title, "eval"), names))


def _main(path: str, notebook: str) -> None:
    with open(path, encoding="utf-8") as file:
        cells = json.load(file)
    os.chdir(os.path.dirname(notebook) or os.curdir)
    sys.path[0], sys.argv = os.getcwd(), [notebook]
    os.environ.setdefault("MPLBACKEND", "agg")
    vars(builtins).update(display=lambda *values, **_: print(*map(repr, values)), _shell=_shell)
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    for number, source in cells:
        _run(source, f"{os.path.basename(notebook)}, cell {number}", vars(module))


if __name__ == "__main__":
    _script = sys.modules["__main__"]  # Python empties a module that nothing refers to.
    _main(*sys.argv[1:3])
