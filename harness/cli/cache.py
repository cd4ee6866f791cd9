"""The command `cache`."""

import sys

from rich.filesize import decimal

from harness.cache import Cache
from harness.cli import flags
from harness.engine import pruning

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


def execute(request: flags.CacheFlags) -> None:
    cache = Cache.at(request.cache_dir)
    if sys.stderr.isatty():
        print("Measuring the cache; with many environments this takes a minute.", file=sys.stderr)
    if request.action == "prune":
        unlimited = request.older_than is None and request.max_size is None
        removed = pruning.prune(cache, 30 * 86400 if unlimited else request.older_than, request.max_size)
        what = f"{len(removed)} entries" + " that were not needed for 30 days" * unlimited
        print(f"Removed {what}, freeing {decimal(sum(x.size for x in removed))}. No result is lost.")
        return
    entries = pruning.entries(cache, _ABOUT)
    print(cache.root)
    for kind, about in _ABOUT.items():
        sizes = [entry.size for entry in entries if entry.kind == kind]
        print(
            f"  {kind:<13}{decimal(sum(sizes)):>10}  {about}"
            + f" ({len(sizes)})" * (kind in pruning.PRUNABLE)
        )
    print(f"  {'total':<13}{decimal(sum(entry.size for entry in entries)):>10}")
    if any(entry.linked for entry in entries):
        print("Environments link most of their files from uv's cache; `uv cache clean` frees those.")
    for entry in sorted(entries, key=lambda entry: -entry.size)[:5]:
        print(f"  {decimal(entry.size):>10}  {entry.kind}/{entry.path.name[:16]}")
