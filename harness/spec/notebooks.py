"""Turn a notebook's code cells into plain Python, so that running one installs no further package."""

import ast
import json
import re
import shlex
from pathlib import Path

from harness.errors import InputError
from harness.spec.text import read_text, shown

Cells = tuple[tuple[int, str], ...]
"""Each code cell's number, from 1, and its Python."""

_LIMIT = 256 << 20
_INSTALLS = re.compile(
    r"[!%]\s*((\S*python\S*|\{sys.executable\}) +-m +|uv +)?"
    r"(pip[\d.]*|conda|mamba|uv) +(-\S+ +)*(un)?(install|add)\b"
)
_MAGIC = re.compile(r"(\s*)((?:[\w, ]+=\s*)?)(!|%(?=[A-Za-z]))(.*)")
_WITHOUT_EFFECT = {
    "matplotlib", "load_ext", "reload_ext", "autoreload", "aimport", "config", "precision", "xmode", "pdb",
    "who", "whos", "pwd", "tensorboard", "watermark", "pip", "conda",
}  # fmt: skip
_WRAPPERS = ("time", "timeit", "prun", "capture")
_NOT_CODE = ("html", "markdown", "latex", "javascript", "js", "svg")
_SHELL_ALIASES = ("ls", "cat", "cp", "mv", "rm", "mkdir", "rmdir", "sx", "system")


def read_cells(path: Path) -> Cells:
    try:
        notebook = json.loads(read_text(path, _LIMIT))
        sources = [(x["cell_type"], "".join(x["source"])) for x in notebook["cells"]]
    except json.JSONDecodeError as error:
        raise InputError(f"{shown(path)}:{error.lineno}: not a notebook: {error.msg}") from None
    except (KeyError, TypeError):
        raise InputError(
            f"{shown(path)}:1: not a notebook of format 4", "save it again with Jupyter"
        ) from None
    code = ((number, source) for number, (kind, source) in enumerate(sources, 1) if kind == "code")
    return tuple((number, _cell(source, f"{shown(path)}: cell {number}")) for number, source in code)


def _cell(source: str, where: str) -> str:
    first, _, body = source.lstrip().partition("\n")
    if not first.startswith("%%"):
        return _lines(source, where)
    name, *arguments = first[2:].split() or [""]
    if name in _WRAPPERS:
        return "\n" + _cell(body, where)
    if name in ("bash", "sh"):
        kept = (x for x in body.splitlines() if not _INSTALLS.match("!" + x.strip()))
        return f"_shell({chr(10).join(kept)!r}, {name!r});"
    if name in ("writefile", "file") and arguments:
        mode = "a" if "-a" in arguments else "w"
        return f"with open({arguments[-1]!r}, {mode!r}) as _file: _file.write({body!r})"
    if name in _NOT_CODE:
        return ""
    raise InputError(f"{where}: %%{name} cannot be run outside Jupyter", "write that cell in plain Python")


def _lines(source: str, where: str) -> str:
    """A line is a magic only where Python cannot read it, since one in a string is just text."""
    lines = re.sub(r"(?m)^(\s*[!%].*)\\\n\s*", r"\1 ", source).split("\n")
    while True:
        try:
            ast.parse("\n".join(lines))
            return "\n".join(lines)
        except SyntaxError as error:
            at = min(error.lineno or 1, len(lines)) - 1
            if (plain := _line(lines[at], where)) == lines[at]:
                return "\n".join(lines)  # The Python under test may have a newer syntax, or will say why not.
            lines[at] = plain


def _line(line: str, where: str) -> str:
    if not (found := _MAGIC.fullmatch(line)):
        return re.sub(r"^(\s*)(\?+[\w.]+|[\w.]+\?+)\s*$", r"\1pass", line)
    indent, assignment, sign, rest = found.groups()
    name, _, arguments = (x.strip() for x in rest.partition(" "))
    if _INSTALLS.match(sign + rest) or (sign == "%" and name in _WITHOUT_EFFECT):
        return indent + "pass"
    if sign == "!" or name in _SHELL_ALIASES:
        command = arguments if sign == "%" and name in ("sx", "system") else rest
        return f"{indent}{assignment or '_ = '}_shell({command!r}, captures={bool(assignment)})"
    if name in _WRAPPERS:
        return indent + assignment + re.sub(r"^(-[nrp] ?\d+ +|-[qotc] +)*", "", arguments)
    if name == "cd":
        return f"{indent}__import__('os').chdir({arguments.strip(chr(34) + chr(39))!r})"
    if name in ("env", "set_env"):
        variable, value = [*re.split(r"\s*=\s*|\s+", arguments, maxsplit=1), None][:2]
        return indent + (f"__import__('os').environ[{variable!r}] = {value!r}" if value else "pass")
    if name == "run" and (words := shlex.split(arguments)) and words[0].endswith(".py"):
        run = f"globals().update(__import__('runpy').run_path({words[0]!r}, run_name='__main__'))"
        return f"{indent}__import__('sys').argv = {words!r}; {run}"
    raise InputError(f"{where}: %{name} cannot be run outside Jupyter", "write that line in plain Python")
