"""What the commands that measure have in common: from flags to a request, and printing results."""

import argparse
import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from harness.jobs import requests
from harness.jobs.shared.interruption import Interrupted
from harness.redaction import redact_command
from harness.report import folder, terminal
from harness.results.format import Results
from harness.words import counted

R = TypeVar("R", bound=requests.JobRequest)
_OF_THIS_MACHINE = ("--out", "--cache-dir", "--jobs", "--scheduler", "--webhook")


def request(kind: type[R], arguments: argparse.Namespace) -> R:
    given = {
        name: value
        for name, value in vars(arguments).items()
        if name in kind.model_fields and value is not None
    }
    return kind.of(given | {"typed": _command_line(arguments.words)})


def _command_line(typed: list[str]) -> str:
    """The command as given, without what only concerns this machine."""
    words, given = ["onnx-matrix"], iter(typed)
    for word in given:
        if word == "--":
            words += [word, *given]
        elif word in _OF_THIS_MACHINE:
            next(given, None)
        elif word not in ("--json", "--verbose") and word.partition("=")[0] not in _OF_THIS_MACHINE:
            words.append(word)
    return shlex.join(redact_command(words))


class Printer:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self._as_json = arguments.json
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
        self._print(terminal.render(results).removeprefix(self._printed))
        print(f"\n\n{steps * with_steps}Report: {Path(results.folder, 'index.html')}")

    def _print(self, text: str) -> None:
        is_coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        print(terminal.coloured(text) if is_coloured else text, end="", flush=True)
