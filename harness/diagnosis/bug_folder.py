"""A folder to attach to a bug report, whose script shows a failure or a slowdown without this tool."""

import contextlib
import json
import math
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import jinja2
import numpy as np
import onnx

from harness import files, process
from harness.checks import signatures
from harness.checks.measured import Measured
from harness.checks.signatures import Failure
from harness.diagnosis.reduction import PROTOBUF_LIMIT, Reduced, as_npz, has_own_inputs
from harness.engine.store import MODEL
from harness.engine.trace import Trace
from harness.envs import workers
from harness.envs.virtual import VirtualEnvironment
from harness.errors import Unavailable
from harness.graph import privacy
from harness.pipeline.session import Engine
from harness.plan import requests
from harness.plan.cells import Cell
from harness.redaction import redact, redact_command
from harness.report import owned
from harness.results.format import Comparison
from harness.spec.pins import pin_of
from harness.spec.releases import minor
from harness.spec.setup import StagePins
from harness.stages import registry
from harness.stages.base import Role
from harness.stages.benchmark import LATENCY, METRICS
from harness.words import headline
from harness.worker import tensors
from harness.worker.inputs.declared import Graph

NAME, PRIVATE = "bug-report", "bug-report-private"
Finished = subprocess.CompletedProcess[str]
_TIMING_README = """\
Run `python {path}`{where}. It needs uv, and installs `good.txt` and `bad.txt` in turn.
It prints what it measures under each. Two Pythons that have those packages can be given as its arguments.
"""


def name_of(reduced: Reduced) -> str:
    return PRIVATE if reduced.is_private else NAME


def clear(out: Path) -> None:
    """Remove an earlier job's folders, so that neither is taken for this job's."""
    for name in (NAME, PRIVATE):
        owned.clear(out, name)


def of_failure(engine: Engine, reduced: Reduced, failure: Failure, out: Path) -> str:
    """Gives a sentence on whether the script was seen to repeat the failure."""
    (measured,) = engine.measure([reduced.cell])
    failure = next(filter(failure.same_as, measured.failures), failure)
    clear(out)
    with owned.replacing(out, name_of(reduced), engine.scratch) as folder:
        return _write_failure(engine, measured, failure, folder)


def of_slowdown(
    engine: Engine, good: Trace, bad: Trace, found: Comparison, out: Path
) -> tuple[str | None, str]:
    """Gives the folder's name, and a sentence on it with what its script printed."""
    clear(out)
    sides, has_model = {"good": good, "bad": bad}, bool(good.model or bad.model)
    can_make_up = all(x.entry == MODEL and x.size < PROTOBUF_LIMIT for x in (good.model, bad.model) if x)
    for name in (NAME, PRIVATE) if can_make_up else (PRIVATE,):
        with tempfile.TemporaryDirectory(dir=engine.scratch) as folder:
            printed = _write_slowdown(engine, sides, Path(folder), name)
            if printed is None:
                break
            if name == NAME and has_model and not _shows(found, printed):
                continue
            owned.copy(Path(folder), out, name)
        model = (
            "your model with made-up weights and inputs" if name == NAME else "your own weights and inputs"
        )
        why = " Made-up ones did not show the difference." if name == PRIVATE and can_make_up else ""
        has = f"A reproducer was saved with both sets of pins{f' and {model}' * has_model}.{why}"
        return name, f"{has} It was run, and " + (f"printed: {'; '.join(printed)}." if printed else "failed.")
    return None, "No reproducer was written, since these environments or inputs cannot be described in one."


