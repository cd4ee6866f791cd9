"""What the commands that measure have in common: starting the engine, and handing over results."""

import argparse
import contextlib
import os
import re
import shlex
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from harness import process
from harness.cache import Cache
from harness.errors import InputError, nearest
from harness.jobs import keeping, single
from harness.jobs.interruption import Interrupted
from harness.pipeline.session import Engine, Settings, open_engine
from harness.redaction import redact, redact_command
from harness.report import folder, terminal
from harness.report.progress import Progress
from harness.results.format import Results
from harness.spec import chains, models, options, reader, recipes, shipped, states
from harness.spec.matrix import Matrix
from harness.stages import registry
from harness.stages.base import Runtime
from harness.words import counted

_OF_THIS_MACHINE = ("--out", "--cache-dir", "--jobs", "--scheduler", "--webhook")


def out_folder(arguments: argparse.Namespace, name: str) -> Path:
    out = Path(arguments.out or Path("reports", re.sub(r"[^\w.-]+", "-", name).strip(".-")[:80] or "results"))
    folder.check_writable(out)
    return out


@contextlib.contextmanager
def running(arguments: argparse.Namespace, nightly: bool = False) -> Iterator[tuple[Engine, Progress]]:
    cache = Cache.at(arguments.cache_dir)
    if cache.root.is_file():
        raise InputError(f"--cache-dir {cache.root}: this is a file, not a folder")
    settings = Settings(
        cache=cache,
        jobs=arguments.jobs or process.usable_cores(),
        offline=arguments.offline,
        refresh=nightly,
        rerun=arguments.rerun,
        scheduler=getattr(arguments, "scheduler", None),
        dry=getattr(arguments, "dry_run", False),
    )
    quiet = nightly and not sys.stderr.isatty() and not arguments.verbose
    with Progress(quiet).shown(arguments.verbose) as progress, open_engine(settings, progress.say) as engine:
        yield engine, progress


@contextlib.contextmanager
def delivering_on_interrupt(
    arguments: argparse.Namespace, out: Path, engine: Engine, progress: Progress
) -> Iterator[None]:
    try:
        yield
    except Interrupted as interruption:
        progress.end()
        deliver(interruption.results, arguments, out, engine)
        raise


def settle_target(arguments: argparse.Namespace) -> None:
    """With no MODEL before it, a single word after `--` that names a model or a matrix is that."""
    if not arguments.target and len(arguments.command) == 1 and _names_a_target(arguments.command[0]):
        arguments.target, arguments.command = arguments.command[0], []
    if not arguments.target and not arguments.command:
        hint = "name a model or a matrix, or end the command line with: -- python YOUR_SCRIPT.py"
        raise InputError("there is nothing to test: MODEL|MATRIX or a command is required", hint)


def _names_a_target(word: str) -> bool:
    is_data = os.path.isfile(word) and not word.endswith((".py", ".sh")) and not os.access(word, os.X_OK)
    if is_data or word.lower().endswith((".onnx", ".ort", ".yaml", ".yml")):
        return True
    with contextlib.suppress(InputError):
        return bool(recipes.find_recipe(word, Path.cwd(), ""))
    with contextlib.suppress(InputError):
        return not os.path.isfile(word) and bool(shipped.find_matrix(word))
    return False


def question(arguments: argparse.Namespace) -> single.Question:
    forced = options.from_arguments(arguments.option)
    if arguments.target:
        model = single.read_model(arguments.target, arguments.inputs, arguments.expected, forced)
    elif arguments.inputs or arguments.expected:
        raise InputError("--inputs and --expected are for a model, and none is named")
    else:
        model = models.test_alone(forced, "COMMAND")
    if arguments.command:
        model = models.with_test(model, arguments.command, Path.cwd(), "--option test.files")
    stages = single.read_stages(arguments.stages)
    chains.check_options(forced, stages or (), lambda *keys: f"--option {'.'.join(keys)}")
    if len(arguments.runtime) > 1:
        raise InputError("--runtime is given twice; one model is tested under one runtime")
    return single.Question(
        model,
        states.read_pins(arguments.pins, "--with"),
        arguments.python,
        stages,
        states.read_day(arguments.as_of, "--as-of") if arguments.as_of else None,
        always_simplify=registry.SIMPLIFY in (stages or ()),
        runtimes=runtimes(arguments),
    )


