"""Formats that describe a whole environment: conda's YAML, Pipfile.lock, and torch's collect_env.

Each is turned into the lines of a requirements file.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from harness.errors import InputError
from harness.spec import yaml_tree

CONDA_NAMES = {"pytorch": "torch", "msgpack-python": "msgpack"}
_CONDA_SPEC = re.compile(r"(?:\S+::)?([\w.-]+)\s*(?:([<>!~]?=*)\s*([^\s=]\S*?)(?:[=\s]+([^\s=<>]+))?)?")
_COLLECTED = re.compile(r"^[>\s]*\[(pip3?|conda)\]\s+(.*)$")


@dataclass(frozen=True)
class Converted:
    lines: list[tuple[int, str]]
    """Each requirement, with the number of the line that it came from."""
    python: str | None = None


def convert(text: str, name: str) -> Converted | None:
    """None if the text has none of these formats."""
    if re.search(r"^dependencies\s*:\s*($|\[|#)", text, re.MULTILINE):
        return _conda(text, name)
    if re.search(r"^\{", text, re.MULTILINE):
        return _pipfile_lock(text, name)
    if any(map(_COLLECTED.match, text.split("\n"))):
        return _collected(text)
    return None


def _conda(text: str, name: str) -> Converted:
    by_conda: dict[str, tuple[int, str]] = {}
    by_pip: list[tuple[int, str]] = []
    python = None
    for number, item, for_pip in _conda_items(text, name):
        if for_pip:
            by_pip.append((number, item))
        elif not (spec := _CONDA_SPEC.fullmatch(re.sub(r",\s+", ",", item.strip()))):
            hint = "write it as numpy=1.26.4, or under `pip:` as numpy==1.26.4"
            raise InputError(f"{name}:{number}: {item!r} is not a conda package", hint)
        elif spec[1].lower() == "python":
            found = re.match(r"3\.\d+", spec[3] or "") if spec[2] in ("", "=", "==", "~=") else None
            python = found[0] if found else None
        elif re.match(r"[a-zA-Z0-9]", spec[1]):  # Names such as _openmp_mutex are conda's own.
            package = CONDA_NAMES.get(spec[1].lower(), spec[1])
            by_conda[_plain(package)] = number, package + _as_specifier(spec[2] or "", spec[3] or "", spec[4])
    # pip runs after conda, and replaces what that installed.
    replaced = {_plain(re.split(r"[^\w.-]", line)[0]) for _, line in by_pip if re.search("==|@", line)}
    return Converted([*(x for package, x in by_conda.items() if package not in replaced), *by_pip], python)


def _conda_items(text: str, name: str) -> Iterator[tuple[int, str, bool]]:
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
            yield number, str(item), False


def _plain(package: str) -> str:
    return re.sub(r"[-_.]+", "-", package).lower()


def _as_specifier(operator: str, version: str, build: str | None) -> str:
    """conda's `=1.18` means 1.18.*, unless a build follows. A third number leaves only one release."""
    if not re.fullmatch(r"\d[\d.]*(\.?\*|(a|b|rc|\.post|\.dev)\d+)?(,\s*[<>!=]=?[\d.]+)*", version):
        return ""  # A C library's version, as 9e, or alternatives, which pip cannot express.
    if operator not in ("", "=", "=="):
        return operator + version
    if "*" in version or (operator == "=" and not build and re.fullmatch(r"\d+(\.\d+)?", version)):
        return f"=={version.rstrip('.*')}.*"
    return f"=={version}"


def _pipfile_lock(text: str, name: str) -> Converted:
    try:
        lock = json.loads(text)
        requires = lock["_meta"].get("requires", {})
        # Every other key is a group of packages, and the default group wins over the others.
        groups = [lock[key] for key in sorted(lock, key=lambda key: key == "default") if key != "_meta"]
        packages = {package: about for group in groups for package, about in group.items()}
        lines = [(_line_of(text, package), _pipenv_line(package, x)) for package, x in packages.items()]
        python = re.match(r"3\.\d+", str(requires.get("python_version", requires.get("python_full_version"))))
    except json.JSONDecodeError as error:
        raise InputError(f"{name}:{error.lineno}: broken JSON: {error.msg}") from None
    except (KeyError, TypeError, AttributeError):
        hint = "of JSON files, Pipfile.lock and the output of `pip list --format=json` are read"
        raise InputError(f"{name}:1: this is not a Pipfile.lock", hint) from None
    return Converted(lines, python[0] if python else None)


def _line_of(text: str, key: str) -> int:
    return text.count("\n", 0, max(text.find(f'"{key}": {{'), 0)) + 1


def _pipenv_line(package: str, about: dict[str, Any]) -> str:
    marker = f" ; {about['markers']}" if about.get("markers") else ""
    location = about.get("file") or about.get("path") or ""
    if location.partition("#")[0].endswith(".whl"):
        return f"{package} @ {location if '://' in location else 'file:' + location}{marker}"
    if location or "git" in about or "version" not in about:
        return f"-e .#egg={package}"
    return f"{package}{about['version'].strip('*')}{marker}"


def _collected(text: str) -> Converted:
    """The output of `python -m torch.utils.collect_env`. Its conda lines repeat pip's, where it has both."""
    found = list(_collected_lines(text))
    by_pip = [(number, line) for number, tool, line in found if tool != "conda"]
    python = re.search(r"Python version:\s*(3\.\d+)", text)
    return Converted(by_pip or [(number, line) for number, _, line in found], python[1] if python else None)


def _collected_lines(text: str) -> Iterator[tuple[int, str, str]]:
    for number, line in enumerate(text.split("\n"), 1):
        if (found := _COLLECTED.match(line)) and not re.match("Could not|No relevant", found[2]):
            yield number, found[1], found[2].strip()
