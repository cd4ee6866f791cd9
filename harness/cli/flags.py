"""The flags that several commands share."""

import argparse
import re


def positive(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 4096:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 4096")
    return int(text)


def _amount(text: str, units: dict[str, int], example: str) -> float:
    found = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([a-z]*)", text.strip().lower())
    if not found or (found[2] not in units and float(found[1])):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number with a unit, such as {example}")
    return float(found[1]) * units.get(found[2], 0)


def duration(text: str) -> float:
    return _amount(text, {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}, "30d")


def size(text: str) -> int:
    units = {"b": 1} | {f"{x}{end}": 1000**power for power, x in enumerate("kmgt", 1) for end in ("", "b")}
    return int(_amount(text, units, "10GB"))


def add_cache(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cache-dir", metavar="DIR", help="default: $ONNX_MATRIX_CACHE, or the user's cache folder"
    )


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", metavar="DIR", help="for results.json, index.html and the rest; default: reports/NAME"
    )
    parser.add_argument("--json", action="store_true", help="print the results as JSON, and nothing else")


def add_running(parser: argparse.ArgumentParser) -> None:
    add_output(parser)
    add_cache(parser)
    parser.add_argument("--jobs", type=positive, metavar="N", help="steps at a time; default: one a core")
    parser.add_argument(
        "--option",
        action="append",
        default=[],
        metavar="STAGE.KEY=VALUE",
        help="as in load.optimization=disabled",
    )
    parser.add_argument(
        "--runtime",
        action="append",
        default=[],
        metavar="NAME",
        help="onnxruntime, tensorrt, openvino or opencv",
    )
    parser.add_argument(
        "--keep-models", action="store_true", help="copy the final models, and what a command wrote, to --out"
    )
    parser.add_argument(
        "--build",
        action="append",
        metavar="NAME",
        help="build this compiled package's releases that have no wheel",
    )
    parser.add_argument("--rerun", action="store_true", help="run every step again, ignoring stored outcomes")
    parser.add_argument("--verbose", action="store_true", help="show each command that is started")
    parser.add_argument("--offline", action="store_true", help="use only what is cached")


def add_budget(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--budget",
        type=positive,
        default=420,
        metavar="SECONDS",
        help="end each search for a cause with the best so far; default: 420",
    )


def add_one_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--with",
        dest="with_",
        action="append",
        default=[],
        metavar="PIN",
        help="as in onnx==1.16.0, or a name alone; for a test also . for your project",
    )
    parser.add_argument("--extra", action="append", metavar="NAME", help="install this extra of a lock file")
    parser.add_argument("--group", action="append", metavar="NAME", help="install this group of a lock file")
    parser.add_argument("--python", metavar="X.Y", help="default: the one that runs this command")
    parser.add_argument(
        "--inputs",
        action="append",
        default=[],
        metavar="FILE",
        help="a file or a folder of tensors; default: seeded values",
    )
    parser.add_argument(
        "--expected", action="append", default=[], metavar="FILE", help="the right outputs for --inputs"
    )
    parser.add_argument("--stages", metavar="A,B", help="default: export,simplify,load,run,compare")
    parser.add_argument("--as-of", metavar="DATE", help="resolve unpinned packages as on this day")
