"""Run a command, and keep what it prints."""

import os
import re
import subprocess
import threading
import time
from typing import IO, Callable, Dict, List, Optional, Tuple

from ..protocol import MachineFault, Untestable
from .events import BEGIN, END

_KEPT_BYTES = 1 << 18
COMPARED_BYTES = 16 << 20
_MARK = re.compile(re.escape(BEGIN) + b"|" + re.escape(END))


class Stream:
    """Standard output or standard error. The log gets all of it."""

    def __init__(self) -> None:
        self.tail = bytearray()
        self.own = bytearray()
        """What did not come from a test runner, up to a little more than can be compared."""
        self._sessions = 0

    def copy(self, pipe: IO[bytes]) -> None:
        waiting = b""
        for chunk in iter(lambda: os.read(pipe.fileno(), 1 << 16), b""):
            data = waiting + chunk
            # A mark may come in two parts.
            at = data.rfind(b"\x1b", -len(BEGIN))
            is_partial = at >= 0 and any(
                mark.startswith(data[at:]) and mark != data[at:] for mark in (BEGIN, END)
            )
            data, waiting = (data[:at], data[at:]) if is_partial else (data, b"")
            self._take(data)
        self._take(waiting)

    def _take(self, data: bytes) -> None:
        os.write(1, _MARK.sub(b"", data))
        self.tail.extend(data)
        del self.tail[:-_KEPT_BYTES]
        for part, mark in zip(_MARK.split(data), [*_MARK.findall(data), b""]):
            if not self._sessions and len(self.own) <= COMPARED_BYTES:
                self.own.extend(part)
            if mark == END and not self._sessions:  # A program such as `tail` has dropped the other mark.
                self.own.clear()
            self._sessions = max(self._sessions + {BEGIN: 1, END: -1}.get(mark, 0), 0)


def ends(streams: Tuple[Stream, Stream]) -> Tuple[str, str]:
    """The end of both streams, and the part of it that came after the last test runner."""
    whole = b"\n".join(_MARK.sub(b"", stream.tail) for stream in streams)
    after = b"\n".join(stream.tail.rpartition(END)[2] for stream in streams)
    return whole.decode(errors="replace"), after.decode(errors="replace")


def run(
    command: List[str], variables: Dict[str, str], on_start: Optional[Callable[[], None]]
) -> Tuple[int, Tuple[Stream, Stream], float]:
    """Gives the exit code, the streams, and the seconds that it took without `on_start`."""
    try:
        child = subprocess.Popen(
            command,
            env=variables,
            preexec_fn=on_start,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
    except OSError as error:
        raise Untestable(f"the command {command[0]} cannot be started: {error.strerror}") from None
    except subprocess.SubprocessError:
        raise MachineFault(
            "the command could not be kept from your own files, so it was not started"
        ) from None
    streams, started = (Stream(), Stream()), time.perf_counter()
    copiers = [
        threading.Thread(target=stream.copy, args=(pipe,), daemon=True)
        for stream, pipe in zip(streams, (child.stdout, child.stderr))
    ]
    for copier in copiers:
        copier.start()
    code, seconds = child.wait(), time.perf_counter() - started
    for copier in copiers:
        copier.join(1)  # A process that the command left running may keep the pipe open.
    return code, streams, seconds
