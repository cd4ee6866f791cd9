"""Run a matrix from cron: speak only when something changed, and bisect what broke."""

import argparse
import os
import sys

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
    from harness.engine import pruning
    from harness.errors import InputError
    from harness.jobs import keeping
    from harness.jobs.nightly.archive import Archive
    from harness.jobs.nightly.night import run_night
    from harness.jobs.nightly.past import Past
    from harness.report import folder, mail
    from harness.spec import options, pins, reader

    webhook = arguments.webhook or os.environ.get("ONNX_MATRIX_WEBHOOK")
    if webhook and not pins.is_url(webhook):
        raise InputError("--webhook must be an http or https URL")
    matrix = reader.read_matrix(arguments.matrix, options.from_arguments(arguments.option), keep_missing=True)
    matrix = common.with_runtimes(matrix, arguments)
    out = common.out_folder(arguments, matrix.name if matrix.name == "nightly" else f"nightly-{matrix.name}")
    archive = Archive(out)
    with archive.exclusive(), common.running(arguments, nightly=True) as (engine, progress):
        earlier, name = archive.past(), archive.new_name()
        repeated = common.option_flags(arguments)
        with common.delivering_on_interrupt(arguments, archive.unfinished, engine, progress):
            tonight = run_night(engine, matrix, earlier or Past(), name, arguments.keep_nights, repeated)
        results = tonight.results.model_copy(update={"command": common.command_line(arguments)})
        results = keeping.keep_models(engine, results, out) if arguments.keep_models else results
        archive.add(name, results, tonight.watch, engine.steps.store.log, arguments.keep_nights)
        summary = mail.summary(results, tonight.news, out, first_night=earlier is None)
        sys.stdout.write(folder.as_json(results) if arguments.json else summary)
        if summary and webhook:
            from harness.report.webhook import post

            if reason := post(webhook, summary):
                print(
                    f"warning: the webhook was not posted ({reason}); the results are in {out}",
                    file=sys.stderr,
                )
        pruning.prune(engine.settings.cache, arguments.cache_age, arguments.cache_size)
    return int(tonight.new_failure)
