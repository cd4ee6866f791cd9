"""onnx-matrix for notebooks and tests.

A keyword has the name of its flag, with `_` after a reserved word. `options` is a mapping, as
`{"load.optimization": "disabled"}`. Progress goes to standard error. Without `out`, no report is kept.
Bad input raises `ValueError`, and a job that could not be done raises `RuntimeError`.
"""

import contextlib
import functools
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas

    from harness.results.format import Results, StoredFinding

__all__ = ["Result", "bisect", "explain", "read_results", "run", "support", "upgrade"]


class Result:
    """What `bisect`, `upgrade`, `support` or `explain` found."""

    def __init__(self, results: "Results") -> None:
        self.results = results
        """All that results.json has, with its fields as attributes."""
        self.exit_code: int = results.exit_code or 0
        self.findings: list[StoredFinding] = results.findings

    @functools.cached_property
    def cells(self) -> "pandas.DataFrame":
        from harness.report import tables

        return tables.as_frame(self.results)

    def __repr__(self) -> str:
        from harness.report import brief

        return brief.render(self.results)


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
    """Do what `onnx-matrix run` does, and give one row a cell. An NG cell raises nothing."""
    from harness.jobs.run import job
    from harness.request import requests

    given = {"cache_dir": cache_dir, "jobs": jobs, "options": options, "rerun": rerun, "offline": offline}
    with _job({"matrix": matrix, "out": out, **given}) as values:
        results = job.run(requests.RunRequest.of(values))
        job.require_a_tested_cell(results)
    return Result(results).cells


def bisect(target: "str | os.PathLike[str] | None" = None, **flags: Any) -> Result:
    """Do what `onnx-matrix bisect` does, as in `bisect(good="a.txt", bad="b.txt", command=["pytest"])`."""
    from harness.jobs.bisect import job
    from harness.request import requests

    with _job({"target": target, **flags}) as values:
        return Result(job.bisect(requests.BisectRequest.of(values)))


def upgrade(target: "str | os.PathLike[str] | None" = None, **flags: Any) -> Result:
    """Do what `onnx-matrix upgrade` does, as in `upgrade(from_="uv.lock", command=["pytest", "tests"])`."""
    from harness.jobs.upgrade import job
    from harness.request import requests

    with _job({"target": target, **flags}) as values:
        return Result(job.upgrade(requests.UpgradeRequest.of(values)))


def support(target: "str | os.PathLike[str] | None" = None, *, of: Any = (), **flags: Any) -> Result:
    """Do what `onnx-matrix support` does. The answer is in the result's `results.support`."""
    from harness.jobs.support import job
    from harness.request import requests

    with _job({"target": target, "of_": of, **flags}) as values:
        return Result(job.support(requests.SupportRequest.of(values)))


def explain(target: "str | os.PathLike[str] | None" = None, **flags: Any) -> Result:
    """Do what `onnx-matrix explain` does, as in `explain("detector.onnx", with_="onnxsim==0.4.36")`."""
    from harness.jobs import explain as job
    from harness.request import requests

    with _job({"target": target, **flags}) as values:
        return Result(job.explain(requests.ExplainRequest.of(values)))


def read_results(path: "str | os.PathLike[str]") -> "pandas.DataFrame":
    """A `results.json`, or the one in a folder, with one row a cell and one column a package."""
    from harness.report.loading import load_results

    with _as_built_in_errors():
        return Result(load_results(Path(path))).cells


@contextlib.contextmanager
def _job(values: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    with tempfile.TemporaryDirectory() as temporary, _as_built_in_errors():
        yield {**values, "out": values.get("out") or temporary}


@contextlib.contextmanager
def _as_built_in_errors() -> Iterator[None]:
    from harness.errors import HarnessError, InputError
    from harness.redaction import redact

    try:
        yield
    except HarnessError as error:
        kind = ValueError if isinstance(error, InputError) else RuntimeError
        raise kind(redact("; ".join(filter(None, [str(error), error.hint])))) from None
