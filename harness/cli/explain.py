"""Say why a model fails, reduce it, and try workarounds."""

import argparse

from harness.cli import flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "target",
        nargs="?",
        metavar="MODEL|MATRIX",
        help="a recipe's name or an .onnx file; or a matrix, with --cell",
    )
    parser.add_argument("--cell", metavar="ID", help="the matrix's cell to explain")
    parser.add_argument(
        "--budget",
        type=flags.positive,
        default=420,
        metavar="SECONDS",
        help="end the searches with the best so far; default: 420",
    )
    flags.add_one_model(parser)
    flags.add_running(parser)


def execute(arguments: argparse.Namespace) -> int:
    from harness.cli import common
    from harness.jobs import single
    from harness.jobs.explain.explanation import explain
    from harness.jobs.run import matrix_run
    from harness.spec.states import State

    common.settle_target(arguments)
    matrix = common.matrix_in_place_of_model(arguments, "a model takes no --cell") if arguments.cell else None
    question = None if matrix else common.question(arguments)
    with common.running(arguments) as (engine, progress):
        if matrix:
            plan = matrix_run.plan_matrix(engine, matrix)
            cell, notes = matrix_run.select(plan, matrix_run.Selection(cells=[arguments.cell]))[0], plan.notes
        else:
            assert question is not None
            cell, notes = single.single_cell(engine, question, State())
            engine.use_references([cell])
        out = common.out_folder(arguments, f"explain-{cell.model.name}")
        with common.delivering_on_interrupt(arguments, out, engine, progress):
            results = explain(
                engine, cell, arguments.budget, out, list(notes), matrix.known if matrix else ()
            )
    common.deliver(results, arguments, out, engine)
    if results.cells[0].status == "N/A":
        return 3
    return 0 if any(explanation.stage for explanation in results.explanations) else 1
