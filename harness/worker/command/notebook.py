"""Run a notebook's cells in IPython. It is run as a script of its own, in the environment under test.

IPython comes from a folder of its own. Once it has started, the notebook sees none of its dependencies, so
it can neither hide that a package is missing nor break on a package's version.
"""

import contextlib
import json
import os
import re
import subprocess
import sys
import sysconfig
import traceback
from typing import Any, List, Optional

_INSTALLS = re.compile(
    r"""(?m)(^|[;&|(])[ \t]*(?:sudo +)?(?:\S*python[\w.]*["']? +-m +|uv +)?"""
    r"""(?:pip[\d.]*|conda|mamba|uv|apt(?:-get)?)"""
    r""" +(?:-\S+ +)*(?:(?:un)?install|add|update)\b(?:"[^"]*"|'[^']*'|\\\n|[0-9]?>&|&>|[^;&|)\n])*"""
)
_ONLY_FOR_THE_DISPLAY = ("tensorboard", "watermark")
_LEFT_OUT = ("pip", "conda", "mamba", "micromamba", "uv", "matplotlib", "pdb", *_ONLY_FOR_THE_DISPLAY)
_UNTESTABLE = 125


def _without_installs(command: str) -> str:
    return _INSTALLS.sub(r"\1 true ", command)


def _start_ipython(helper: str) -> Any:
    sys.path.insert(0, helper)
    events, ipython = __import__("onnx_matrix_events"), __import__("IPython.core.interactiveshell").core

    class Compiler(ipython.compilerop.CachingCompiler):  # type: ignore[misc,name-defined]
        def get_code_name(self, *_: Any, **__: Any) -> str:
            return str(Shell.title)

    class Shell(ipython.interactiveshell.InteractiveShell):  # type: ignore[misc,name-defined]
        title = ""

        def enable_gui(self, gui: Any = None) -> None:
            """No window is opened."""

        def _shell_line(self, line: str, output: Optional[int]) -> str:
            """As in Jupyter, the cell goes on after a line that fails."""
            command = _without_installs(self.var_expand(line, depth=2))
            sys.stdout.flush()
            done = subprocess.run(command, shell=True, stdout=output, stderr=output and subprocess.STDOUT)
            self.user_ns["_exit_code"] = done.returncode
            if done.returncode:
                events.note_failed_program(f"`{line.strip()}` in {self.title} fails")
            return (done.stdout or b"").decode(errors="replace")

        def system(self, cmd: str) -> None:
            self._shell_line(cmd, None)

        def getoutput(self, cmd: str, split: bool = True, depth: int = 0) -> Any:
            text, kinds = self._shell_line(cmd, subprocess.PIPE), sys.modules["IPython.utils.text"]
            return kinds.SList(text.splitlines()) if split else kinds.LSString(text)

        def run_cell_magic(self, magic_name: str, line: str, cell: str) -> Any:
            is_shell = magic_name in ("bash", "sh", "script")
            return super().run_cell_magic(magic_name, line, _without_installs(cell) if is_shell else cell)

        def showtraceback(self, *_: Any, **__: Any) -> None:
            _end_with(sys.exc_info()[1], helper)

        showsyntaxerror = showindentationerror = showtraceback

    config = __import__("traitlets.config").config.Config()
    config.HistoryManager.enabled, config.DisplayFormatter.active_types = False, ["text/plain"]
    shell = Shell.instance(config=config, compiler_class=Compiler, colors="nocolor", separate_in="")
    vars(shell).pop("system", None)
    shell.displayhook.write_output_prompt = lambda: None
    for name in _LEFT_OUT:
        shell.register_magic_function(lambda line: None, magic_name=name)
    shell.extension_manager.loaded.update(_ONLY_FOR_THE_DISPLAY)
    for name in (
        "IPython.extensions.autoreload",
        "IPython.display",
        "IPython.core.pylabtools",
        "IPython.utils.capture",
    ):
        __import__(name)
    _hide(helper)
    return shell


def _hide(helper: str) -> None:
    """IPython keeps the modules that it has imported. The notebook gets the environment's own, or none."""
    sys.path.remove(helper)
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] != "IPython" and str(vars(module).get("__file__")).startswith(helper):
            del sys.modules[name]
    sys.meta_path.append(_ForIPython(helper))


class _ForIPython:
    """Finds the dependencies that IPython imports late, where the environment has none of that name."""

    def __init__(self, helper: str) -> None:
        self._helper = helper

    def find_spec(self, name: str, path: Any = None, *_: Any) -> Any:
        files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe(1)))
        is_ipythons = next((x for x in files if not x.startswith("<frozen")), "").startswith(self._helper)
        finder = __import__("importlib.machinery").machinery.PathFinder
        return finder.find_spec(name, [self._helper]) if is_ipythons and path is None else None


def _end_with(error: Optional[BaseException], helper: str) -> None:
    """End as Python would, with only the frames of the notebook and of the packages under test."""
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    code = error.code if isinstance(error, SystemExit) else 1
    if error and not isinstance(error, SystemExit):
        text = "".join(traceback.format_exception(type(error), error, error.__traceback__))
        ours = "|".join(map(re.escape, (helper, __file__)))
        print(re.sub(rf'(?m)^  File "(?:{ours}).*\n(?: {{4}}.*\n)*', "", text), end="", file=sys.stderr)
    elif not isinstance(code, (int, type(None))):
        print(code, file=sys.stderr)
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, AttributeError):
            stream.flush()  # type: ignore[union-attr]
    os._exit(code if isinstance(code, int) else int(code is not None))


def _main(helper: str, path: str, notebook: str) -> None:
    with open(path, encoding="utf-8") as file:
        cells: List[Any] = json.load(file)
    os.environ.setdefault("MPLBACKEND", "agg")
    os.environ["IPYTHONDIR"] = os.path.join(os.path.dirname(path), "ipython")
    os.chdir(os.path.dirname(notebook) or os.curdir)
    del sys.path[0]
    helper = sysconfig.get_path("purelib", "nt" if os.name == "nt" else "posix_prefix", {"base": helper})
    try:
        shell = _start_ipython(helper)
    except Exception as error:
        print(f"IPython does not start here: {error!r}", file=sys.stderr)
        sys.exit(_UNTESTABLE)
    sys.path.insert(0, "")
    sys.argv = [notebook]
    for number, source in cells:
        type(shell).title = f"{os.path.basename(notebook)}, cell {number}"
        result = shell.run_cell(source, store_history=True)
        if not result.success:
            _end_with(result.error_before_exec or result.error_in_exec, helper)


if __name__ == "__main__":
    _script = sys.modules[
        "__main__"
    ]  # IPython takes that name, and Python empties a module that nothing refers to.
    _main(*sys.argv[1:4])
