"""Start the command that is named, and turn errors into messages and exit codes."""

import atexit
import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence

from harness.errors import Cancelled, HarnessError, InputError, MachineError, nearest
from harness.redaction import redact

COMMANDS = {
    "run": "Run a matrix: an OK/NG table, and the release that broke it.",
    "bisect": "Find the package and the release between a good state and a bad one.",
    "upgrade": "Say whether an upgrade breaks anything, which releases do, and how far it can go.",
    "support": "Say which releases of a runtime or a dependency a model or a project works with.",
    "explain": "Say why a model fails, reduce it, and try workarounds.",
    "nightly": "Run a matrix from cron: speak only when something changed, and bisect what broke.",
    "inspect": "Describe a model file and give hints, or show what differs between two.",
    "report": "Draw stored results again; merge shards; or set machines side by side.",
    "init": "Write a commented starter matrix.",
    "cache": "Show what takes the room in the cache, or free it.",
}
"""Each has a module here, which is imported only when it is run."""
# A job keeps most of what it makes, so at Python's default it would search the same objects over and over.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_HELP = """usage: onnx-matrix COMMAND [FLAGS], onnx-matrix COMMAND --help, or onnx-matrix --version

Find the release that broke an ONNX pipeline, why, and a way out.

commands:
{}

exit codes:
  0  done, and no NG outside `known`; for bisect and explain, an answer was reached
  1  an NG that is not known (nightly, upgrade: a new one); for bisect and explain, no answer
  2  bad usage or a bad input file
  3  the job could not be done: index unreachable, disk full, or not one cell could be tested"""


def _execute(command: str = "", *words: str) -> int:
    if command in COMMANDS:
        from harness.cli import flags

        request = flags.parse(command, COMMANDS[command], list(words))
        return importlib.import_module(f"harness.cli.{command}").execute(request) or 0
    if command == "--version":
        print("onnx-matrix", importlib.import_module("importlib.metadata").version("onnx-matrix"))
    elif command in ("-h", "--help"):
        print(_HELP.format("\n".join(f"  {name:<9}{about}" for name, about in COMMANDS.items())))
    else:
        hint = f"did you mean run {command}?" if os.path.isfile(command) else nearest(command, COMMANDS)
        raise InputError(f"unknown command {command!r}" if command else "name a command", hint)
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # Nor need it search them all once more as it exits.
    # A core idles while the thread that starts its next step waits for its turn.
    sys.setswitchinterval(0.0005)
    try:
        code = _execute(*(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
    except InputError as error:
        return _fail(error, 2)
    except MachineError as error:
        return _fail(error, 3)
    except BrokenPipeError:  # As under `| head`. The results are on disk by now.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(
            MachineError(f"{place}{error.strerror or error}", "check the disk's room and permissions"), 3
        )
    except (KeyboardInterrupt, Cancelled):
        return _fail(
            HarnessError("interrupted", "finished steps are kept; the same command goes on from here"), 130
        )
    return code


def _fail(error: HarnessError, code: int) -> int:
    text = f"error: {error}" + (f"\n  hint: {error.hint}" if error.hint else "")
    print("".join(x if x.isprintable() or x == "\n" else "?" for x in redact(text)), file=sys.stderr)
    return code
