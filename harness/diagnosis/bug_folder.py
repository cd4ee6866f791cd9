"""A folder to attach to a bug report, which repeats the failure without this tool."""

import json
import shlex
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import jinja2

from harness import files, process
from harness.checks import signatures
from harness.checks.measured import Measured
from harness.checks.signatures import Failure
from harness.envs import workers
from harness.envs.virtual import VirtualEnvironment
from harness.errors import Unavailable
from harness.pipeline.session import Engine
from harness.plan import requests
from harness.plan.cells import Cell
from harness.redaction import redact, redact_command
from harness.report import owned
from harness.spec.pins import pin_of
from harness.spec.releases import minor
from harness.spec.setup import StagePins
from harness.stages import registry
from harness.stages.base import Role
from harness.words import headline
from harness.worker.inputs.declared import Graph

NAME = "bug-report"


def write_bug_folder(engine: Engine, reduced: Measured, failure: Failure, out: Path) -> str:
    """Gives a sentence on whether the script was seen to repeat the failure."""
    with owned.replacing(out, NAME, engine.scratch) as folder:
        return _fill(engine, reduced, failure, folder)


def _fill(engine: Engine, reduced: Measured, failure: Failure, folder: Path) -> str:
    cell = reduced.cell.up_to(failure.stage)
    assert cell.model.path is not None
    shutil.copyfile(cell.model.path, folder / "model.onnx")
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
    lines = pins(environment, cell)
    message = "\n".join(f"    {line}" for line in failure.message.splitlines())
    texts = {
        "repro.py": script(cell, lines),
        "requirements.txt": "\n".join(lines) + "\n",
        "README.md": "Run `uv run repro.py` in this folder. With the pins in `requirements.txt` it fails at "
        f"{failure.stage}:\n\n{message}\n",
    }
    for name, text in texts.items():
        files.write_atomically(folder / name, redact(text))
    if registry.role_of(failure.stage) is Role.COMPARE and _has_another_measure(cell):
        return "Its script compares element by element, which is not the measure that failed."
    if _repeats(engine, environment, folder, reduced, failure):
        return "Its script was run under those pins, and repeats the failure."
    return "Its script was run under those pins, but did not fail in the same way."


def pins(environment: VirtualEnvironment, cell: Cell) -> list[str]:
    wheels = {pin.package: str(pin) for pin in (*cell.setup.frozen, *cell.setup.pins) if pin.wheel}
    # A script's header takes no hashes, and those of this platform would fail on another.
    return [wheels.get(line.partition(" ")[0], line.partition(" --hash")[0]) for line in environment.lines]


def template(name: str) -> jinja2.Template:
    loader = jinja2.PackageLoader("harness.report")
    return jinja2.Environment(loader=loader, trim_blocks=True, keep_trailing_newline=True).get_template(name)


def _has_another_measure(cell: Cell) -> bool:
    stated = cell.tool_options(registry.COMPARE).keys() - {"rtol", "atol"}
    return bool(stated) or any(stage.precision for stage in cell.stages)


def script(cell: Cell, requirements: list[str]) -> str:
    """The reproducer. It ends before the first stage whose tool has no lines for one."""
    blocks = {}
    for stage in cell.stages:
        if not (snippet := stage.script(cell.tool(stage), cell.tool_options(stage))):
            break
        if "OUTPUT_NAMES" in snippet.code:
            names = [x.name for x in Graph(str(cell.model.path)).outputs]
            snippet = replace(snippet, code=snippet.code.replace("OUTPUT_NAMES", repr(names)))
        blocks[stage.name] = snippet
    return template("repro.py.jinja").render(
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


def _repeats(
    engine: Engine, environment: VirtualEnvironment, folder: Path, reduced: Measured, failure: Failure
) -> bool:
    engine.say("running the bug report's script")
    command = [str(environment.python), str(folder.absolute() / "repro.py")]
    kinds = {x.kind for x in reduced.result.stages if x.stage == failure.stage}
    try:
        done = process.run(
            command, timeout=120, env=workers.variables(keep_python_path=False), cwd=engine.scratch
        )
    except subprocess.TimeoutExpired:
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
