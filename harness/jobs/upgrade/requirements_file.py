"""Move a requirements file to other versions. Its comments, its order and its encoding stay."""

import codecs
import re
from collections.abc import Callable, Mapping

from packaging.utils import canonicalize_name

from harness.errors import Unavailable
from harness.spec.freeze import holds
from harness.words import listed

_PIN = re.compile(
    r"(?m)^(?P<start>(?:\xef\xbb\xbf)?[ \t]*(?P<name>[A-Za-z0-9][\w.-]*)"
    r"[ \t]*(?:\[[^]\n]*\])?[ \t]*===?[ \t]*)"
    r"(?P<version>[\w.!+-]+)(?P<marker>[ \t]*;[^#\\\r\n]*?(?=[ \t]*(?:[#\\\r\n]|--hash|\Z)))?"
    r"(?P<hashes>(?:(?:[ \t]*\\\r?\n)?[ \t]*--hash[= ]\S+)*)(?P<rest>[^\n]*(?:\n[ \t]+#[^\n]*)*\n?)"
)
Hashes = Callable[[Mapping[str, str]], Mapping[str, list[str]]]


def moved(
    content: bytes,
    versions: Mapping[str, str | None],
    appended: Mapping[str, str],
    python: str,
    hashes_of: Hashes,
) -> bytes:
    """`versions` has the pins that change, with None for those to drop. Raises `Unavailable` with the
    reason.
    """
    # Latin-1 hands on any other encoding's bytes as they are.
    encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "latin-1"
    text, waiting = content.decode(encoding), set(versions)
    newline, has_hashes = "\r\n" if "\r\n" in text else "\n", "--hash" in text
    wanted = {name: version for name, version in {**versions, **appended}.items() if version}
    hashes = hashes_of(wanted) if has_hashes and wanted else {}
    if has_hashes and (lacking := [name for name in wanted if not hashes.get(name)]):
        raise Unavailable(f"the index gives no hashes for {listed(lacking)}")

    def hash_lines(name: str) -> str:
        return "".join(f" \\{newline}    --hash={checksum}" for checksum in hashes.get(name, ()))

    def changed(line: re.Match[str]) -> str:
        name, marker = canonicalize_name(line["name"]), line["marker"] or ""
        if name not in versions or not holds(marker.strip(" \t;"), python):
            return line[0]
        waiting.discard(name)
        return (
            f"{line['start']}{versions[name]}{marker}{hash_lines(name)}{line['rest']}"
            if versions[name]
            else ""
        )

    text = _PIN.sub(changed, text)
    if waiting:
        raise Unavailable(f"it has no line NAME==VERSION of its own for {listed(sorted(waiting))}")
    if appended and not text.endswith("\n"):
        text += newline
    lines = (f"{name}=={version}{hash_lines(name)}{newline}" for name, version in sorted(appended.items()))
    return (text + "".join(lines)).encode(encoding)
