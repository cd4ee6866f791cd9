"""Run calls of the worker under a local Python, keeping warm supervisors between them."""

import contextlib
import json
import os
import select
import subprocess
import threading
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from harness import process
from harness.envs.base import WORKER, Exit, WorkerCall

_BOOT = str(WORKER / "boot.py")
_IDLE_LIMIT = 32
_START_SECONDS = 120
_WORTH_WAITING = 0.05  # A small step ends within this time, and starting a supervisor takes longer.
# A recipe imports its framework itself, and CUDA does not survive a fork.
_NEVER_WARM = ("export", "tensorrt", "describe")
_DEFAULTS = {
    "OMP_WAIT_POLICY": "PASSIVE",  # OpenMP's idle threads would spin on the cores that the step beside needs.
    "ORT_DISABLE_TELEMETRY": "1",  # Recent releases start a thread for it on import, which rules out forking.
}
_FIXED = {
    "PYTHONHASHSEED": "0",
    "PYTHONUNBUFFERED": "1",
    "PYTHONIOENCODING": "utf-8:replace",
    "OPENBLAS_NUM_THREADS": "1",  # numpy would start threads on import, and rule out forking.
    "PIP_NO_INDEX": "1",
    "PIP_CONFIG_FILE": os.devnull,
    "POLYGRAPHY_AUTOINSTALL_DEPS": "0",
}
SETTINGS = _DEFAULTS | _FIXED


class _Key(NamedTuple):
    identity: str
    module: str
    process: int | None = 0


_lock = threading.Condition()
_busy: Counter[_Key] = Counter()
_idle: list["_Supervisor"] = []
_cold: set[_Key] = set()


def variables(keep_python_path: bool) -> dict[str, str]:
    """A step's environment variables: ours, except those that would let it import or install other code."""
    dropped = ("PIP_", "UV_", "VIRTUAL_ENV", "COV_CORE", *(() if keep_python_path else ("PYTHON",)))
    kept = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    return _DEFAULTS | kept | _FIXED


def run(identity: str, python: list[str], env: Mapping[str, str], call: WorkerCall) -> Exit:
    call.write()
    if not process.CAN_FORK:
        return _run_unsupervised(python, env, call)
    key = _Key(identity, call.module, call.process)
    found = None if key.process is None else _take(key)
    try:
        if found and not found.is_ready():
            found.close()
            found = None
        found = found or _start(key, python, env)
        return found.perform(call) if found else _run_unsupervised(python, env, call)
    finally:
        if key.process is not None:
            _give_back(key, found)
        elif found:
            found.close()


def _start(key: _Key, python: list[str], env: Mapping[str, str]) -> "_Supervisor | None":
    """A new supervisor, which has imported the task's module if it is safe to fork after that."""
    if key.module not in _NEVER_WARM and (task := _Key(key.identity, key.module)) not in _cold:
        if found := _Supervisor.start(key, [*python, _BOOT, "serve", key.module], env):
            return found
        _cold.add(task)  # The import failed, or left threads. The step will show which.
    return _Supervisor.start(key, [*python, _BOOT, "serve"], env)


def _take(key: _Key) -> "_Supervisor | None":
    """An idle supervisor, or one whose step ends soon. `_give_back` has to follow, even without one."""

    def find() -> "_Supervisor | None":
        return next((idle for idle in reversed(_idle) if idle.key == key), None)

    with _lock:
        _lock.wait_for(lambda: find() or not _busy[key], _WORTH_WAITING)
        _busy[key] += 1
        if found := find():
            _idle.remove(found)
    return found


def _give_back(key: _Key, supervisor: "_Supervisor | None") -> None:
    with _lock:
        _busy[key] -= 1
        _idle.extend([supervisor] if supervisor else [])
        # Those for repeats are the least likely to be needed again.
        surplus = min(_idle, key=lambda idle: not idle.key.process) if len(_idle) > _IDLE_LIMIT else None
        if surplus:
            _idle.remove(surplus)
        _lock.notify_all()
    if surplus:
        surplus.close()


def start_early(identity: str, python: list[str], env: Mapping[str, str], module: str) -> None:
    """Have a supervisor import the task's module now, while this process does something else."""
    key = _Key(identity, module)
    with _lock:
        if process.CAN_FORK and key not in _cold and not any(idle.key == key for idle in _idle):
            _idle.append(_Supervisor(key, [*python, _BOOT, "serve", module], env))


def close(identity: str | None = None) -> None:
    """End the idle supervisors of one environment, or of all."""
    with _lock:
        closing = [idle for idle in _idle if identity in (None, idle.key.identity)]
        _idle[:] = [idle for idle in _idle if idle not in closing]
    for supervisor in closing:  # They all die at once, and only then is each one waited for.
        supervisor.kill()
    for supervisor in closing:
        supervisor.close()


def _run_unsupervised(python: list[str], env: Mapping[str, str], call: WorkerCall) -> Exit:
    with (call.work / "log.txt").open("wb") as log:
        try:
            command = [*python, _BOOT, "once", str(call.work)]
            return Exit(process.run(command, timeout=call.timeout, env=env, log=log).returncode)
        except subprocess.TimeoutExpired:
            return Exit(-9, "timeout")


class _Supervisor:
    def __init__(self, key: _Key, command: list[str], env: Mapping[str, str]) -> None:
        self.key = key
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self._child = process.start(command, env, bufsize=0, **streams)
        self._has_started = False

    @classmethod
    def start(cls, key: _Key, command: list[str], env: Mapping[str, str]) -> "_Supervisor | None":
        supervisor = cls(key, command, env)
        if supervisor.is_ready():
            return supervisor
        supervisor.close()
        return None

    def is_ready(self) -> bool:
        """It waits for the supervisor's import."""
        self._has_started = self._has_started or bool(self._exchange(b"", _START_SECONDS))
        return self._has_started and self._child.poll() is None

    def perform(self, call: WorkerCall) -> Exit:
        memory = call.memory or int(0.9 * process.usable_memory())
        request = {"work": str(call.work), "timeout": call.timeout, "memory": memory}
        reply = self._exchange(json.dumps(request).encode() + b"\n", call.timeout + 60)
        return Exit(**json.loads(reply)) if reply else Exit(-9)

    def _exchange(self, request: bytes, seconds: float) -> bytes:
        assert self._child.stdin is not None
        assert self._child.stdout is not None
        with process.stoppable(lambda: process.kill(self._child)), contextlib.suppress(BrokenPipeError):
            self._child.stdin.write(request)
            waiting = select.poll()
            waiting.register(self._child.stdout, select.POLLIN)
            if waiting.poll(min(seconds, 2e6) * 1000):
                return self._child.stdout.read(4096)
            process.kill(self._child)
        return b""

    def kill(self) -> None:
        self._child.kill()

    def close(self) -> None:
        with contextlib.suppress(BrokenPipeError), self._child:
            self.kill()
