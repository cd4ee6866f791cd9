"""Make sure that the user's command gets its packages from the environment under test, and from no other."""

import contextlib
import os
import pkgutil
import re
import shutil
import sys
from typing import List, Set

from ..protocol import BadInput, CannotBegin, Untestable

BIN = os.path.dirname(sys.executable)
_PYTHON = re.compile(r"python[\d.]*(\.exe)?")
ENVIRONMENT_MANAGERS = (
    "uv",
    "uvx",
    "conda",
    "mamba",
    "micromamba",
    "pixi",
    "poetry",
    "pipenv",
    "pdm",
    "hatch",
)


def outside(program: str) -> BadInput:
    name = os.path.basename(program)
    return BadInput(
        f"{program} is a Python program outside the environment, so it would test the same packages in "
        f"every cell; install it there with `--with {name}`, or under `install` in a matrix"
    )


def resolve(command: List[str], search_path: str, is_image: bool) -> List[str]:
    """The command with its program's path. All that an image has belongs to its environment."""
    word = command[0]
    found = sys.executable if word in ("python", "python3") else shutil.which(word, path=search_path)
    if not found and word.endswith(".py") and os.path.isfile(word):
        return [sys.executable, *command]
    if not found:
        cause = "is not executable" if os.path.isfile(word) else "does not exist"
        raise CannotBegin(f"the command {word} {cause}; if a package brings it, add that with --with")
    script = command[1:2] if found == sys.executable else []
    if script and script[0].endswith(".py") and not os.path.exists(script[0]):
        raise Untestable(f"the script {script[0]} does not exist in {os.getcwd()}")
    if not is_image and os.path.dirname(os.path.abspath(found)) != BIN:
        _refuse_other_python(found)
    return [found, *command[1:]]


def _refuse_other_python(program: str) -> None:
    name = os.path.basename(program)
    if _PYTHON.fullmatch(name) or name in ENVIRONMENT_MANAGERS:
        raise BadInput(
            f"{program} would choose its own Python, and test the same packages in every cell; begin the "
            "command with plain `python`, and name what it needs with --with"
        )
    with open(program, "rb") as file:
        head = file.read(400).decode(errors="replace")
    # pip writes a long interpreter path on the second line, after `#!/bin/sh`.
    named = re.match(r"#!(?:\s*|/bin/sh\n'''exec' ['\"]?)(/\S*/python[\d.]*)", head)
    if named and os.path.dirname(named.group(1)) != BIN and name.endswith(".py"):
        raise BadInput(f"{program} names another Python in its first line; run it as `python {program}`")
    is_shim = os.path.basename(os.path.dirname(program)) == "shims" and "pyenv" in head
    if is_shim or (named and os.path.dirname(named.group(1)) != BIN):
        raise outside(program)


def python_path(entries: List[str], notes: List[str]) -> List[str]:
    """The user's PYTHONPATH, without the folders that have another copy of an installed package."""
    kept, installed = [], _installed()
    for entry in entries:
        copies = sorted(_modules([entry]) & installed)
        if copies:
            notes.append(f"left {entry} out of PYTHONPATH: it has its own {', '.join(copies[:5])}")
        else:
            kept.append(entry)
            notes.append(f"the test can import from {entry}, which is on PYTHONPATH")
    return kept


def copies_beside(command: List[str], notes: List[str]) -> List[str]:
    """Python looks in the script's folder, or in the current one, before it looks in the environment."""
    script = next((word for word in command[1:2] if word.endswith(".py")), "")
    folder = os.path.dirname(script) or os.curdir
    names = sorted(_modules([folder]) & _installed())
    notes += [
        f"{os.path.join(folder, name)} may be imported in place of the installed {name}" for name in names
    ]
    return names


def under_test() -> List[str]:
    """The modules of the environment's packages, without those that any Python may import as it starts."""
    return sorted(x for x in _installed() - {"pip", "setuptools", "wheel"} if not x.startswith("_"))


def _installed() -> Set[str]:
    return _modules(_sites())


def _sites() -> List[str]:
    return [x for x in sys.path if os.path.basename(x) in ("site-packages", "dist-packages")]


def share_bytecode(prefix: str) -> None:
    """Give a command under this PYTHONPYCACHEPREFIX the compiled library and packages that the worker has."""
    ours = getattr(sys, "pycache_prefix", None)
    for folder in (sys.prefix, os.path.dirname(os.__file__)) if ours else ():
        link, target = (os.path.join(str(tree), folder.lstrip(os.sep)) for tree in (prefix, ours))
        with contextlib.suppress(OSError):  # Without the link, the modules are only compiled again.
            if os.path.isdir(target):
                os.makedirs(os.path.dirname(link), exist_ok=True)
                os.symlink(target, link)


def _modules(folders: List[str]) -> Set[str]:
    return {module.name for module in pkgutil.iter_modules(folders)}
