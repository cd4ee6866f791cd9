"""JUnit XML. A matrix has a test for each cell, and an upgrade one for each check that did not pass."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from harness.report import pivot
from harness.results.format import Gate, Results
from harness.words import counted, headline, listed

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_OF_STATE = {"lost": "failure", "not measured": "error"}


class _Case(NamedTuple):
    classname: str
    name: str
    element: str = ""
    """failure, error or skipped; empty for a test that passed."""
    kind: str = ""
    message: str = ""
    text: str = ""
    seconds: float = 0


def as_junit(results: Results) -> str:
    cases = list(_of_gate(results.gate) if results.gate else _of_cells(results))
    elements = [case.element for case in cases]
    counts = {"failures": "failure", "errors": "error", "skipped": "skipped"}
    totals = {"tests": str(len(cases))} | {name: str(elements.count(x)) for name, x in counts.items()}
    root = ElementTree.Element("testsuites", {name: totals[name] for name in ("tests", "failures", "errors")})
    suite = ElementTree.SubElement(root, "testsuite", totals, name=results.name, time=str(results.seconds))
    for case in cases:
        test = ElementTree.SubElement(
            suite, "testcase", classname=case.classname, name=case.name, time=f"{case.seconds:.3f}"
        )
        if case.element == "skipped":
            ElementTree.SubElement(test, "skipped", message=case.message)
        elif case.element:
            ElementTree.SubElement(test, case.element, type=case.kind, message=case.message).text = case.text
    text = _NOT_XML.sub("?", ElementTree.tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'


def _of_cells(results: Results) -> Iterator[_Case]:
    for cell in results.cells:
        name = ", ".join(f"{axis} {label}" for axis, label in pivot.headings(cell).items())
        name += f" (only {listed(cell.only)})" if cell.only else ""
        steps = {x.step or "" for x in cell.stages}
        seconds = sum(step.seconds for key in steps if (step := results.step_details.get(key)))
        words = "known: " * cell.known + headline(cell.message) if cell.status == "NG" else cell.message
        element = {"OK": "", "NG": "failure", "N/A": "skipped"}[cell.status]
        yield _Case(cell.model, name, element, cell.stage or "", words, cell.message, seconds)


def _of_gate(gate: Gate) -> Iterator[_Case]:
    """It has a failure only if the gate exits 1, and otherwise an error only if it exits 3."""
    if gate.passed:
        yield _Case("upgrade", f"{counted(gate.passed, 'check')} passed before and after")
    for x in gate.checks:
        words = f"{x.state}: {headline(x.message)}"
        yield _Case(x.model, x.name, _OF_STATE.get(x.state, "skipped"), x.state, words, x.message)
