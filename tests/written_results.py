"""Results that are written down by hand, for what a planted world cannot give: logs, graphs, pytest."""

from harness.results.format import Results

BUG_FILES = {"model.onnx": "a graph", "repro.py": "print()"}


def key(number):
    return f"{number:032x}"


def cell(name, error="", stage="load", model="m", chain=("simplify", "load"), **fields):
    """A cell that fails with `error` at `stage`, or else is OK."""
    failure = {"status": "NG", "stage": stage, "message": error, "signature": error} if error else {}
    reached = chain[: chain.index(stage) + 1] if error else chain
    stages = [{"stage": x, "status": "OK"} | (failure if x == stage else {}) for x in reached]
    return {"id": name, "model": model, "status": "OK", "stages": stages} | failure | fields


def finding(package, good, bad, error, stage="load", **fields):
    about = {"kind": "introduced", "package": package, "last_good": good, "first_bad": bad, "models": ["m"]}
    summary = f"{package} {bad} broke it."
    return about | {"stage": stage, "message": error, "signature": error, "summary": summary} | fields


def results(cells, **fields):
    return Results.model_validate({"cells": cells} | fields)


def explained(failing, option, **fields):
    """What `explain` stores for a failing cell that setting `option` cures."""
    cured = cell(f"with-{option}", model=failing["model"], versions=failing.get("versions", {}))
    explanation = {"model": failing["model"], "cell": failing["id"], "summary": f"It needs {option}."}
    workaround = {
        "stage": "simplify",
        "options": {option: True},
        "words": f"set {option}",
        "cell": cured["id"],
    }
    return results(
        [failing, cured],
        job="explain",
        verdict=explanation["summary"],
        explanations=[explanation | fields],
        workarounds=[workaround | {"for_cell": failing["id"], "python": f"simplify({option}=True)"}],
    )


def stored(folder, found):
    """Store results as a job does, with their logs and an explanation's files."""
    (folder / "logs").mkdir(parents=True)
    (folder / "results.json").write_text(found.model_dump_json())
    for name, step in found.step_details.items():
        (folder / "logs" / f"{name}.log").write_text(f"the start of the log\n{step.log}")
    for explanation in (x for x in found.explanations if x.bug_folder):
        (folder / explanation.bug_folder).mkdir()
        for name, content in BUG_FILES.items():
            (folder / explanation.bug_folder / name).write_text(f"{content} of {explanation.cell}")
    return folder


def two_failures():
    """A run with two findings, and an `explain` of each one's cell."""
    cells = [cell("fine"), cell("first", "Error: red"), cell("second", "Error: blue")]
    for number, x in enumerate(cells[1:], 1):
        x["stages"][-1]["step"] = key(number)
    findings = [
        finding("a", "1.0", "1.1", "Error: red", cells=["first"]),
        finding("b", "2.0", "2.1", "Error: blue", cells=["second"]),
    ]
    logs = {key(1): {"log": "\x1b[31mred\x1b[m"}, key(2): {"log": "blue"}}
    saved = {"bug_folder": "bug-report", "reduced_nodes": 2}
    return (
        results(cells, name="two", findings=findings, step_details=logs),
        explained(cells[1], "crimson", **saved),
        explained(cells[2], "navy", **saved),
    )
