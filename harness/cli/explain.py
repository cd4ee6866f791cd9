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
    from harness.jobs import requests
    from harness.jobs.explain import explain

    request = common.request(requests.ExplainRequest, arguments)
    return common.Printer(arguments).of_job(lambda: explain(request)).exit_code or 0
