"""Draw stored results again; merge shards; or set machines side by side."""

import argparse

from harness.cli import flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", nargs="+", metavar="RESULTS", help="results.json files, or their folders")
    flags.add_output(parser)


def execute(arguments: argparse.Namespace) -> int:
    from harness.cli import common
    from harness.jobs import requests
    from harness.jobs.report.job import report

    drawn = report(common.request(requests.ReportRequest, arguments))
    common.Printer(arguments).results(drawn.results, with_steps=False)
    if drawn.problem:
        raise drawn.problem
    return drawn.exit_code