def matrix_in_place_of_model(arguments: argparse.Namespace, otherwise: str) -> Matrix:
    """The matrix given to `bisect` or `explain`. `otherwise` is the hint for a user who meant a model."""
    if arguments.command:
        raise InputError(
            "a command after -- does not go with a matrix", f"{otherwise}; a matrix has the key `test`"
        )
    if getattr(arguments, "cell", None) and reader.names_models(arguments.target):  # A cell of `run MODEL`.
        return reader.matrix_of_files(arguments.target, options.from_arguments(arguments.option))
    if arguments.target.lower().endswith((".onnx", ".ort", ".py")):
        raise InputError(f"{arguments.target} is not a matrix", otherwise)
    try:
        shipped.find_matrix(arguments.target)
    except InputError as error:
        raise InputError(str(error), f"{otherwise}; for a matrix, {error.hint}") from None
    for name in ("pins", "python", "inputs", "expected", "stages", "as_of"):
        if getattr(arguments, name):
            flag = "--with" if name == "pins" else "--" + name.replace("_", "-")
            raise InputError(f"{flag} is for a model; a matrix has its own", f"set it in {arguments.target}")
    return with_runtimes(
        reader.read_matrix(arguments.target, options.from_arguments(arguments.option)), arguments
    )


def runtimes(arguments: argparse.Namespace) -> tuple[Runtime, ...]:
    for name in (x for x in arguments.runtime if x.lower() not in registry.RUNTIME_NAMES):
        raise InputError(f"--runtime {name}: unknown runtime", nearest(name, registry.RUNTIME_NAMES))
    return tuple(dict.fromkeys(registry.RUNTIME_NAMES[name.lower()] for name in arguments.runtime))


def with_runtimes(matrix: Matrix, arguments: argparse.Namespace) -> Matrix:
    return replace(matrix, runtimes=runtimes(arguments) or matrix.runtimes)


def option_flags(arguments: argparse.Namespace) -> list[str]:
    given = ("--option", arguments.option), ("--runtime", arguments.runtime)
    return [word for flag, values in given for value in values for word in (flag, value)]


def command_line(arguments: argparse.Namespace) -> str:
    """The command as given, without what only concerns this machine."""
    words, given = ["onnx-matrix"], iter(arguments.words)
    for word in given:
        if word == "--":
            words += [word, *redact_command(given)]
        elif word in _OF_THIS_MACHINE:
            next(given, None)
        elif word not in ("--json", "--verbose") and word.partition("=")[0] not in _OF_THIS_MACHINE:
            words.append(redact(word))
    return shlex.join(words)


def deliver(
    results: Results, arguments: argparse.Namespace, out: Path, engine: Engine | None = None
) -> Results:
    if engine:
        results = results.model_copy(update={"command": command_line(arguments)})
    if engine and arguments.keep_models and not results.partial:
        results = keeping.keep_models(engine, results, out)
    folder.write(results, out, engine.steps.store.log if engine else None)
    if arguments.json:
        sys.stdout.write(folder.as_json(results))
        return results
    text = terminal.render(results)
    print(terminal.coloured(text) if sys.stdout.isatty() and not os.environ.get("NO_COLOR") else text)
    steps = (
        f"{counted(results.steps.executed, 'step')} executed, {results.steps.cached} cached, "
        f"{results.seconds:.1f} s. "
    )
    print(f"\n{steps if engine else ''}Report: {out / 'index.html'}")
    return results


def grid_exit_code(results: Results) -> int:
    if any(cell.status == "NG" and not cell.known for cell in results.cells):
        return 1
    return 3 if results.cells and all(cell.status == "N/A" for cell in results.cells) else 0
