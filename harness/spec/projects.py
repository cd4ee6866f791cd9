"""The user's own source tree, as `-e .` or `--with .` names it."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from harness.errors import InputError
from harness.spec import pins
from harness.spec.text import locate


@dataclass(frozen=True)
class Project:
    location: str
    extras: str = ""
    """As in `[test]`."""
    named_in: Path | None = None
    """The folder of the freeze file that names it."""
    where: str = field(default="", compare=False)
    marker: str = ""

    def folder(self, base: Path) -> Path:
        """As for pip, a relative path begins where the command runs. Beside its freeze file will also do."""
        places = [locate(self.location, x) for x in (base, self.named_in) if x]
        for place in places:
            if is_project(place):
                return place
        hint = "name the folder that has its pyproject.toml or setup.py"
        raise InputError(f"{self.where}: there is no Python project in {places[0]}", hint)


def is_project(folder: Path) -> bool:
    return any(os.path.isfile(folder / name) for name in ("pyproject.toml", "setup.py"))


def project_in(text: str, where: str, named_in: Path | None = None) -> Project | None:
    """The project that a requirement names by its path, if it does."""
    found = re.fullmatch(
        r"(?:(?:-e|--editable)[\s=]*|[\w.-]+\s*@\s*)?((?:[./~]|file:|[A-Za-z]:\\).*?)(\[[\w\s,.-]*\])?(?:#.*)?",
        text.strip(),
    )
    if not found or found[1].endswith((".whl", ".tar.gz", ".zip")):
        return None
    return Project(pins.local_path(found[1]), found[2] or "", named_in, where)
