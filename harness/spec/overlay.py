"""Other contents for some files of one installed package, by which a search mixes two of its builds."""

import functools
import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path

from harness import files


def run_at_start(name: str, source: str, settings: object) -> dict[str, bytes]:
    """The files by which every Python of an environment imports the module `source` as it starts."""
    return {
        f"{name}.pth": f"import {name}\n".encode(),
        f"{name}.py": Path(source).read_bytes(),
        f"{name}.json": json.dumps(settings).encode(),
    }


@dataclass(frozen=True)
class Overlay:
    package: str
    label: str
    """It applies only to an environment that has this build."""
    contents: tuple[tuple[str, bytes | None], ...] = field(repr=False)
    """By its path from site-packages, each file's content. None removes the file."""

    @functools.cached_property
    def digest(self) -> str:
        hashes = [(name, x if x is None else hashlib.sha256(x).hexdigest()) for name, x in self.contents]
        return files.digest([self.package, self.label, sorted(hashes, key=lambda item: item[0])])[:16]
