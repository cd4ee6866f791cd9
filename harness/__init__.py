"""onnx-matrix: find the release that broke an ONNX pipeline.

The command is the product. Of the Python names, only those in `__all__` are public.
"""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas

__all__ = ["read_results"]


def read_results(path: "str | os.PathLike[str]") -> "pandas.DataFrame":
    """A `results.json`, or the one in a folder, with one row a cell and one column a package.

    Raises `ValueError` if it is not a results file.
    """
    from harness.report import tables

    return tables.read_frame(os.fspath(path))