def _write_failure(engine: Engine, reduced: Measured, failure: Failure, folder: Path) -> str:
    cell = reduced.cell.up_to(failure.stage)
    assert cell.model.path is not None
    shutil.copyfile(cell.model.path, folder / MODEL)
    if cell.model.inputs:
        shutil.copyfile(cell.model.inputs[0], folder / "inputs.npz")
    for stage in cell.stages:
        for source in stage.sources:
            copy = folder / source.relative_to(stage.sources[0].parent)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
    if cell.model.test and cell.has(Role.TEST):
        command = shlex.join(redact_command(cell.model.test.command))
        return f"Your own test is its script: `{command}` failed on it."
    environment = _one_environment(engine, cell, reduced)
    if not environment:
        return "It has no script, since one environment from the index cannot have all these stages."
    lines = _pins(environment, cell)
    message = "\n".join(f"    {line}" for line in failure.message.splitlines())
    texts = {
        "repro.py": _script(cell, lines),
        "requirements.txt": "\n".join(lines) + "\n",
        "README.md": "Run `uv run repro.py` in this folder. With the pins in `requirements.txt` it fails at "
        f"{failure.stage}:\n\n{message}\n",
    }
    _write(folder, texts)
    if registry.role_of(failure.stage) is Role.COMPARE and _has_another_measure(cell):
        return "Its script compares element by element, which is not the measure that failed."
    done = _run(engine, [environment.python, folder / "repro.py"], 120, engine.scratch)
    if _repeats(done, reduced, failure):
        return "Its script was run under those pins, and repeats the failure."
    return "Its script was run under those pins, but did not fail in the same way."


def _write_slowdown(engine: Engine, sides: Mapping[str, Trace], folder: Path, name: str) -> list[str] | None:
    """Gives the lines that the script printed, or None if no script can be written."""
    cell = sides["bad"].cell
    found = {side: x.timed.environment for side, x in sides.items() if x.timed}
    environments = {side: x for side, x in found.items() if isinstance(x, VirtualEnvironment)}
    options = {**cell.tool(registry.BENCHMARK).defaults, **cell.tool_options(registry.BENCHMARK)}
    call = cell.runtime.timed_call(cell.tool_options(registry.LOAD), options["threads"])
    test = cell.model.test if cell.times_test else None
    if len(environments) < 2 or not (
        test or (call and _copy_inputs(engine, sides["bad"], folder, name == NAME))
    ):
        return None
    texts = {f"{side}.txt": "\n".join(_pins(x, sides[side].cell)) + "\n" for side, x in environments.items()}
    path, where = (f"PATH/TO/{name}/repro.py", " in the test's folder") if test else ("repro.py", "")
    texts["README.md"] = _TIMING_README.format(path=path, where=where)
    texts["repro.py"] = _template("timing.py.jinja").render(
        pythons=repr({side: minor(x.info.python) for side, x in environments.items()}),
        models=repr(_copy_models(engine, sides, folder, name == NAME)),
        command=test and repr(redact_command(test.command)),
        figure=repr(options.get("figure")),
        threads=options["threads"],
        call=call,
    )
    _write(folder, texts)
    for environment in environments.values():
        environment.ensure(engine.say)
    command = [Path(sys.executable), folder / "repro.py", *(x.python for x in environments.values())]
    done = _run(engine, command, 600, test.folder if test else engine.scratch)
    return done.stdout.splitlines() if done and not done.returncode else []


def _copy_models(engine: Engine, sides: Mapping[str, Trace], folder: Path, make_up: bool) -> dict[str, str]:
    """By side, the path of its final model. Where both have the same, it is copied once."""
    copies: dict[str, str] = {}
    for side, model in ((side, sides[side].model) for side in ("bad", "good")):
        if not model or model.digest in copies:
            continue
        source, place = engine.steps.path(model), folder / (f"{side}-model" if copies else "model")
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
    values = tensors.load(str(engine.steps.path(trace.cases[0].inputs)))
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


def _pins(environment: VirtualEnvironment, cell: Cell) -> list[str]:
    wheels = {pin.package: str(pin) for pin in (*cell.setup.frozen, *cell.setup.pins) if pin.wheel}
    # A script's header takes no hashes, and those of this platform would fail on another.
    return [wheels.get(line.partition(" ")[0], line.partition(" --hash")[0]) for line in environment.lines]


