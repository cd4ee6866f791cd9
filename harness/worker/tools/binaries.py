"""Look for names in a package's compiled code, where it has no function that lists them.

What is found are candidates only: a name counts once an experiment shows its effect.
"""

import glob
import mmap
import os
import re
from typing import List


def find(folder: str, pattern: bytes) -> List[str]:
    """Group 1 of each match in the extension modules of `folder`, without repeats."""
    found = set()
    for path in glob.glob(os.path.join(glob.escape(folder), "*")):
        if path.endswith((".so", ".pyd")):
            with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                found.update(re.findall(pattern, data))
    return sorted(name.decode() for name in found)
