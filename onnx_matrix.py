"""onnx-matrix for notebooks and tests: run a matrix, and read its cells as a DataFrame."""

import contextlib
import io
import json
import os
import tempfile
from collections.abc import Mapping
from typing import TYPE_CHECKING

from harness import read_results

if TYPE_CHECKING:
    import pandas

__all__ = ["read_results", "run"]


def run(
    matrix: "str | os.PathLike[str]",
    *,
    out: "str | os.PathLike[str] | None" = None,
    cache_dir: "str | os.PathLike[str] | None" = None,
    jobs: int | None = None,
    options: Mapping[str, object] | None = None,
    rerun: bool = False,
    offline: bool = False,
) -> "pandas.DataFrame":
    """Do what `onnx-matrix run` does, and give one row a cell. Progress goes to standard error.

    `options` are as `{"load.optimization": "disabled"}`. Without `out`, no report is kept. An NG cell raises
    nothing. Bad input raises `ValueError`, and a job that could not be done raises `RuntimeError`.
    """
    from harness.cli.main import build_parser
    from harness.errors import HarnessError, InputError
    from harness.redaction import redact

    with tempfile.TemporaryDirectory() as temporary:
        values = {"out": out or temporary, "cache-dir": cache_dir, "jobs": jobs}
        words = ["run", *(f"--{flag}={value}" for flag, value in values.items() if value is not None)]
        words += [f"--option={key}={json.dumps(value)}" for key, value in (options or {}).items()]
        words += [*["--rerun"] * rerun, *["--offline"] * offline, "--", os.fspath(matrix)]
        try:
            arguments = build_parser().parse_args(words)
            arguments.words = words
            with contextlib.redirect_stdout(io.StringIO()):
                arguments.execute(arguments)
        except HarnessError as error:
            kind = ValueError if isinstance(error, InputError) else RuntimeError
            raise kind(redact("; ".join(filter(None, [str(error), error.hint])))) from None
        return read_results(out or temporary)
