"""The job `nightly`."""

import os
import sys
from collections.abc import Callable

from harness.assembly import session
from harness.engine import pruning
from harness.errors import InputError
from harness.jobs.nightly.archive import Archive
from harness.jobs.nightly.night import run_night
from harness.jobs.nightly.past import Past
from harness.report import mail
from harness.request import requests, subjects
from harness.results.format import Results
from harness.spec import pins


def nightly(request: requests.NightlyRequest, announce: Callable[[Results, str], None]) -> Results:
    """`announce` gets the results and the mail before the webhook is posted and the cache is pruned."""
    webhook = request.webhook or os.environ.get("ONNX_MATRIX_WEBHOOK")
    if webhook and not pins.is_url(webhook):
        raise InputError("--webhook must be an http or https URL")
    matrix = subjects.read_matrix(request.matrix, request, keep_missing=True)
    out = session.out_folder(request, matrix.name if matrix.name == "nightly" else f"nightly-{matrix.name}")
    archive = Archive(out)
    with archive.exclusive(), session.opened(request, archive.unfinished, matrix.freezes) as job:
        earlier, name, keep = archive.past(), archive.new_name(), request.keep_nights
        tonight = run_night(job.engine, matrix, earlier or Past(), name, keep, request.flags_of_a_cell)
        results = tonight.results
        job.finish(results, out)
        archive.add(name, results, tonight.watch, job.engine.log_of, keep)
        summary = mail.summary(results, tonight.news, out, first_night=earlier is None)
        with job.progress.paused():
            announce(results, summary)
        if summary and webhook:
            from harness.report.webhook import post

            if reason := post(webhook, summary):
                print(
                    f"warning: the webhook was not posted ({reason}); the results are in {out}",
                    file=sys.stderr,
                )
        pruning.prune(job.engine.settings.cache, request.cache_age, request.cache_size)
    return results
