"""A folder to attach to a bug report, whose script shows a failure or a slowdown without this tool."""

import math
import re
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from harness.checks.signatures import Failure
from harness.diagnosis import reproducer, scripts
from harness.diagnosis.reduction import Reduced, as_npz, has_own_inputs
from harness.engine.engine import Engine
from harness.engine.pipeline.timing import metrics
from harness.engine.trace import Trace
from harness.envs.virtual import VirtualEnvironment
from harness.graph import privacy
from harness.redaction import redact_command
from harness.report import beside, owned
from harness.results.format import Comparison
from harness.spec.releases import minor
from harness.stages import registry
from harness.stages.benchmark import LATENCY, METRICS
from harness.worker import tensors

NAME, PRIVATE = "bug-report", "bug-report-private"
_TIMING_README = """\
Run `python {path}`{where}. It needs uv, and installs `good.txt` and `bad.txt` in turn.
It prints what it measures under each. Two Pythons that have those packages can be given as its arguments.
"""


@dataclass(frozen=True)
class BugFolder:
    """Where one of a job's reproducers goes."""

    out: Path
    number: int = 1

    def name(self, is_private: bool) -> str:
        return (PRIVATE if is_private else NAME) + (f"-{self.number}" if self.number > 1 else "")


def clear(out: Path) -> None:
    """Remove an earlier job's folders, so that none is taken for this job's."""
    for path in out.glob(f"{NAME}*"):
        if re.fullmatch(beside.BUG_FOLDER, path.name):
            owned.clear(out, path.name)


def of_failure(engine: Engine, reduced: Reduced, failure: Failure, place: BugFolder) -> str:
    """Gives a sentence on whether the script was seen to repeat the failure."""
    with owned.replacing(place.out, place.name(reduced.is_private), engine.scratch) as folder:
        return reproducer.write(engine, reduced, failure, folder)


def of_slowdown(
    engine: Engine, good: Trace, bad: Trace, found: Comparison, place: BugFolder
) -> tuple[str | None, str]:
    """Gives the folder's name, and a sentence on it with what its script printed."""
    sides, has_model = {"good": good, "bad": bad}, bool(good.model or bad.model)
    can_make_up = all(x.is_small_onnx for x in (good.model, bad.model) if x)
    for name in (NAME, PRIVATE) if can_make_up else (PRIVATE,):
        with tempfile.TemporaryDirectory(dir=engine.scratch) as folder:
            printed = _write_slowdown(engine, sides, Path(folder), name)
            if printed is None:
                break
            if name == NAME and has_model and not _shows(found, printed):
                continue
            owned.copy(Path(folder), place.out, place.name(name == PRIVATE))
        model = (
            "your model with made-up weights and inputs" if name == NAME else "your own weights and inputs"
        )
        why = " Made-up ones did not show the difference." if name == PRIVATE and can_make_up else ""
        has = f"A reproducer was saved with both sets of pins{f' and {model}' * has_model}.{why}"
        return place.name(name == PRIVATE), f"{has} It was run, and " + (
            f"printed: {'; '.join(printed)}." if printed else "failed."
        )
    return None, "No reproducer was written, since these environments or inputs cannot be described in one."


def _write_slowdown(engine: Engine, sides: Mapping[str, Trace], folder: Path, name: str) -> list[str] | None:
    """Gives the lines that the script printed, or None if no script can be written."""
    cell = sides["bad"].cell
    found = {side: x.timed.environment for side, x in sides.items() if x.timed}
    environments = {side: x for side, x in found.items() if isinstance(x, VirtualEnvironment)}
    options = metrics.options_of(cell)
    call = cell.runtime.timed_call(cell.tool_options(registry.LOAD), options["threads"])
    test = cell.model.test if cell.times_test else None
    if len(environments) < 2 or not (
        test or (call and _copy_inputs(engine, sides["bad"], folder, name == NAME))
    ):
        return None
    texts = {
        f"{side}.txt": "\n".join(scripts.pins(x, sides[side].cell)) + "\n" for side, x in environments.items()
    }
    path, where = (f"PATH/TO/{name}/repro.py", " in the test's folder") if test else ("repro.py", "")
    texts["README.md"] = _TIMING_README.format(path=path, where=where)
    texts["repro.py"] = scripts.template("timing.py.jinja").render(
        pythons=repr({side: minor(x.info.python) for side, x in environments.items()}),
        models=repr(_copy_models(engine, sides, folder, name == NAME)),
        command=test and repr(redact_command(test.command)),
        figure=repr(options.get("figure")),
        threads=options["threads"],
        call=call,
    )
    scripts.write(folder, texts)
    for environment in environments.values():
        environment.ensure(engine.say)
    command = [Path(sys.executable), folder / "repro.py", *(x.python for x in environments.values())]
    if test:
        return (engine.printed_by(command, test, 600) or "").splitlines()
    done = scripts.run(engine, command, 600, engine.scratch)
    return done.stdout.splitlines() if done and not done.returncode else []


def _copy_models(engine: Engine, sides: Mapping[str, Trace], folder: Path, make_up: bool) -> dict[str, str]:
    """By side, the path of its final model. Where both have the same, it is copied once."""
    copies: dict[str, str] = {}
    for side, model in ((side, sides[side].model) for side in ("bad", "good")):
        if not model or model.digest in copies:
            continue
        source, place = engine.path(model), folder / (f"{side}-model" if copies else "model")
        copies[model.digest] = f"{place.name}/{model.entry}"
        if make_up:
            loaded = onnx.load(source)
            privacy.remove_notes(loaded)
            privacy.make_up_weights(loaded, privacy.private_names(loaded, ()))
            place.mkdir()
            onnx.save(loaded, place / model.entry)
        else:
            shutil.copytree(source.parent, place, copy_function=shutil.copyfile)
    return {side: copies[x.model.digest] for side, x in sides.items() if x.model}


def _copy_inputs(engine: Engine, trace: Trace, folder: Path, make_up: bool) -> bool:
    values = tensors.load(str(engine.path(trace.cases[0].inputs)))
    if is_plain := all(isinstance(value, np.ndarray) for value in values.values()):
        values = privacy.made_up_inputs(values, values if make_up and has_own_inputs(trace.cell) else ())
        (folder / "inputs.npz").write_bytes(as_npz(values))
    return is_plain


def _shows(found: Comparison, printed: Sequence[str]) -> bool:
    """Whether the script's two figures lie nearer to the measured ratio than to no difference."""
    metric = METRICS[found.metric]
    if not metric.sampled:  # The two files differ in that whatever their weights.
        return bool(printed)
    label = f"(?:{metric.title}|whole command|figure)" if metric is LATENCY else metric.title
    figures = [float(x[-1]) for line in printed if (x := re.findall(rf"{label}\D*(\d[\d.e+-]*)", line))]
    return len(figures) == 2 and figures[1] >= math.sqrt(found.ratio) * figures[0]
