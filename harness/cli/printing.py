"""Print a job's results, as text or as JSON."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from harness.assembly.interruption import Interrupted
from harness.cli import flags
from harness.report import brief, folder, markdown, terminal
from harness.request import requests
from harness.results.format import Results
from harness.words import counted, listed


class Printer:
    def __init__(self, request: flags.Printing) -> None:
        self._as_json = request.json_
        self._is_verbose = isinstance(request, requests.Measuring) and request.verbose
        self._printed = ""

    def of_job(self, job: Callable[[], Results], prints_results: bool = True) -> Results:
        """Do the job and print its results, or those so far if it is stopped."""
        try:
            results = job()
        except Interrupted as interruption:
            self.results(interruption.results)
            raise
        if prints_results:
            self.results(results)
        return results

    def table(self, measured: Results) -> None:
        """Print a matrix's table ahead of its findings."""
        if not self._as_json:
            self._printed = terminal.tables(measured) + "\n\n"
            self._print(self._printed)

    def results(self, results: Results, with_steps: bool = True) -> None:
        if self._as_json:
            sys.stdout.write(folder.as_json(results))
            return
        executed = counted(results.steps.executed, "step")
        steps = f"{executed} executed, {results.steps.cached} cached, {results.seconds:.1f} s. "
        self._print((terminal if self._is_verbose else brief).render(results).removeprefix(self._printed))
        has_patch = any(x.source and x.source.patch for x in results.findings)
        folders = [x.bug_folder for x in results.explanations if x.bug_folder]
        # A reproducer with the user's own weights must not be attached to a public issue unawares.
        kind = "private reproducer" if any("private" in name for name in folders) else "reproducer"
        title = listed(["Report", *(["patch"] if has_patch else []), *([kind] if folders else [])])
        print(f"\n\n{steps if with_steps else ''}{title}: {Path(results.folder, 'index.html')}")
        if self._is_verbose and (issue := markdown.upstream_block(results)):
            print(f"\nFor an upstream issue:\n\n{issue}")

    def _print(self, text: str) -> None:
        is_coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        print(terminal.coloured(text) if is_coloured else text, end="", flush=True)
