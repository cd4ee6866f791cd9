"""The supervisor, which runs inside an environment and starts its steps (POSIX only).

It imports a task's package once, then forks for each step, so that steps start warm and a crash
stays the step's own. It enforces each step's limits, and when its standard input closes, because
the harness has ended or was killed, it takes its children with it.
"""

import contextlib
import ctypes
import fcntl
import json
import os
import select
import signal
import sys
import tempfile
import time
import traceback
from typing import Any, Dict, List, Optional

from . import step, warm_up
from .disk import DiskWatch
from .logs import CappedLog

_PR_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.1
_MANY_STEPS = 12


def serve(preload: List[str]) -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    if sys.platform == "linux":  # Orphans of a step become our children, where we can find them.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    if preload and not _warm_up(preload[0]):
        os._exit(1)
    print("{}", file=replies, flush=True)
    for served, line in enumerate(sys.stdin):
        if preload and served == _MANY_STEPS:
            warm_up.for_many_steps(preload[0])
        request = json.loads(line)
        disk = DiskWatch(request["work"])
        ended = _supervise(request, replies.fileno(), disk)
        print(json.dumps(dict(ended, **disk.report())), file=replies, flush=True)
    os._exit(0)


def _warm_up(module: str) -> bool:
    """Import the task's module, and say whether forking afterwards is safe."""
    # While an import hangs nobody reads the pipe, so let its closing end us by SIGIO.
    flags = fcntl.fcntl(0, fcntl.F_GETFL)
    fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(0, fcntl.F_SETFL, flags | os.O_ASYNC)
    try:
        with tempfile.TemporaryFile() as complaints:
            os.dup2(complaints.fileno(), 2)
            step.load(module)
            warm_up.first_use(module)
            sys.stderr.flush()
            complaints.seek(0)
            # A traceback from an import that went on belongs in each step's log, where it is judged.
            return b"Traceback" not in complaints.read() and len(os.listdir("/proc/self/task")) == 1
    except BaseException:
        return False
    finally:
        fcntl.fcntl(0, fcntl.F_SETFL, flags)


def _supervise(request: Dict[str, Any], replies: int, disk: DiskWatch) -> Dict[str, Any]:
    output, output_end = os.pipe()
    sys.stdout.flush()
    pid = os.fork()
    if pid == 0:
        _become_step(request["work"], output_end, [output, replies])
    os.close(output_end)
    log = CappedLog(os.path.join(request["work"], "log.txt"))
    deadline = time.monotonic() + request["timeout"]
    next_look, pause = 0.0, 0.0001
    stopped: Optional[str] = None
    watched = [0, output]
    try:
        while True:
            # Once the output has closed the end is near, so look for it more often.
            pause = pause if output in watched else min(2 * pause, _POLL_SECONDS)
            ready = select.select(watched, [], [], _POLL_SECONDS if output in watched else pause)[0]
            if 0 in ready:
                _kill_all(pid)
                os._exit(1)
            if output in ready and not log.write(os.read(output, 1 << 16)):
                watched.remove(output)
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                break
            now = time.monotonic()
            if now > deadline:
                stopped = "timeout"
            elif now > next_look:
                next_look = now + _POLL_SECONDS
                disk.look()
                if _resident_bytes() > request["memory"]:
                    stopped = "memory"
            if stopped:
                return {"returncode": -signal.SIGKILL, "stopped": stopped}
    finally:
        _kill_all(pid)
        while select.select([output], [], [], 0)[0] and log.write(os.read(output, 1 << 16)):
            pass
        os.close(output)
        log.close()
        disk.discount(log.seen)
    code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
    return {"returncode": code, "stopped": None}


def _become_step(work: str, output: int, unneeded: List[int]) -> None:
    code = 1
    try:
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        for descriptor in [output, *unneeded]:
            os.close(descriptor)
        # If the machine runs out of memory, the kernel should pick a step and not the harness.
        with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
            file.write("1000")
        step.perform(work)
        code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


def _descendants(pid: int) -> List[int]:
    found = []
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with open(f"/proc/{pid}/task/{thread}/children") as file:
                found += [int(child) for child in file.read().split()]
    return found + [deeper for child in found for deeper in _descendants(child)]


def _resident_bytes() -> int:
    pages = 0
    for pid in _descendants(os.getpid()):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/statm") as file:
            fields = file.read().split()
            pages += int(fields[1]) - int(fields[2])  # Mapped files can be given back at any time.
    return pages * os.sysconf("SC_PAGE_SIZE")


def _kill_all(group: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(group, signal.SIGKILL)
    for _ in range(2000):
        for pid in _descendants(os.getpid()):
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        try:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                time.sleep(0.005)
        except ChildProcessError:
            return
