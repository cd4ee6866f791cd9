"""Find the package and the release between a good state and a bad one."""

import argparse
import os
from typing import TYPE_CHECKING

from harness.cli import flags

if TYPE_CHECKING:
    from pathlib import Path

    from harness.pipeline.session import Engine
    from harness.results.format import Results


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "target",
        nargs="?",
        metavar="MODEL|MATRIX",
        help="a recipe's name or an .onnx file; or a matrix, to narrow its findings",
    )
    parser.add_argument("--good", metavar="STATE", help="pins (a==1,b==2), a freeze file, a date, or auto")
    parser.add_argument("--bad", metavar="STATE", help="the same, for where it fails")
    parser.add_argument(
        "--all", action="store_true", help="test every release, and report every run of failing ones"
    )
    parser.add_argument(
        "--between",
        action="append",
        default=[],
        metavar="IMAGE",
        help="if --good and --bad are images: those between them, from good to bad",
    )
    parser.add_argument(
        "--explain", action="store_true", help="go on to the cause, a workaround and a reproducer"
    )
    flags.add_budget(parser)
    parser.epilog = "Your own test goes last, as in: --good a.txt --bad b.txt -- python repro.py"
    flags.add_one_model(parser)
    flags.add_running(parser)


def execute(arguments: argparse.Namespace) -> int:
    from harness.cli import common
    from harness.errors import InputError
    from harness.report import markdown

    common.settle_target(arguments)
    if bool(arguments.good) != bool(arguments.bad):
        raise InputError("--good and --bad go together", "as in --good onnxsim==0.4.33 --bad onnxsim==0.4.36")
    results = _between_states(arguments) if arguments.good else _of_matrix(arguments)
    answered = bool(results.findings) and not any(x.kind in ("flaky", "ambiguous") for x in results.findings)
    if answered and not arguments.json:
        print(f"\nFor an upstream issue:\n\n{markdown.upstream_block(results)}")
    if all(cell.status == "N/A" for cell in results.cells):
        return 3
    return 0 if answered else 1


def _between_states(arguments: argparse.Namespace) -> "Results":
    from harness.cli import common
    from harness.errors import InputError
    from harness.jobs import single
    from harness.jobs.bisect.states import bisect_states
    from harness.jobs.bisect.stepping_back import earlier_cells
    from harness.search.bisection import Scope
    from harness.spec import pins, states

    question = common.question(arguments)
    auto = arguments.good == "auto" and not os.path.isfile("auto")
    first = states.State() if auto else states.read_state(arguments.good, "--good")
    ends = [first, states.read_state(arguments.bad, "--bad")]
    if ends[0] == ends[1]:
        raise InputError("--good and --bad are the same")
    model = question.model
    shared = question.common.for_test(not model.is_only_a_test) if model.test else question.common
    for name in shared.values.keys() & (ends[0].values.keys() | ends[1].values.keys()):
        raise InputError(
            f"--with pins {name}, which --good or --bad is to vary", "leave it out of one of them"
        )
    images: list[pins.Pin] = []
    for name, value in ends[0].values.items():
        other = ends[1].values.get(name)
        if isinstance(value, pins.Pin) and isinstance(other, pins.Pin) and value.image and other.image:
            images += [value, *(pins.image_pin(name, x, "--between") for x in arguments.between), other]
    if arguments.between and not images:
        raise InputError("--between needs images as --good and --bad", "as in --good tensorrt=image:NAME")
    out = common.out_folder(arguments, f"bisect-{question.model.name}")
    with common.running(arguments) as (engine, progress):
        (good, notes), (bad, more) = (
            single.single_cell(engine, question, end) for end in (ends[auto], ends[1])
        )
        bad = bad.with_setup(environment="bad")
        goods = earlier_cells(engine, question, bad) if auto else [good.with_setup(environment="good")]
        with common.delivering_on_interrupt(arguments, out, engine, progress):
            results = bisect_states(
                engine, goods, bad, Scope(arguments.all, None, images), [*dict.fromkeys(notes + more)]
            )
            results = _explained(arguments, engine, results, out)
    return common.deliver(results, arguments, out, engine)


def _of_matrix(arguments: argparse.Namespace) -> "Results":
    from harness.cli import common
    from harness.jobs.bisect.matrix import bisect_matrix
    from harness.jobs.run.matrix_run import MatrixRun, plan_matrix
    from harness.search.prober import Measurements

    matrix = common.matrix_in_place_of_model(arguments, "a model needs --good and --bad")
    out = common.out_folder(arguments, f"bisect-{matrix.name}")
    with common.running(arguments) as (engine, progress):
        plan, repeated = plan_matrix(engine, matrix), common.option_flags(arguments)
        job = MatrixRun(Measurements(engine), plan, flags=repeated, done=progress.done)
        progress.expect([cell.model.name for cell in job.cells])
        with common.delivering_on_interrupt(arguments, out, engine, progress):
            results = _explained(arguments, engine, bisect_matrix(engine, job, arguments.all), out)
    return common.deliver(results, arguments, out, engine)


def _explained(arguments: argparse.Namespace, engine: "Engine", results: "Results", out: "Path") -> "Results":
    from harness.jobs.bisect.explaining import with_explanation

    return with_explanation(engine, results, arguments.budget, out) if arguments.explain else results
