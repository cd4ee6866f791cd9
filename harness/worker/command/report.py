"""Read what the plugins for pytest and unittest wrote down."""

import json
import os
from typing import Any, Dict, List, Optional, Tuple

from . import tracebacks

Error = Tuple[str, str]
"""The kind of an error, and its message."""


class RunnerReport:
    """All the sessions of one command. A test that a later session runs again gets a number after its id."""

    def __init__(self, path: str) -> None:
        self.prefixes: List[str] = []
        self.passed: Dict[str, None] = {}
        self.failed: Dict[str, Error] = {}
        self.left_out: Dict[str, str] = {}
        self.durations: Dict[str, float] = {}
        self.running: Dict[str, None] = {}
        """The tests that began and did not end."""
        self.unfinished = 0
        """How many sessions did not get to their end."""
        self.exit_codes: List[int] = []
        self.stopped: Optional[Error] = None
        self.was_interrupted = False
        self.times: List[float] = []
        """When each session began and ended."""
        self.failed_programs: List[str] = []
        events = _events(path)
        self.tracebacks = {test: text for _, event, test, text in reversed(events) if event == "traceback"}
        sessions: Dict[str, List[str]] = {}
        for session, event, test, value in (x for x in events if x[1] != "traceback"):
            seen = sessions.setdefault(test, [])
            seen += [] if session in seen else [session]
            number = seen.index(session) + 1
            self._note(event, test, f"{test} ({number})" if test and number > 1 else test, value)

    def _note(self, event: str, test: str, name: str, value: Any) -> None:
        if event == "session":
            self.prefixes.append(value)
            self.unfinished += 1
        elif event == "finished":
            self.exit_codes.append(value)
            self.unfinished -= 1
        elif event == "time":
            self.times.append(value)
        elif event == "program failed":
            self.failed_programs.append(value)
        elif event == "began":
            self.running[name] = None
        elif event == "ended":
            self.running.pop(name, None)
        elif event == "seconds":
            self.durations[name] = self.durations.get(name, 0) + value
        elif event == "passed":
            self.passed[name] = None
        elif event == "left out":
            self.left_out[name] = value
        elif event == "failed":
            self.failed.setdefault(
                name, error_in(self.tracebacks.get(test, "")) or (value.partition(":")[0], value)
            )
        elif event == "stopped":
            self.stopped = "Exit", "pytest was stopped before its end: " + value
        elif event == "internal error":
            self.stopped = error_in(value)
        self.was_interrupted |= event == "interrupted"


def error_in(output: str) -> Optional[Error]:
    found = tracebacks.last_failure(output)
    return (found[0], "\n".join(found[1])) if found else None


def _events(path: str) -> List[List[Any]]:
    if not os.path.exists(path):
        return []
    with open(path, encoding="utf-8") as file:
        return [json.loads(line) for line in file if line.endswith("\n")]
