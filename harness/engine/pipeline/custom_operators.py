"""A model that needs an operator from a library which is not installed cannot be tested."""

import re
from collections.abc import Callable
from dataclasses import replace

from harness.engine.store import Outcome
from harness.engine.trace import StageRun
from harness.words import headline

_UNKNOWN = re.compile(
    r"Fatal error: (?:(?P<domain>[\w.-]*):)?(?P<called>\w+)(?:\(-?\d+\))? is not a registered function/op"
    r"|No Op registered for (?P<named>\w+) with domain_version"
)


def excused(stage_runs: list[StageRun], loads_elsewhere: Callable[[], bool]) -> list[StageRun]:
    """The stage runs, with N/A in place of each failure for want of a custom operator that nothing has."""

    def judged(stage_run: StageRun) -> StageRun:
        operator = _custom_operator(stage_run.outcome.message) if stage_run.outcome.status == "NG" else None
        if not operator or loads_elsewhere():
            return stage_run
        words = (
            f"the model needs the custom operator {operator}, which no runtime here has; test a build that "
            f"has it, or leave it out with `between`. The error: {headline(stage_run.outcome.message)}"
        )
        return replace(stage_run, outcome=Outcome("N/A", words, seconds=stage_run.outcome.seconds))

    return list(map(judged, stage_runs))


def _custom_operator(message: str) -> str | None:
    if not (found := _UNKNOWN.search(message)):
        return None
    import onnx.defs

    name, domain = found["called"] or found["named"], found["domain"] or ""
    if domain.startswith("ai.onnx.") and domain != "ai.onnx.contrib":
        return None if onnx.defs.has(name, domain) else f"{domain}:{name}"
    if domain not in ("", "ai.onnx"):
        return f"{domain}:{name}"
    return None if onnx.defs.has(name) or onnx.defs.has(name, "ai.onnx.ml") else name
