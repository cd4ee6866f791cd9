"""Find the package and the release between a good state and a bad one."""

import argparse

from harness.cli import flags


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
        "--explain",
        action="store_true",
        help="go on to the file, the pass, a patch, a workaround and a reproducer",
    )
    parser.add_argument(
        "--repo", metavar="URL|FOLDER|auto", help="go on to the commit; auto asks the package's metadata"
    )
    flags.add_budget(parser)
    parser.epilog = "Your own test goes last, as in: --good a.txt --bad b.txt -- python repro.py"
    flags.add_one_model(parser)
    flags.add_running(parser)


def execute(arguments: argparse.Namespace) -> int:
    from harness.cli import common
    from harness.jobs import requests
    from harness.jobs.bisect.job import bisect
    from harness.report import markdown

    request = common.request(requests.BisectRequest, arguments)
    results = common.Printer(arguments).of_job(lambda: bisect(request))
    if results.exit_code == 0 and not arguments.json:
        print(f"\nFor an upstream issue:\n\n{markdown.upstream_block(results)}")
    return results.exit_code or 0
