"""Run a matrix from cron: speak only when something changed, and bisect what broke."""

import argparse

from harness.cli import flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "matrix",
        nargs="?",
        default="nightly",
        metavar="MATRIX",
        help="a file, or a shipped matrix; default: nightly",
    )
    parser.add_argument(
        "--webhook", metavar="URL", help="post the summary there; default: $ONNX_MATRIX_WEBHOOK"
    )
    parser.add_argument("--keep-nights", type=flags.positive, default=30, metavar="N", help="default: 30")
    parser.add_argument(
        "--cache-age",
        type=flags.duration,
        default="30d",
        metavar="AGE",
        help="prune what was not needed for this long; default: 30d",
    )
    parser.add_argument(
        "--cache-size",
        type=flags.size,
        default="50GB",
        metavar="SIZE",
        help="prune down to this; default: 50GB",
    )
    flags.add_running(parser)


def execute(arguments: argparse.Namespace) -> int:
    from harness.cli import common
    from harness.jobs import requests
    from harness.jobs.nightly.job import nightly
    from harness.report import folder
    from harness.results.format import Results

    def announce(results: Results, mail: str) -> None:
        print(folder.as_json(results) if arguments.json else mail, end="", flush=True)

    request = common.request(requests.NightlyRequest, arguments)
    return (
        common.Printer(arguments).of_job(lambda: nightly(request, announce), prints_results=False).exit_code
        or 0
    )
