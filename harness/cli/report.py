"""Draw stored results again; merge shards; or set machines side by side."""

import argparse
from pathlib import Path

from harness.cli import flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", nargs="+", metavar="RESULTS", help="results.json files, or their folders")
    flags.add_output(parser)


def execute(arguments: argparse.Namespace) -> int:
    from harness.cli import common
    from harness.errors import MachineError
    from harness.jobs.run import gathering, merging
    from harness.results.format import load_results

    parts = {name: load_results(Path(name)) for name in arguments.results}
    results = merging.combine(parts)
    out = common.out_folder(arguments, f"report-{results.name}")
    common.deliver(gathering.gather(results, parts, out), arguments, out)
    if results.missing_shards:
        missing = ", ".join(map(str, results.missing_shards))
        raise MachineError(
            f"shard {missing} is missing; the report has only the others", "give every shard's results"
        )
    # Merging is a fan-out's last step, so it ends as one run would have. Drawing again always succeeds.
    merged = all(part.shard for part in parts.values())
    if merged and (cut_short := [name for name, part in parts.items() if part.partial]):
        raise MachineError(
            f"{', '.join(cut_short)}: this shard was interrupted; the report lacks its other cells",
            "run it again",
        )
    return common.grid_exit_code(results) if merged else 0
