"""Say why two states cannot be bisected, and what to try."""

import re

from harness.checks.measured import Measured
from harness.judges.printed import judge as printed
from harness.plan import needs
from harness.spec.releases import minor
from harness.words import headline

_START = "Nothing was searched, since a search needs --good to work and --bad to fail"


def refusal(good: Measured, bad: Measured) -> str:
    if good.result.status == "OK" and bad.result.status == "N/A" and not bad.result.environments:
        python = minor(bad.cell.setup.python)
        return f"The bad versions cannot be installed under Python {python}: {bad.result.message}"
    ends = (f"under --{name} it is {seen(end)}" for name, end in (("good", good), ("bad", bad)))
    return f"{_START}: {'; '.join(ends)}. {_advice(good, bad)}"


def seen(end: Measured) -> str:
    result = end.result
    return (
        "OK" if result.status == "OK" else f"{result.status} at {result.stage} ({headline(result.message)})"
    )


def about_missing_module(end: Measured) -> str:
    missing = re.search(r"No module named '([\w-]+)'", end.result.message)
    if not missing or not end.cell.model.test:
        return ""
    return f"The module {missing[1]} is not installed: {needs.how_to_add(end.cell, missing[1])}."


def _advice(good: Measured, bad: Measured) -> str:
    python = f"another --python than {minor(good.cell.setup.python)}"
    if good.result.status == "NG":
        swapped = "--good and --bad may be the wrong way round. " if bad.result.status == "OK" else ""
        older = f"Try an older date for --good, --good auto, or {python}."
        return about_missing_module(good) or swapped + older
    if "N/A" in (good.result.status, bad.result.status):
        return f"Follow that message, or try {python}."
    if bad.result.ratio:
        return (
            f"Its latency is {bad.result.ratio:.2f} times that under --good, which is within the limit or "
            "too small a difference to count. The option benchmark.slower sets the limit."
        )
    return (f"{compared} " if (compared := printed.what_was_compared(good, bad)) else "") + (
        "The failure does not show here. Give the whole `pip freeze` of where it does as --bad, "
        f"or try {python}. If it only became slower or larger, list benchmark in --stages."
    )
