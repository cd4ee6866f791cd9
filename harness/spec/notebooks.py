"""Read a notebook's code cells."""

import json
from pathlib import Path

from harness.errors import InputError
from harness.spec.text import read_text, shown

Cells = tuple[tuple[int, str], ...]
"""Each code cell's number, from 1, and its source."""

_LIMIT = 256 << 20


def read_cells(path: Path) -> Cells:
    try:
        notebook = json.loads(read_text(path, _LIMIT))
        sources = [(x["cell_type"], "".join(x["source"])) for x in notebook["cells"]]
    except json.JSONDecodeError as error:
        raise InputError(f"{shown(path)}:{error.lineno}: not a notebook: {error.msg}") from None
    except (KeyError, TypeError):
        raise InputError(
            f"{shown(path)}:1: not a notebook of format 4", "save it again with Jupyter"
        ) from None
    return tuple((number, source) for number, (kind, source) in enumerate(sources, 1) if kind == "code")
