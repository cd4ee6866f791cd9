"""An environment that uv builds from a resolution."""

import functools
import os
import re
import shutil
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import filelock

from harness import files, process
from harness.cache import Cache
from harness.envs import compiler, installed, workers
from harness.envs.base import NEARLY_FULL, Exit, Say, WorkerCall
from harness.envs.bytecode import Bytecode
from harness.envs.interpreters import Interpreter
from harness.envs.uv import Reply, Uv
from harness.errors import MachineError, Unavailable
from harness.results.format import EnvironmentInfo
from harness.worker.command.start_up import HOOK, HOOK_LINE

_BAD_WHEEL = re.compile("wheel is invalid|invalid package format|is incompatible with|not compatible with")
_OTHER_FILE = re.compile(r"Hash mismatch for `([\w.-]+)")
_building = threading.Semaphore(3)
_sharing = threading.Lock()


@dataclass(frozen=True)
class VirtualEnvironment:
    id: str
    info: EnvironmentInfo
    lines: tuple[str, ...]
    title: str
    interpreter: Interpreter
    uv: Uv
    cache: Cache
    builds: tuple[str, ...] = ()
    """The packages that are built from source."""

    @functools.cached_property
    def folder(self) -> Path:
        return self.cache.folder("environments") / files.digest([self.id, self.interpreter.path])[:16]

    @property
    def python(self) -> Path:
        return self.folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

    @functools.cached_property
    def bytecode(self) -> Bytecode:
        return Bytecode(self.cache, self.interpreter, self.folder)

    def ensure(self, say: Say) -> None:
        with _sharing:  # No step may begin before the links are there, or it makes folders in their place.
            is_first_use = not self.cache.has_claimed(self.folder)
            if self._ready() and (not is_first_use or self._is_protected()):
                if is_first_use:
                    self.bytecode.share()
                return
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.folder.with_suffix(".lock"))
        with lock.acquire(cancel_check=process.cancelled.is_set), _building:
            if not self._ready():
                say(f"installing {self.title}")
                self._build()

    def _ready(self) -> bool:
        return (
            self.cache.claim(self.folder) and (self.folder / "ready.json").exists() and self.python.exists()
        )

    def _is_protected(self) -> bool:
        """An environment without the hook may have been changed by a command, so its files are checked
        once.
        """
        if (installed.site_of(self.folder) / HOOK).exists():
            return True
        has_changed_files = not installed.has_recorded_contents(self.folder)
        if has_changed_files:
            self.folder.with_suffix(".damaged").touch()
        if has_changed_files or files.read_record(self.folder / "ready.json") != installed.summary(
            self.folder
        ):
            (self.folder / "ready.json").unlink(missing_ok=True)
            return False
        self._add_hook()
        return True

    def _add_hook(self) -> None:
        files.write_atomically(installed.site_of(self.folder) / HOOK, HOOK_LINE)

    def _build(self) -> None:
        files.remove_tree(self.folder)
        reply = self.uv.run("venv", "--no-project", f"--python={self.interpreter.path}", self.folder)
        succeeded, output, _ = self._install() if reply.succeeded else reply
        if not succeeded:
            files.remove_tree(self.folder)
            if _OTHER_FILE.search(output):
                compiler.forget_solutions(self.cache, output)
                hint = "if a wheel was published again in the last hours, run the command again"
                raise MachineError(f"a file is not the one that the index listed: {output}", hint)
            if _BAD_WHEEL.search(output):
                raise Unavailable(f"{self.title} does not install; take another build: {output}")
            raise MachineError(
                f"uv could not install {self.title}: {output}", "check the network and the disk"
            )
        self.bytecode.share()
        self._add_hook()
        files.write_record(self.folder / "ready.json", installed.summary(self.folder))

    def _install(self) -> Reply:
        damaged = self.folder.with_suffix(".damaged").exists() and not self.uv.offline
        fetched, lines = set(), {re.split("[ =]", line)[0]: line for line in self.lines}
        for name in self.builds:  # Each has a time limit of its own. uv keeps the wheel that it has built.
            if not (reply := self._pip_install([lines.pop(name)], damaged, builds=[name])).succeeded:
                return reply
        while True:
            reply = self._pip_install(lines.values(), afresh=damaged)
            other = _OTHER_FILE.search(reply.output)
            if not other or other[1] in fetched or self.uv.offline:
                return reply
            # uv's cache has an earlier file of that name, which even --refresh keeps if it is "immutable".
            fetched.add(other[1])
            if not (reply := self._pip_install([lines[other[1]]], afresh=True)).succeeded:
                return reply

    def _pip_install(self, lines: Iterable[str], afresh: bool, builds: Sequence[str] = ()) -> Reply:
        lock = self.folder / "requirements.txt"
        lock.write_text("\n".join(lines), encoding="utf-8")
        how = "--no-deps", "--only-binary=:all:", f"--python={self.python}", f"--requirements={lock}"
        return self.uv.run("pip", "install", *how, *(["--no-cache"] if afresh else []), builds=builds)

    def run(self, call: WorkerCall) -> Exit:
        python = [str(self.python), *self.bytecode.python_options]
        ended = workers.run(self.id, python, workers.variables(keep_python_path=False), call)
        if ended.ran_out_of_room or shutil.disk_usage(call.work).free < NEARLY_FULL:
            self.bytecode.discard()  # Python may have kept half a module, on which other steps would fail.
        return ended

    def discard_if_damaged(self, since: float, bad_bytecode: bool = False) -> bool:
        ready = self.folder / "ready.json"
        built, found = files.read_record(ready) or {}, installed.summary(self.folder)
        if bad_bytecode:
            self.bytecode.discard()
        if self.python.exists() and built == found:
            rebuilt = ready.stat().st_mtime > since  # Another step has found it damaged.
            if rebuilt or not bad_bytecode:
                return rebuilt
        ready.unlink(missing_ok=True)
        workers.close(self.id)
        # Installed files are hard links into uv's cache, so one that was changed is changed there too.
        if built.get("files") == found["files"] and built.get("size") != found["size"]:
            self.folder.with_suffix(".damaged").touch()
        return True
