"""A folder to attach to a bug report, which repeats the failure without this tool."""

import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import jinja2

from harness import files, process
from harness.analysis import signatures
from harness.engine.session import Engine
from harness.envs import workers
from harness.envs.virtual import VirtualEnvironment
from harness.errors import Unavailable
from harness.jobs import holds
from harness.jobs.snippets import python_line
from harness.plan import requests
from harness.plan.cells import Cell
from harness.redaction import redact
from harness.results.format import CellResult
from harness.spec.matrix import STAGES
from harness.spec.options import tolerances
from harness.spec.releases import minor

NAME = "bug-report"
_FILES = ("model.onnx", "inputs.npz", "requirements.txt", "repro.py", "README.md")


def write_bug_folder(engine: Engine, cell: Cell, failure: CellResult, out: Path) -> str:
    """`cell` has the reduced model. Says whether the script was seen to repeat the failure."""
    assert cell.model.path is not None
    folder = out / NAME
    folder.mkdir(parents=True, exist_ok=True)
    clear(out)
    shutil.copyfile(cell.model.path, folder / "model.onnx")
    if cell.model.inputs:
        shutil.copyfile(cell.model.inputs, folder / "inputs.npz")

    stages = [stage for stage in cell.stages if STAGES.index(stage) <= STAGES.index(failure.stage or "")]
    environment = _one_environment(engine, replace(cell, asked=tuple(stages)), failure)
    if not environment:
        return "It has no script, since one environment from the index cannot hold these stages."
    wheels = {pin.package: str(pin) for pin in (*cell.setup.frozen, *cell.setup.pins) if pin.wheel}
    pins = [wheels.get(name, line) for line in environment.lines for name in [line.partition(" ")[0]]]
    runtime = cell.tool("load").name if "load" in stages else None
    lines = {
        stage: python_line(cell, stage)
        for stage in ("simplify", "load")
        if stage in stages and (stage, runtime) != ("load", "tensorrt")
    }
    simplifier = cell.tool("simplify").name if "simplify" in stages else None
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("harness.report"), trim_blocks=True, keep_trailing_newline=True
    )
    script = templates.get_template("repro.py.jinja").render(
        python=minor(cell.setup.python),
        pins=[json.dumps(pin) for pin in pins],
        stages=stages,
        lines=lines,
        runtime=runtime,
        simplifier={"polygraphy": "polygraphy.backend.onnx"}.get(simplifier or "", simplifier),
        tolerances=tolerances(cell.model.options),
    )
    message = "\n".join(f"    {line}" for line in failure.message.splitlines())
    readme = (
        "Run `uv run repro.py` in this folder. With the pins in `requirements.txt` it fails at "
        f"{failure.stage}:\n\n{message}\n"
    )
    for name, text in (
        ("repro.py", script),
        ("requirements.txt", "\n".join(pins) + "\n"),
        ("README.md", readme),
    ):
        files.write_atomically(folder / name, redact(text))
    if _repeats(engine, environment, folder, failure):
        return "Its script was run under those pins, and repeats the failure."
    return "Its script was run under those pins, but did not fail in the same way."


def clear(out: Path) -> None:
    """So that an earlier run's files are not taken for this one's."""
    for name in _FILES:
        (out / NAME / name).unlink(missing_ok=True)


def _one_environment(engine: Engine, cell: Cell, failure: CellResult) -> VirtualEnvironment | None:
    """With every package at the version that it had in the stage nearest to the failure."""
    versions = holds.resolved(failure, engine.environments)
    merged = {
        name: label
        for stage in STAGES
        if stage in cell.stages
        for name, label in versions.get(stage, {}).items()
    }
    stage = requests.environment_stages(cell)[-1]
    setup = replace(
        cell.setup, isolated=True, interpreter="", holds=holds.holds_of({stage: merged}, cell.setup.pins)
    )
    setup = replace(setup, pins=tuple(pin for pin in setup.pins if pin.package in merged or pin.image))
    try:
        environment = engine.provider.provide(
            requests.request(replace(cell, setup=setup, loader=None), stage)
        ).environment
        environment.ensure(engine.say)
    except Unavailable:
        return None
    return environment if isinstance(environment, VirtualEnvironment) else None


def _repeats(engine: Engine, environment: VirtualEnvironment, folder: Path, failure: CellResult) -> bool:
    engine.say("running the bug report's script")
    command = [str(environment.python), str(folder.absolute() / "repro.py")]
    try:
        done = process.run(
            command, timeout=120, env=workers.variables(keep_python_path=False), cwd=engine.scratch
        )
    except subprocess.TimeoutExpired:
        return "timed out" in failure.message
    if not done.stdout.rpartition("stage: ")[2].startswith(failure.stage or ""):
        return False
    if signal := process.signal_name(done.returncode):
        return signal in failure.message
    words = (failure.signature or "").split(" | ", 3)[-1]
    seen = signatures.plain(done.stderr + done.stdout)
    return done.returncode != 0 and (
        "AssertionError" in done.stderr if failure.stage == "compare" else words[-60:] in seen
    )
