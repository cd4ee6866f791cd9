"""Write and run the scripts of a bug report."""

import contextlib
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2

from harness import files, process
from harness.engine.engine import Engine
from harness.envs import workers
from harness.envs.virtual import VirtualEnvironment
from harness.plan.cells import Cell
from harness.redaction import redact
from harness.spec.pins import LocatedPin

Finished = subprocess.CompletedProcess[str]


def pins(environment: VirtualEnvironment, cell: Cell) -> list[str]:
    wheels = {pin.package: str(pin) for pin in cell.named_builds if isinstance(pin, LocatedPin)}
    # A script's header takes no hashes, and those of this platform would fail on another.
    return [wheels.get(line.partition(" ")[0], line.partition(" --hash")[0]) for line in environment.lines]


def template(name: str) -> jinja2.Template:
    loader = jinja2.PackageLoader("harness.report")
    return jinja2.Environment(loader=loader, trim_blocks=True, keep_trailing_newline=True).get_template(name)


def write(folder: Path, texts: Mapping[str, str]) -> None:
    for name, text in texts.items():
        files.write_atomically(folder / name, redact(text))


def run(engine: Engine, command: Sequence[Path], seconds: float, where: Path) -> Finished | None:
    """None if the script does not end in time."""
    engine.say("running the bug report's script")
    with contextlib.suppress(subprocess.TimeoutExpired):
        variables = workers.variables(keep_python_path=False)
        return process.run([*map(str, command)], timeout=seconds, env=variables, cwd=where)
    return None
