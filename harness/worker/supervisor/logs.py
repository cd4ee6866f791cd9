"""A log file that a flood of output cannot turn into a full disk."""

LIMIT = 8 << 20
_TAIL = 64 << 10


class CappedLog:
    """Keeps everything up to `LIMIT` bytes; past that, the start and the end."""

    def __init__(self, path: str) -> None:
        self._file = open(path, "wb")  # noqa: SIM115
        self.seen = 0
        self._tail = b""

    def write(self, chunk: bytes) -> int:
        room = max(LIMIT - self.seen, 0)
        self._file.write(chunk[:room])
        self._tail = (self._tail + chunk[room:])[-_TAIL:]
        self.seen += len(chunk)
        return len(chunk)

    def close(self) -> None:
        left_out = self.seen - LIMIT - len(self._tail)
        if left_out > 0:
            self._file.write(f"\n[{left_out} bytes of output left out]\n".encode())
        self._file.write(self._tail)
        self._file.close()
