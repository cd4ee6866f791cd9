"""A script that fails on a reduced model under the bad release, and passes under the good one."""

import json
import re
import shlex
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from harness import files, process
from harness.checks import signatures
from harness.checks.measured import Measured
from harness.checks.signatures import Failure
from harness.diagnosis import scripts
from harness.diagnosis.reduction import Reduced, as_npz
from harness.diagnosis.scripts import Finished
from harness.engine.engine import Engine
from harness.engine.store import MODEL
from harness.engine.trace import Trace
from harness.envs.virtual import VirtualEnvironment
from harness.errors import Unavailable
from harness.plan import needs
from harness.plan.cells import Cell
from harness.redaction import redact_command
from harness.spec.pins import ImagePin, installed_pins, pin_of
from harness.spec.releases import minor
from harness.spec.setup import StagePins
from harness.stages import registry
from harness.stages.base import Role, Snippet
from harness.stages.compare import TOLERANCES, WRONG_OUTPUTS, by_element, by_our_measure
from harness.words import headline
from harness.worker import tensors
from harness.worker.inputs.declared import NUMPY_TYPES, Graph

_SECONDS = 120
_WORKER = Path(tensors.__file__).parent
_MEASURE = (
    "__init__.py",
    "protocol.py",
    "tensors.py",
    "tasks/__init__.py",
    "tasks/compare.py",
    "outputs/*.py",
)


def write(engine: Engine, reduced: Reduced, failure: Failure, folder: Path) -> str:
    """Gives a sentence on what the script did. One that does not tell good from bad is left out."""
    cell = reduced.cell.up_to(failure.stage)
    (measured,) = engine.measure([cell])
    failure = next(filter(failure.same_as, measured.failures), failure)
    _copy_files(cell, folder)
    if cell.model.test and cell.has(Role.TEST):
        command = shlex.join(redact_command(cell.model.test.command))
        return f"Your own test is its script: `{command}` failed on it."
    if not (environment := _one_environment(engine, cell, measured)):
        return "It has no script, since one environment from the index cannot have all these stages."
    comparison = _comparison(engine, engine.trace(cell), folder)
    pins = scripts.pins(environment, cell)
    scripts.write(folder, {"requirements.txt": "\n".join(pins) + "\n"})

    def run(variant: Cell, under: VirtualEnvironment) -> Finished | None:
        scripts.write(folder, {"repro.py": _script(variant, pins, comparison)})
        return scripts.run(engine, [under.python, Path("-B"), folder / "repro.py"], _SECONDS, engine.scratch)

    control = _control(engine, reduced, cell, environment, folder, run)
    if control is None or not _repeats(run(cell, environment), measured, failure):
        (folder / "repro.py").unlink(missing_ok=True)
        files.remove_tree(folder / "measure")
        how = "fail in the same way" if control else "pass where the model is OK"
        return f"It has no script, since the one that was written did not {how}."
    message = "\n".join(f"    {line}" for line in failure.message.splitlines())
    start = "Run `uv run repro.py` in this folder. With the pins in `requirements.txt` it fails at"
    scripts.write(folder, {"README.md": f"{start} {failure.stage}:\n\n{message}\n\n{control.for_readme}\n"})
    return f"Its script was run under those pins, and repeats the failure. {control.words}"


@dataclass(frozen=True)
class _Control:
    """How the script was seen to pass."""

    words: str
    command: str = ""

    @property
    def for_readme(self) -> str:
        return self.words + f"\n\n    {self.command}" * bool(self.command)


def _control(
    engine: Engine,
    reduced: Reduced,
    cell: Cell,
    bad: VirtualEnvironment,
    folder: Path,
    run: Callable[[Cell, VirtualEnvironment], Finished | None],
) -> _Control | None:
    """None if the script fails where it should pass."""
    good = reduced.good and reduced.good.cell.up_to(cell.stages[-1].name)
    if reduced.good and good and (environment := _one_environment(engine, good, engine.measure([good])[0])):
        if not (done := run(cell, environment)) or done.returncode:
            return None
        scripts.write(folder, {"good.txt": "\n".join(scripts.pins(environment, good)) + "\n"})
        how = f"--no-project --python {minor(environment.info.python)} --with-requirements good.txt"
        return _Control(
            f"It passes under {reduced.good.name}, with the pins in `good.txt`.",
            f"uv run {how} python repro.py",
        )
    if not reduced.cure:
        return _Control(
            "No good release and no workaround is known for this model, so it was not seen to pass."
        )
    if not (done := run(cell.with_remedy(reduced.cure), bad)) or done.returncode:
        return None
    return _Control(
        f"No good release is known for this model. The script passes with a workaround: {reduced.cure.words}."
    )


