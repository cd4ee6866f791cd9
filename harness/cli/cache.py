"""Show what takes the room in the cache, or free it."""

import argparse
import sys

from harness.cli import flags

_ABOUT = {
    "artefacts": "models, inputs and outputs",
    "environments": "uv environments",
    "bytecode": "compiled modules, shared by environments",
    "wheels": "forks' wheels",
    "repositories": "clones, for commits",
    "logs": "steps' whole logs",
    "steps": "outcomes; never pruned",
    "resolutions": "never pruned",
    "index": "never pruned",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=("info", "prune"))
    parser.add_argument(
        "--older-than",
        type=flags.duration,
        metavar="AGE",
        help="prune what was not needed for this long, as in 30d or 12h",
    )
    parser.add_argument(
        "--max-size",
        type=flags.size,
        metavar="SIZE",
        help="prune the oldest until this much is left, as in 10GB",
    )
    flags.add_cache(parser)


def _bytes(size: float) -> str:
    unit = min(len(str(int(size))) - 1, 11) // 3
    return f"{size / 1000**unit:.{1 if unit else 0}f} {('B', 'kB', 'MB', 'GB')[unit]}"


def execute(arguments: argparse.Namespace) -> int:
    from harness.cache import Cache
    from harness.engine import pruning

    cache = Cache.at(arguments.cache_dir)
    if sys.stderr.isatty():
        print("Measuring the cache; with many environments this takes a minute.", file=sys.stderr)
    if arguments.action == "prune":
        unlimited = arguments.older_than is None and arguments.max_size is None
        removed = pruning.prune(
            cache, flags.duration("30d") if unlimited else arguments.older_than, arguments.max_size
        )
        what = " that were not needed for 30 days" if unlimited else ""
        print(
            f"Removed {len(removed)} entries{what}, freeing {_bytes(sum(x.size for x in removed))}. "
            "No result is lost."
        )
        return 0
    entries = pruning.entries(cache, _ABOUT)
    print(cache.root)
    for kind, about in _ABOUT.items():
        sizes = [entry.size for entry in entries if entry.kind == kind]
        print(
            f"  {kind:<13}{_bytes(sum(sizes)):>10}  {about}"
            + (f" ({len(sizes)})" if kind in pruning.PRUNABLE else "")
        )
    print(f"  {'total':<13}{_bytes(sum(entry.size for entry in entries)):>10}")
    if any(entry.linked for entry in entries):
        print("Environments link most of their files from uv's cache; `uv cache clean` frees those.")
    for entry in sorted(entries, key=lambda entry: -entry.size)[:5]:
        print(f"  {_bytes(entry.size):>10}  {entry.kind}/{entry.path.name[:16]}")
    return 0
