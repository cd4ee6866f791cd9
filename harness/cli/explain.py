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
        "--good",
        metavar="STATE",
        help="for a benchmark: the baseline; default: earlier releases of the runtime",
    )
    flags.add_budget(parser)
    flags.add_one_model(parser)
    flags.add_running(parser)


def execute(arguments: argparse.Namespace) -> int:
    from harness.cli import common
    from harness.errors import InputError
    from harness.jobs import single
    from harness.jobs.explain.explanation import explain
    from harness.jobs.run import matrix_run
    from harness.spec.states import State, read_state
    from harness.stages.base import Role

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
        if arguments.good:
            if not question or not cell.has(Role.BENCHMARK):
                raise InputError(
                    "--good names a benchmark's baseline", "give a model, and --stages benchmark"
                )
            cell = cell.against(single.single_cell(engine, question, read_state(arguments.good, "--good"))[0])
        out = common.out_folder(arguments, f"explain-{cell.model.name}")
        with common.delivering_on_interrupt(arguments, out, engine, progress):
            results = explain(
                engine, cell, arguments.budget, out, list(notes), matrix.known if matrix else ()
            )
    common.deliver(results, arguments, out, engine)
    if results.cells[0].status == "N/A":
        return 3
    return 0 if any(explanation.stage for explanation in results.explanations) else 1
