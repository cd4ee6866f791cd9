"""A folder to attach to a report of a slowdown, whose script times both sides without this tool."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from harness import files, process
from harness.diagnosis import bug_folder
from harness.diagnosis.bug_folder import NAME as NAME
from harness.diagnosis.reduction import as_npz
from harness.engine.trace import Trace
from harness.envs import workers
from harness.envs.virtual import VirtualEnvironment
from harness.pipeline.session import Engine
from harness.redaction import redact, redact_command
from harness.report import owned
from harness.spec.releases import minor
from harness.stages import registry
from harness.worker import tensors

_SECONDS = 600
_README = """\
Run `python {path}`{where}. It needs uv, and installs `good.txt` and `bad.txt` in turn.
It prints what it measures under each. Two Pythons that have those packages can be given as its arguments.
"""


def write(engine: Engine, good: Trace, bad: Trace, out: Path) -> str:
    """Gives a sentence on the folder, with what its script printed."""
    with owned.replacing(out, NAME, engine.scratch) as folder:
        return _fill(engine, good, bad, folder)


def _fill(engine: Engine, good: Trace, bad: Trace, folder: Path) -> str:
    cell, sides = bad.cell, {"good": good, "bad": bad}
    found = {name: x.timed.environment for name, x in sides.items() if x.timed}
    environments = {name: x for name, x in found.items() if isinstance(x, VirtualEnvironment)}
    options = {**cell.tool(registry.BENCHMARK).defaults, **cell.tool_options(registry.BENCHMARK)}
    call = cell.runtime.timed_call(cell.tool_options(registry.LOAD), options["threads"])
    test = cell.model.test if cell.times_test else None
    models = _copy_models(engine, sides, folder)
    if len(environments) < 2 or not (test or (call and _copy_inputs(engine, bad, folder))):
        return "No reproducer was written, since these environments or inputs cannot be described in one."
    texts = {
        f"{name}.txt": "\n".join(bug_folder.pins(x, sides[name].cell)) + "\n"
        for name, x in environments.items()
    }
    where = {"path": f"PATH/TO/{NAME}/repro.py", "where": " in the test's folder"}
    texts["README.md"] = _README.format(**(where if test else {"path": "repro.py", "where": ""}))
    texts["repro.py"] = bug_folder.template("timing.py.jinja").render(
        pythons=repr({name: minor(x.info.python) for name, x in environments.items()}),
        models=repr(models),
        command=test and repr(redact_command(test.command)),
        figure=repr(options.get("figure")),
        threads=options["threads"],
        call=call,
    )
    for name, text in texts.items():
        files.write_atomically(folder / name, redact(text))
    printed = _printed(engine, folder, list(environments.values()), test.folder if test else engine.scratch)
    has = f"A reproducer was saved with both sets of pins{' and your whole model' * bool(models)}."
    return f"{has} It was run, and " + (f"printed: {printed}" if printed else "failed.")


def _copy_models(engine: Engine, sides: dict[str, Trace], folder: Path) -> dict[str, str]:
    """By side, the path of its final model. Where both have the same, it is copied once."""
    copies: dict[str, str] = {}
    for name, model in ((name, x.model) for name, x in reversed(sides.items()) if x.model):
        if model.digest not in copies:
            place = f"{name}-model" if copies else "model"
            shutil.copytree(engine.steps.path(model).parent, folder / place, copy_function=shutil.copyfile)
            copies[model.digest] = f"{place}/{model.entry}"
    return {name: copies[x.model.digest] for name, x in sides.items() if x.model}


def _copy_inputs(engine: Engine, trace: Trace, folder: Path) -> bool:
    values = tensors.load(str(engine.steps.path(trace.cases[0].inputs)))
    if is_plain := all(isinstance(value, np.ndarray) for value in values.values()):
        (folder / "inputs.npz").write_bytes(as_npz(values))
    return is_plain


def _printed(engine: Engine, folder: Path, environments: list[VirtualEnvironment], where: Path) -> str:
    for environment in environments:
        environment.ensure(engine.say)
    engine.say("running the bug report's script")
    command = [sys.executable, str(folder.absolute() / "repro.py"), *(str(x.python) for x in environments)]
    try:
        done = process.run(
            command, timeout=_SECONDS, env=workers.variables(keep_python_path=False), cwd=where
        )
    except subprocess.TimeoutExpired:
        return ""
    return "" if done.returncode else "; ".join(done.stdout.splitlines()) + "."
