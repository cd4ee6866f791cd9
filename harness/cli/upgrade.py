"""Say whether an upgrade breaks anything, which releases do, and how far it can go."""

import argparse
from typing import TYPE_CHECKING

from harness.cli import flags

if TYPE_CHECKING:
    from harness.jobs.single import Question
    from harness.spec.matrix import Known


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "target", nargs="?", metavar="MATRIX|MODEL", help="what to test, if not only a command"
    )
    parser.add_argument(
        "--from", dest="old", required=True, metavar="STATE", help="a freeze or lock file, pins, or a date"
    )
    parser.add_argument("--to", dest="new", metavar="STATE", help="default: the newest releases that install")
    parser.epilog = "Your own test goes last, as in: --from requirements.txt -- pytest tests/"
    flags.add_one_model(parser)
    flags.add_running(parser)


def execute(arguments: argparse.Namespace) -> int:
    from dataclasses import replace

    from harness.cli import common
    from harness.jobs.upgrade.gate import upgrade
    from harness.spec import states

    common.settle_target(arguments)
    old = states.read_state(arguments.old, "--from")
    new = states.read_state(arguments.new, "--to") if arguments.new else None
    asked, known = _questions(arguments)
    # An old failure must not stop pytest before it reaches a new one.
    questions = [
        replace(x, model=replace(x.model, test=x.model.test and replace(x.model.test, to_the_end=True)))
        for x in asked
    ]
    out = common.out_folder(arguments, "upgrade")
    with (
        common.running(arguments) as (engine, progress),
        common.delivering_on_interrupt(arguments, out, engine, progress),
    ):
        verdict = upgrade(engine, questions, old, new, known)
    common.deliver(verdict.results, arguments, out, engine)
    return verdict.code


def _questions(arguments: argparse.Namespace) -> tuple[list["Question"], tuple["Known", ...]]:
    """Of a matrix, all is used but its versions, for which the two states stand."""
    from dataclasses import replace
    from pathlib import Path

    from harness.cli import common
    from harness.errors import InputError
    from harness.jobs.single import Question
    from harness.spec import models, options, reader, shipped, states

    target = arguments.target or ""
    if not target.lower().endswith((".yaml", ".yml")) and not (shipped.MATRICES / f"{target}.yaml").is_file():
        return [common.question(arguments)], ()
    if arguments.inputs or arguments.expected or arguments.stages:
        raise InputError("--inputs, --expected and --stages are for a model", f"set them in {target}")
    matrix = reader.read_matrix(target, options.from_arguments(arguments.option))
    given = states.read_pins(arguments.pins, "--with")
    shared = replace(
        given,
        constraints=(*given.constraints, *matrix.constraints),
        projects=(*given.projects, *matrix.projects),
    )
    python = arguments.python or next(iter(matrix.pythons), None)
    as_of = states.read_day(arguments.as_of, "--as-of") if arguments.as_of else None
    subjects = [
        models.with_test(x, arguments.command, Path.cwd(), "options.test.files") if arguments.command else x
        for x in matrix.models
    ]
    more = matrix.install, matrix.isolated
    runtimes = common.with_runtimes(matrix, arguments).runtimes
    return [
        Question(
            replace(x, stages=()), shared, python, x.stages or matrix.stages, as_of, *more, runtimes=chosen
        )
        for x in subjects
        for chosen in [runtimes[at : at + 1] for at in range(len(runtimes) or 1)]
    ], matrix.known