def _template(name: str) -> jinja2.Template:
    loader = jinja2.PackageLoader("harness.report")
    return jinja2.Environment(loader=loader, trim_blocks=True, keep_trailing_newline=True).get_template(name)


def _write(folder: Path, texts: Mapping[str, str]) -> None:
    for name, text in texts.items():
        files.write_atomically(folder / name, redact(text))


def _run(engine: Engine, command: Sequence[Path], seconds: float, where: Path) -> Finished | None:
    """None if the script does not end in time."""
    engine.say("running the bug report's script")
    with contextlib.suppress(subprocess.TimeoutExpired):
        variables = workers.variables(keep_python_path=False)
        return process.run([*map(str, command)], timeout=seconds, env=variables, cwd=where)
    return None


def _has_another_measure(cell: Cell) -> bool:
    stated = {key for key, x in cell.tool_options(registry.COMPARE).items() if x} - {"rtol", "atol"}
    return bool(stated) or any(stage.precision for stage in cell.stages)


def _script(cell: Cell, requirements: list[str]) -> str:
    """The reproducer. It ends before the first stage whose tool has no lines for one."""
    blocks = {}
    for stage in cell.stages:
        if not (snippet := stage.script(cell.tool(stage), cell.tool_options(stage))):
            break
        if "OUTPUT_NAMES" in snippet.code:
            names = [x.name for x in Graph(str(cell.model.path)).outputs]
            snippet = replace(snippet, code=snippet.code.replace("OUTPUT_NAMES", repr(names)))
        blocks[stage.name] = snippet
    return _template("repro.py.jinja").render(
        python=minor(cell.setup.python),
        pins=[json.dumps(pin) for pin in requirements],
        imports=sorted(
            {"faulthandler", "os", *(name for block in blocks.values() for name in block.imports)}
        ),
        blocks={json.dumps(f"stage: {name}"): block.code for name, block in blocks.items()},
    )


def _one_environment(engine: Engine, cell: Cell, measured: Measured) -> VirtualEnvironment | None:
    """One for all the stages, with each package at its version in the stage nearest to the failure."""
    stages = requests.environment_stages(cell)
    ran = [measured.versions.stages[x.name] for x in stages if x.name in measured.versions.stages]
    merged = {name: label for stage in ran for name, label in stage.labels.items() if name != "python"}
    # The script takes its reference from onnxruntime, whichever runtime is under test.
    reference = ("onnxruntime",) * (
        cell.has(Role.COMPARE) and not registry.is_onnxruntime(cell.loading.runtime)
    )
    exact = StagePins(
        stages[-1].name,
        preferred=tuple(filter(None, (pin_of(x, label, cell.setup.pins) for x, label in merged.items()))),
        extras=tuple(dict.fromkeys(text for stage in ran for text in stage.extras.values())) + reference,
    )
    pins = tuple(pin for pin in cell.setup.pins if pin.package in merged or pin.image)
    whole = replace(cell.with_setup(isolated=True, interpreter="", pins=pins, exact=(exact,)), loader=None)
    try:
        environment = engine.provider.provide(requests.request(whole, stages[-1])).environment
        environment.ensure(engine.say)
    except Unavailable:
        return None
    return environment if isinstance(environment, VirtualEnvironment) else None


def _repeats(done: Finished | None, reduced: Measured, failure: Failure) -> bool:
    kinds = {x.kind for x in reduced.result.stages if x.stage == failure.stage}
    if not done:
        return "Timeout" in kinds
    if not done.stdout.rpartition("stage: ")[2].startswith(failure.stage):
        return False
    if signal := process.signal_name(done.returncode):
        return signal in failure.message
    if registry.role_of(failure.stage) is Role.COMPARE:
        return "AssertionError" in done.stderr
    # For a missing operator the first line is ours, and the runtime's own words follow it.
    lines = failure.message.splitlines()[1:] if "Unsupported" in kinds else [headline(failure.message)]
    output = signatures.plain(done.stderr + done.stdout)
    return done.returncode != 0 and all(signatures.plain(line)[:300][-60:] in output for line in lines)
