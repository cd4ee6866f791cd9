"""Other contents for some files of one installed package, by which a search mixes two of its builds."""

import functools
import hashlib
from dataclasses import dataclass, field

from harness import files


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
