"""Parse the command line, and turn errors into messages and exit codes."""

import argparse
import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from harness.cli import bisect, cache, explain, init, inspect, nightly, report, run, upgrade
from harness.errors import Cancelled, HarnessError, InputError, MachineError, nearest
from harness.redaction import redact

_COMMANDS = (run, bisect, upgrade, explain, nightly, inspect, report, init, cache)
# A job keeps most of what it makes, so at Python's default it would search the same objects over and over.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_EXIT_CODES = """exit codes:
  0  done, and no NG outside `known`; for bisect and explain, an answer was reached
  1  an NG that is not known (nightly, upgrade: a new one); for bisect and explain, no answer
  2  bad usage or a bad input file
  3  the job could not be done: index unreachable, disk full, or not one cell could be tested"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        flags = [word for word in message.split() if word.startswith("--")]
        close = nearest(flags[0], _flags(self)) if flags and message.startswith("unrecognized") else ""
        close = "" if flags and close.endswith(f" {flags[0]}?") else close  # It is another command's.
        raise InputError(message, close or f"see `{self.prog} --help`")


def _flags(parser: argparse.ArgumentParser) -> list[str]:
    inner = [
        x for action in parser._actions if isinstance(action.choices, dict) for x in action.choices.values()
    ]
    return [*parser._option_string_actions, *(flag for command in inner for flag in _flags(command))]


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        import importlib.metadata

        print("onnx-matrix", importlib.metadata.version("onnx-matrix"))
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="onnx-matrix",
        description="Find the release that broke an ONNX pipeline, why, and a way out.",
        epilog=_EXIT_CODES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _COMMANDS:
        name, about = module.__name__.rpartition(".")[2], module.__doc__
        command = commands.add_parser(name, help=about, description=about, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(execute=module.execute)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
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
        ours, after = _split(arguments)
        parsed = build_parser().parse_args(ours)
        parsed.words, parsed.command = arguments, after
        code: int = parsed.execute(parsed)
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


def _split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Our own words, and those after `--`, for the commands that take the user's test there."""
    if "--" not in arguments or arguments[0] not in ("bisect", "explain", "upgrade"):
        return arguments, []
    at = arguments.index("--")
    return arguments[:at], arguments[at + 1 :]


def _fail(error: HarnessError, code: int) -> int:
    text = f"error: {error}" + (f"\n  hint: {error.hint}" if error.hint else "")
    print("".join(x if x.isprintable() or x == "\n" else "?" for x in redact(text)), file=sys.stderr)
    return code
