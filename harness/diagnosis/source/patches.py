"""Write changes to a package's files as a unified diff, which `patch -p1` and `git apply` read."""

import difflib
import json
import re
from collections.abc import Iterator

from harness.parts.files import Contents


def unified(before: Contents, after: Contents) -> bytes | None:
    """None if a diff cannot say it, as for a binary file."""
    if any(b"\0" in (content or b"") for side in (before, after) for content in side.values()):
        return None
    return b"".join(line for name in before for line in _of_file(name, before[name], after[name]))


def _quoted(path: str) -> bytes:
    """Without quotes, `patch` ends a name at its first space."""
    return (json.dumps(path, ensure_ascii=False) if re.search(r'[\s"\\]', path) else path).encode()


def _of_file(name: str, before: bytes | None, after: bytes | None) -> Iterator[bytes]:
    yield b"diff --git %s %s\n" % (_quoted(f"a/{name}"), _quoted(f"b/{name}"))
    if before is None or after is None:  # Only git's header can make or remove an empty file.
        yield b"new file mode 100644\n" if before is None else b"deleted file mode 100644\n"
    titles = (
        b"/dev/null" if content is None else _quoted(f"{side}/{name}")
        for side, content in (("a", before), ("b", after))
    )
    old, new = (re.findall(rb"[^\n]*\n|[^\n]+", content or b"") for content in (before, after))
    for line in difflib.diff_bytes(difflib.unified_diff, old, new, next(titles), next(titles)):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
