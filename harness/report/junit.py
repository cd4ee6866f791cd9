"""JUnit XML: a test for each cell. NG is a failure, N/A is skipped."""

import re
from xml.etree import ElementTree

from harness.report import pivot
from harness.results.format import Results
from harness.words import headline

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def as_junit(results: Results) -> str:
    statuses = [cell.status for cell in results.cells]
    counts = {
        "tests": len(statuses),
        "failures": statuses.count("NG"),
        "errors": 0,
        "skipped": statuses.count("N/A"),
    }
    totals = {name: str(number) for name, number in counts.items()}
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, name=results.name, time=str(results.seconds))
    for cell in results.cells:
        name = ", ".join(f"{axis} {label}" for axis, label in pivot.headings(cell).items())
        seconds = sum(step.seconds for x in cell.stages if (step := results.step_details.get(x.step or "")))
        case = ElementTree.SubElement(
            suite, "testcase", classname=cell.model, name=name, time=f"{seconds:.3f}"
        )
        if cell.status == "NG":
            words = ("known: " if cell.known else "") + headline(cell.message)
            ElementTree.SubElement(case, "failure", type=cell.stage or "", message=words).text = cell.message
        elif cell.status == "N/A":
            ElementTree.SubElement(case, "skipped", message=cell.message)
    text = _NOT_XML.sub("?", ElementTree.tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'
