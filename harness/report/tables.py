"""One row a cell: as CSV, and as a pandas DataFrame."""

import csv
import io
import re
from typing import TYPE_CHECKING

from harness.results.format import Results
from harness.stages.benchmark import METRICS

if TYPE_CHECKING:
    import pandas

_FIELDS = (
    "model",
    "status",
    "stage",
    "message",
    "signature",
    "known",
    "runtime",
    "environment",
    "produced_by",
    "loaded_by",
    "id",
)


def _rows(results: Results) -> tuple[list[str], list[list[object]]]:
    packages = list(dict.fromkeys(name for cell in results.cells for name in cell.versions))
    timed = [*METRICS, "ratio"] if any(cell.metrics for cell in results.cells) else []
    limited = ["only"] if any(cell.only for cell in results.cells) else []
    header = [
        *_FIELDS,
        *(f"{name} version" if name in (*_FIELDS, *timed, *limited) else name for name in packages),
        *timed,
        *limited,
    ]
    return header, [
        [
            *(getattr(cell, x) for x in _FIELDS),
            *map(cell.versions.get, packages),
            *map({**cell.metrics, "ratio": cell.ratio}.get, timed),
            *(" ".join(cell.only) for _ in limited),
        ]
        for cell in results.cells
    ]


def as_csv(results: Results) -> str:
    def text(value: object) -> str:
        """A spreadsheet would run what begins like a formula."""
        plain = "" if value is None else str(value).replace("\0", "")
        return f"'{plain}" if re.match(r"\s*[=+@-]|[\t\r]", plain) else plain

    header, rows = _rows(results)
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(map(text, header))
    writer.writerows(map(text, row) for row in rows)
    return output.getvalue()


def as_frame(results: Results) -> "pandas.DataFrame":
    import pandas

    header, rows = _rows(results)
    return pandas.DataFrame(rows, columns=header)
