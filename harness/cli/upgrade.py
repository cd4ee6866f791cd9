"""Say whether an upgrade breaks anything, which releases do, and how far it can go."""

import argparse

from harness.cli import flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "target", nargs="?", metavar="MATRIX|MODEL", help="what to test, if not only a command"
    )
    parser.add_argument(
        "--from", dest="from_", required=True, metavar="STATE", help="a freeze or lock file, pins, or a date"
    )
    parser.add_argument("--to", metavar="STATE", help="default: the newest releases that install")
    parser.add_argument("--to-python", metavar="X.Y", help="move to this Python too")
    parser.epilog = "Your own test goes last, as in: --from requirements.txt -- pytest tests/"
    flags.add_one_model(parser)
    flags.add_running(parser)


def execute(arguments: argparse.Namespace) -> int:
    from harness.cli import common
    from harness.jobs import requests
    from harness.jobs.upgrade.job import upgrade

    request = common.request(requests.UpgradeRequest, arguments)
    return common.Printer(arguments).of_job(lambda: upgrade(request)).exit_code or 0
