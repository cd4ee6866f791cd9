"""The variables, the plugin and the stand-in programs with which the user's command runs."""

import os
import re
import shlex
import shutil
import sys
from typing import Dict, List

from ..protocol import BadInput, Task, Untestable
from . import events, isolation, programs, pytest_plugin, start_up, unittest_plugin
from .confinement import Confinement

_SHELL = "/bin/sh"
_STARTS_PYTEST = re.compile(r"python[\d.]*|py\.?test|coverage")
_KEEPS_THE_PLUGIN = """\
case ":$PYTHONPATH:" in *:{plugins}:*) ;;
*) export PYTHONPATH="${{PYTHONPATH:+$PYTHONPATH:}}"{plugins} ;; esac
exec {program} "$@"
"""
_REFUSES = """\
case "$1" in --version|-V|--help|-h) exec {program} "$@" ;; esac
echo {name} "$1" >> {refused}
exit 125
"""
_ONLY_READS = """\
for word; do case "$word" in
add|am|apply|checkout|cherry-pick|clean|commit|gc|merge|mv|pull|push|rebase|reset|restore|revert|rm|stash|\\
submodule|switch|update-ref|worktree|-[dDf]|--delete|--force)
echo {name} "$word" >> {denied}; exit 125 ;; esac; done
exec {program} "$@"
"""


class Surroundings:
    def __init__(self, task: Task, confinement: Confinement) -> None:
        self._task = task
        self._is_unprotected = confinement.way == isolation.NOTHING and not task.options["is_image"]
        self._plugins, self._bin = (os.path.join(task.work, name) for name in ("plugins", "bin"))
        self._refused, self._denied = (
            os.path.join(self._plugins, x) for x in (start_up.REFUSED, start_up.DENIED)
        )
        self.events = os.path.join(self._plugins, events.EVENTS)
        self.search_path = os.pathsep.join([programs.BIN, os.environ.get("PATH", os.defpath)])
        self._write_plugins()
        self._write_stand_ins()
        given = {name: self.in_the_copy(value) for name, value in os.environ.items()}
        every = {**given, "ONNX_MATRIX_MODEL": None, **confinement.variables, **self._own_variables()}
        self.variables = {name: value for name, value in every.items() if value is not None}

    def in_the_copy(self, text: str) -> str:
        """The text with each path into the user's folder leading into the copy that the command runs in."""
        original, copy = self._task.options["folder"], self._task.folder
        whole_path = r"(?<![\w./-])" + re.escape(original) + r"(?=$|[/\s:;'\"])"
        return re.sub(whole_path, lambda _: copy, text) if os.path.dirname(original) != original else text

    def refuse_other_environments(self) -> None:
        """Call it when the command has ended."""
        if os.path.exists(self._denied):
            with open(self._denied, encoding="utf-8", errors="replace") as file:
                call = file.readline().strip()
            raise Untestable(f"the command calls `{call}`, which on this machine could change your own files")
        if os.path.exists(self._refused):
            with open(self._refused, encoding="utf-8", errors="replace") as file:
                program = file.readline().strip()
            raise BadInput(
                f"the command calls `{program}`, which has packages of its own and would test the same "
                "ones in every cell; have it call plain `python`, and name what it needs with --with"
            )

    def imported(self) -> List[str]:
        with open(os.path.join(self._plugins, start_up.IMPORTED), encoding="utf-8") as file:
            return sorted(set(file.read().split()))

    def _write_plugins(self) -> None:
        os.mkdir(self._plugins)
        for module in (events, pytest_plugin, unittest_plugin):
            shutil.copyfile(str(module.__file__), os.path.join(self._plugins, module.NAME + ".py"))
        shutil.copyfile(start_up.__file__, os.path.join(self._plugins, "sitecustomize.py"))
        _write(
            os.path.join(self._plugins, events.ONLY), "".join(x + "\0" for x in self._task.options["only"])
        )
        _write(os.path.join(self._plugins, start_up.IMPORTED), "")
        packages = () if self._task.options["is_image"] else programs.under_test()
        _write(os.path.join(self._plugins, start_up.PACKAGES), "\n".join([sys.prefix, *packages]))

    def _write_stand_ins(self) -> None:
        """A shell command may set PYTHONPATH anew, or call a tool that chooses its own environment."""
        os.mkdir(self._bin)
        is_python = shutil.which(self._task.options["command"][0], path=programs.BIN)
        starters = [] if is_python else [x for x in os.listdir(programs.BIN) if _STARTS_PYTEST.fullmatch(x)]
        managers = () if self._task.options["is_image"] else programs.ENVIRONMENT_MANAGERS
        scripts = {**dict.fromkeys(starters, _KEEPS_THE_PLUGIN), **dict.fromkeys(managers, _REFUSES)}
        if self._is_unprotected:
            scripts["git"] = _ONLY_READS
        for name, script in scripts.items() if os.path.exists(_SHELL) else ():
            program = shutil.which(name, path=self.search_path)
            if program:
                words = {"program": program, "name": name, "plugins": self._plugins}
                words.update(refused=self._refused, denied=self._denied)
                text = script.format(**{key: shlex.quote(word) for key, word in words.items()})
                _write(os.path.join(self._bin, name), f"#!{_SHELL}\n{text}")
                os.chmod(os.path.join(self._bin, name), 0o700)

    def _own_variables(self) -> Dict[str, str]:
        task = self._task
        users = (
            [] if task.options["is_image"] else programs.python_path(task.options["python_path"], task.notes)
        )
        # Only an image or the profiler can have set PYTHONPATH here.
        python_path = [os.environ.get("PYTHONPATH"), *map(self.in_the_copy, users), self._plugins]
        found = {
            "PATH": os.pathsep.join(
                [self._bin, programs.BIN, self.in_the_copy(os.environ.get("PATH", os.defpath))]
            ),
            "PWD": task.folder,
            "PYTHONPATH": os.pathsep.join(filter(None, python_path)),
            "PYTEST_PLUGINS": ",".join(filter(None, [os.environ.get("PYTEST_PLUGINS"), pytest_plugin.NAME])),
            events.FOLDER: self._plugins,
            start_up.FOLDER: self._plugins,
        }
        if self._is_unprotected:
            found[start_up.UNPROTECTED] = "1"
        if sys.prefix != sys.base_prefix:
            found["VIRTUAL_ENV"] = sys.prefix
        if hasattr(sys, "pycache_prefix"):  # The job's steps share the folder, which goes when the job ends.
            found["PYTHONPYCACHEPREFIX"] = os.path.join(os.path.dirname(task.work), "exchange", "pycache")
            programs.share_bytecode(found["PYTHONPYCACHEPREFIX"])
        else:
            found["PYTHONDONTWRITEBYTECODE"] = "1"
        if "model" in task.inputs:  # The command may write beside the model, so it gets a copy.
            found["ONNX_MATRIX_MODEL"] = task.copy_of("model")
        return found


def _write(path: str, text: str) -> None:
    with open(path, "w", encoding="utf-8") as file:
        file.write(text)
