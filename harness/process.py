"""The one place that starts child processes, and sees to it that none outlives the job."""

import contextlib
import functools
import logging
import os
import shlex
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path
from typing import IO, Any, TypeVar

import psutil

from harness.errors import Cancelled

T = TypeVar("T")

CAN_FORK = os.name == "posix"
# Each line lists the groups that are running. The pipe closes when we end, even by a kill -9.
_CLEANER = 'while read -r line; do groups=$line; done; [ -z "$groups" ] || kill -KILL $groups'
_STATUS_CONTROL_C_EXIT = 0xC000013A  # Windows ends a process so on Ctrl-C, Ctrl-Break or a closed console.

commands = logging.getLogger("onnx_matrix.commands")
"""Gets a line for each command that is started, which `--verbose` shows."""
cancelled = threading.Event()
_lock = threading.Lock()
_stoppers: set[Callable[[], None]] = set()
_groups: set[int] = set()


@contextlib.contextmanager
def stoppable(stop: Callable[[], None]) -> Iterator[None]:
    """Call `stop` if the job is cancelled inside the block, and then raise `Cancelled`."""
    with _lock:
        _stoppers.add(stop)
    try:
        check_cancelled()
        yield
    except BaseException:
        stop()
        check_cancelled()
        raise
    finally:
        with _lock:
            _stoppers.discard(stop)
    check_cancelled()


def check_cancelled() -> None:
    if cancelled.is_set():
        raise Cancelled


def cancel() -> None:
    cancelled.set()
    with _lock:
        stoppers = list(_stoppers)
    for stop in stoppers:
        stop()


def in_parallel(calls: Iterable[Callable[[], T]], width: int) -> list[T]:
    """The calls' results, in order. The first error, or Ctrl-C, stops them all."""
    with ThreadPoolExecutor(width) as pool:
        try:
            futures = [pool.submit(call) for call in calls]
            waiting = set(futures)
            while waiting:
                # The kernel may hand a signal to any thread. Python acts on it only when this one wakes.
                done, waiting = wait(waiting, timeout=0.25, return_when=FIRST_EXCEPTION)
                for future in done:
                    future.result()
        except BaseException:
            cancel()
            pool.shutdown(cancel_futures=True)
            cancelled.clear()  # All have stopped, and the caller may go on with the error.
            raise
    return [future.result() for future in futures]


def start(command: Sequence[str], env: Mapping[str, str] | None, **streams: Any) -> "subprocess.Popen[bytes]":
    """The child gets a session, or on Windows a group, of its own, so that Ctrl-C reaches only us."""
    check_cancelled()
    commands.debug("%s", shlex.join(command))
    group = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
    return subprocess.Popen(command, env=env, start_new_session=CAN_FORK, creationflags=group, **streams)


def kill(child: "subprocess.Popen[bytes]") -> None:
    if child.poll() is not None:
        return
    with contextlib.suppress(psutil.Error):
        for process in [*psutil.Process(child.pid).children(recursive=True), psutil.Process(child.pid)]:
            with contextlib.suppress(psutil.Error):
                process.kill()


@functools.cache
def _cleaner() -> "subprocess.Popen[bytes]":
    quiet: dict[str, Any] = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    return subprocess.Popen(
        _CLEANER, shell=True, bufsize=0, stdin=subprocess.PIPE, cwd="/", start_new_session=True, **quiet
    )


@contextlib.contextmanager
def _ending_with_us(group: int) -> Iterator[None]:
    """A hook between fork and exec could do this too, but it is slow, and unsafe with threads."""

    def tell(change: Callable[[int], None]) -> None:
        with _lock, contextlib.suppress(BrokenPipeError):
            change(-group)
            if CAN_FORK and (pipe := _cleaner().stdin):
                pipe.write(f"{' '.join(map(str, _groups))}\n".encode())

    tell(_groups.add)
    try:
        yield
    finally:
        tell(_groups.discard)


def run(
    command: Sequence[str],
    *,
    timeout: float,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    log: IO[bytes] | None = None,
    given: bytes = b"",
) -> "subprocess.CompletedProcess[str]":
    """Run to the end, with `given` as the input. Raises `subprocess.TimeoutExpired` after a kill."""
    output = log or subprocess.PIPE
    streams = {"stdin": subprocess.PIPE if given else subprocess.DEVNULL, "stdout": output, "stderr": output}
    with start(command, env, cwd=cwd, **streams) as child, _ending_with_us(child.pid):
        with stoppable(lambda: kill(child)):
            texts = child.communicate(given or None, timeout=timeout)
        stdout, stderr = ((text or b"").decode(errors="replace") for text in texts)
    return subprocess.CompletedProcess(command, child.returncode, stdout, stderr)


def signal_name(returncode: int) -> str | None:
    """The signal, or Windows exception, that ended a child; None for an ordinary exit."""
    if returncode == _STATUS_CONTROL_C_EXIT:
        return "SIGINT"
    if returncode < 0:
        try:
            return signal.Signals(-returncode).name
        except ValueError:
            return f"signal {-returncode}"
    return f"exception 0x{returncode:08X}" if returncode >= 0xC0000000 else None


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, max(int(quota) // int(period), 1))
    return cores


def usable_memory() -> int:
    """Bytes that steps may use now, within a container's limit if we run in one."""
    memory = int(psutil.virtual_memory().available)
    for limit in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            memory = min(memory, int(Path("/sys/fs/cgroup", limit).read_text()))
    return memory
