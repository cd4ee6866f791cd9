"""Refuse states that name npm's packages, and say how the model can be tested all the same."""

import contextlib
import json
import re
from collections.abc import Mapping
from pathlib import Path

from harness.errors import InputError
from harness.plan import commands

_FILES = ("package.json", "package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml")
_PACKAGE = r"onnxruntime-(?:node|web|react-native|common)"


def refuse(job: str, model: str | None, states: Mapping[str, str | None]) -> None:
    """`states` has each state's text by its flag."""
    versions = {flag: version for flag, text in states.items() if (version := _version_in(text or ""))}
    if versions:
        flag = next(iter(versions))
        pins = (word for name in versions for word in (name, f"onnxruntime=={versions[name]}"))
        command = commands.line(job, model or "model.onnx", *pins)
        raise InputError(
            f"{flag} {states[flag]}: npm's packages are not supported",
            f"PyPI's onnxruntime is built from the same source, so test your model under that: {command}",
        )


def _version_in(text: str) -> str:
    """That of onnxruntime, or a placeholder. Empty if the state has nothing to do with npm."""
    if Path(text).name not in _FILES:
        return found[1] if (found := re.search(_PACKAGE + r"(?:@|=+)[~^v]?([\w.-]+)", text)) else ""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        packages = json.loads(Path(text).read_bytes())["packages"]
        for name in (x for x in packages if re.search(f"(?:^|/){_PACKAGE}$", x)):
            return str(packages[name]["version"])
    return "VERSION"