def _copy_files(cell: Cell, folder: Path) -> None:
    assert cell.model.path is not None
    found = {MODEL: cell.model.path, **dict(zip(["inputs.npz"], cell.model.inputs, strict=False))}
    found |= {str(x.relative_to(stage.sources[0].parent)): x for stage in cell.stages for x in stage.sources}
    _copy(found, folder)


def _copy(sources: Mapping[str, Path], folder: Path) -> None:
    for name, source in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)


def _comparison(engine: Engine, trace: Trace, folder: Path) -> Snippet | None:
    """The lines that judge the outputs as the cell did, whose reference they find in the folder."""
    if not (step := trace.steps.get((registry.COMPARE.name, 0))):
        return None
    given = {name: engine.path(x) for name, x in step.inputs.items() if name != "outputs"}
    reference, stated = tensors.load(str(given["reference"])), {k for k, x in step.options.items() if x}
    is_plain = all(isinstance(x, np.ndarray) and "[" not in name for name, x in reference.items())
    if is_plain and len(given) == 1 and stated <= {*TOLERANCES, "partial"}:
        (folder / "expected.npz").write_bytes(as_npz(reference))
        return by_element(step.options)
    code = {f"measure/{x.relative_to(_WORKER)}": x for pattern in _MEASURE for x in _WORKER.glob(pattern)}
    _copy({**code, **{f"{name}.zip": path for name, path in given.items()}}, folder)
    return by_our_measure(list(given), step.options)


def _script(cell: Cell, requirements: list[str], comparison: Snippet | None) -> str:
    """It ends before the first stage whose tool has no lines for one."""
    blocks, outputs = {}, Graph(str(cell.model.path)).outputs
    declared = {
        "OUTPUT_NAMES": [x.name for x in outputs],
        "OUTPUT_TYPES": [(NUMPY_TYPES.get(x.element_type), x.rank) for x in outputs],
    }
    for stage in cell.stages:
        own = stage is registry.COMPARE
        if not (snippet := comparison if own else stage.script(cell.tool(stage), cell.tool_options(stage))):
            break
        blocks[stage.name] = replace(
            snippet, code=re.sub("|".join(declared), lambda x: repr(declared[x[0]]), snippet.code)
        )
    return scripts.template("repro.py.jinja").render(
        python=minor(cell.setup.python),
        pins=[json.dumps(pin) for pin in requirements],
        imports=sorted(
            {"faulthandler", "os", *(name for block in blocks.values() for name in block.imports)}
        ),
        blocks={json.dumps(f"stage: {name}"): block.code for name, block in blocks.items()},
    )


def _one_environment(engine: Engine, cell: Cell, measured: Measured) -> VirtualEnvironment | None:
    """One for all the stages, with each package at its version in the stage nearest to the failure."""
    if not (stages := needs.environment_stages(cell)):  # A good side may skip the stage that fails.
        return None
    ran = [measured.versions.stages[x.name] for x in stages if x.name in measured.versions.stages]
    merged = {name: label for stage in ran for name, label in stage.labels.items() if name != "python"}
    exact = StagePins(
        stages[-1].name,
        preferred=installed_pins(pin_of(x, label, cell.named_builds) for x, label in merged.items()),
        extras=tuple(dict.fromkeys(text for stage in ran for text in stage.extras.values())),
    )
    pins = tuple(pin for pin in cell.setup.pins if pin.package in merged or isinstance(pin, ImagePin))
    whole = replace(cell.with_setup(isolated=True, interpreter="", pins=pins, exact=(exact,)), loader=None)
    try:
        environment = engine.environment(needs.of_stage(whole, stages[-1]))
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
        return WRONG_OUTPUTS in done.stdout
    # For a missing operator the first line is ours, and the runtime's own words follow it.
    lines = failure.message.splitlines()[1:] if "Unsupported" in kinds else [headline(failure.message)]
    output = signatures.plain(done.stderr + done.stdout)
    return done.returncode != 0 and all(signatures.plain(line)[:300][-60:] in output for line in lines)
