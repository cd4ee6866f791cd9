"""Read conda's YAML, and tell its Python packages from the others.

A line with a build is kept if the build is a Python package's. Any other is kept unless it names a
well-known program or C library. The index must have its version, or for a range, wheels of five releases.
"""

import re
from collections.abc import Iterator

from packaging.utils import canonicalize_name

from harness.spec import yaml_tree

SPEC = re.compile(r"(?:\S+::)?([\w.-]+)\s*(?:([<>!~]?=*)\s*([^\s=]\S*?)(?:[=\s]+([^\s=<>]+))?)?")
"""The name, the operator, the version and the build."""

_NAMES_ON_THE_INDEX = {
    "brotli-python": "brotli",
    "matplotlib-base": "matplotlib",
    "msgpack-python": "msgpack",
    "pytables": "tables",
    "python-build": "build",
    "python-flatbuffers": "flatbuffers",
    "python-graphviz": "graphviz",
    "python-tzdata": "tzdata",
    "python-xxhash": "xxhash",
    "pytorch": "torch",
}
# Programs and C libraries whose names other projects have on the index. It counts only without a build.
_NOT_PYTHON = re.compile(
    r"_.*|lib(?!rosa$|cst$).*|cuda.*|cudnn|nccl|mkl|tbb|intel-openmp|blas|brotli|bzip2|cmake|curl|ffmpeg|freetype|git"
    r"|graphviz|icu|jpeg|ncurses|nodejs|openssl|pandoc|readline|snappy|sqlite|tk|tzdata|xz|yaml|zlib|zstd"
)


def name_on_the_index(name: str, build: str) -> str | None:
    """None if it is no Python package. Those have builds such as py310h06a4308_0 and pyhd8ed1ab_1."""
    is_python = re.search(r"py(\d|h|_|pi)", build) if build else not _NOT_PYTHON.fullmatch(name.lower())
    return _NAMES_ON_THE_INDEX.get(name.lower(), canonicalize_name(name)) if is_python else None


def is_yaml(text: str) -> bool:
    return bool(re.search(r"^dependencies\s*:\s*($|\[|#)", text, re.MULTILINE))


def items(text: str, name: str) -> Iterator[tuple[int, str, bool]]:
    """Each dependency's line and text, and whether it stands under `pip:`."""
    # What a shell's prompt put before and after the output is no YAML.
    lines = [line if re.match(r"[\w-]+\s*:(\s|$)|[\s#-]", line) else "" for line in text.split("\n")]
    document = yaml_tree.parse("\n".join(lines), name)
    listed = document.data.get("dependencies") if isinstance(document.data, dict) else None
    for at, item in enumerate(listed if isinstance(listed, list) else ()):
        number = document.lines.get(("dependencies", at), 1)
        if isinstance(item, dict) and list(item) == ["pip"] and isinstance(item["pip"] or [], list):
            for inner, line in enumerate(item["pip"] or []):
                yield document.lines.get(("dependencies", at, "pip", inner), number), str(line), True
        elif item is not None:
            yield number, re.sub(r",\s+", ",", str(item).strip()), False


def as_specifier(operator: str, version: str, build: str) -> str:
    """conda's `=1.18` means 1.18.*, unless a build follows. A third number leaves only one release."""
    if not re.fullmatch(r"\d[\d.]*(\.?\*|(a|b|rc|\.post|\.dev)\d+)?(,\s*[<>!=]=?[\d.]+)*", version):
        return ""  # pip cannot express alternatives.
    if operator not in ("", "=", "=="):
        return operator + version
    if "*" in version or (operator == "=" and not build and re.fullmatch(r"\d+(\.\d+)?", version)):
        return f"=={version.rstrip('.*')}.*"
    return f"=={version}"
