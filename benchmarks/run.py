"""Print the benchmarks' figures. Run it on a machine that does nothing else."""

import argparse
import functools
import json
import shutil
import statistics
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import get_args

from benchmarks import (
    backend,
    bisection,
    examples,
    many_models,
    noise,
    real_faults,
    script_runs,
    stacks,
    suite,
    workloads,
    workplace,
    wrong_node,
)
from benchmarks.planted import judge, upgrades
from benchmarks.race import Lap, Race, ours
from benchmarks.timing import median_run, runs, timed
from harness.cache import Cache

_NAMES = (
    "help",
    "worlds",
    "upgrades",
    "folder",
    "script",
    "bisect",
    "scale",
    "tiny",
    "loads",
    "findings",
    "many",
    "faults",
    *stacks.STACKS,
    "suite",
    "runtimes",
    "node",
    "backend",
    "examples",
    "noise",
    "main",
)


def compare(title: str, matrix: Path, cache: Cache) -> tuple[Lap, float]:
    lap, baselines = Race(matrix, cache).run()
    best = min(baselines.values())
    others = ", ".join(f"{tool} {seconds:.1f} s" for tool, seconds in baselines.items())
    print(
        f"{title}: {len(lap.results.cells)} cells agree; {lap.seconds:.1f} s, {others}: "
        f"{best / lap.seconds:.2f}x; the table after {lap.table_seconds:.1f} s: "
        f"{best / lap.table_seconds:.2f}x; "
        f"{len(lap.results.findings)} findings"
    )
    return lap, best


def again_from_the_cache(matrix: Path, cache: Cache) -> Lap:
    return median_run(lambda: ours(matrix, cache), lambda lap: lap.seconds)


def tiny_under_runtimes(folder: Path, cache: Cache) -> None:
    matrix = workloads.tiny_under_runtimes(folder)
    lap, _ = compare("10 tiny models x 20 onnxruntime releases", matrix, cache)
    advice, again = lap.results.recommendation, again_from_the_cache(matrix, cache)
    if not advice or not advice.sets[0].workaround:
        raise SystemExit("the run found no workaround, and its search is a part of the work to be timed")
    print(f"  {lap.results.steps.executed} steps; our own time: {lap.own_seconds:.1f} s")
    print(f"  again: {again.seconds:.2f} s, {again.results.steps.executed} steps")


def script_bisection(folder: Path, cache: Cache) -> None:
    found, loop = bisection.race(folder, cache)
    print(
        f"a script's bisection: both blame {found.first_bad}; named after {found.first_seconds:.1f} s, "
        f"{found.seconds:.1f} s for all {found.runs} runs, "
        f"the shell loop {loop.seconds:.1f} s for {loop.runs}: "
        f"{loop.seconds / found.first_seconds:.2f}x to the first answer"
    )


def ten_thousand_cells(folder: Path, cache: Cache) -> None:
    command = [sys.executable, "-m", "benchmarks.scale", str(workloads.ten_thousand(folder)), str(cache.root)]
    figures = [json.loads(output) for _, output in runs(lambda: timed(command), lambda run: run[0])]
    words = (
        "{cells} cells: planned in {planning:.1f} s, findings and report in {reporting:.1f} s, "
        "{memory:.0f} MB; the page opens in {page:.1f} s"
    )
    print(words.format(**{name: statistics.median(x[name] for x in figures) for name in figures[0]}))


def main_matrix(folder: Path, cache: Cache, models: int) -> None:
    matrix = workloads.main_matrix(folder, models)
    lap, best = compare(f"the main matrix, {models} of its models", matrix, cache)
    in_steps = sum(step.seconds for step in lap.results.step_details.values())
    print(
        f"  our own time: {lap.own_seconds:.1f} s, "
        f"{lap.own_seconds / (lap.own_seconds + in_steps):.1%} of all"
    )
    again = again_from_the_cache(matrix, cache)
    print(
        f"  again: {again.seconds:.2f} s, {again.results.steps.executed} steps: {best / again.seconds:.0f}x"
    )
    more = ours(workloads.main_matrix(folder, models, ("0.4.34",)), cache).results
    new = {x.step for cell in more.cells for x in cell.stages} - lap.results.step_details.keys()
    columns = {cell.versions["onnxsim"] for cell in more.cells if new & {x.step for x in cell.stages}}
    print(
        f"  with one more release: {more.steps.executed} steps ran; that column has {len(new)} new "
        f"ones; columns: {columns}"
    )


def planted_worlds(count: int) -> None:
    """A quarter of the worlds have a flaky step."""
    parts = {"steady": range(count * 3 // 4), "flaky": range(count * 3 // 4, count)}
    with ProcessPoolExecutor() as pool:
        for kind, seeds in parts.items():
            chunks = (seeds[at : at + 100] for at in range(0, len(seeds), 100))
            tallies = list(pool.map(functools.partial(judge.tally, flaky=kind == "flaky"), chunks))
            for command in judge.COMMANDS:
                total = sum((tally[command] for tally in tallies), Counter[judge.Grade]())
                counts = ", ".join(f"{total[grade]} {grade}" for grade in get_args(judge.Grade))
                print(f"{len(seeds)} {kind} worlds, {command}: {counts}")


def planted_upgrades(count: int) -> None:
    """The steady worlds, and a tenth as many for each rate of a flaky test and of an unsteady fault."""
    unsteady = [(rate, 1.0) for rate in (0.02, 0.1, 0.3, 0.6)] + [(0.0, rate) for rate in (0.8, 0.5, 0.2)]
    with ProcessPoolExecutor() as pool:
        for flaky, fault in [(0.0, 1.0), *unsteady]:
            seeds = range(count if (flaky, fault) == (0, 1) else count // 10)
            tally = functools.partial(upgrades.tally, flaky_rate=flaky, fault_rate=fault)
            total = sum(
                pool.map(tally, (seeds[at : at + 100] for at in range(0, len(seeds), 100))), Counter[str]()
            )
            print(f"{len(seeds)} worlds, a flaky test at {flaky:.0%}, faults at {fault:.0%}: {dict(total)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(_NAMES)}; default: all")
    parser.add_argument(
        "--models", type=int, default=6, help="how many of the main matrix's six; each takes minutes"
    )
    parser.add_argument(
        "--work", type=Path, default=Path("reports/bench"), help="for environments and the cache"
    )
    parser.add_argument("--worlds", type=int, default=10_000, help="how many planted worlds")
    parser.add_argument("--trials", type=int, default=100, help="how often `noise` times each pair")
    parser.add_argument("--many", type=int, nargs="+", default=[1000, 10_000], help="how many models")
    parser.add_argument(
        "--source", type=Path, default=Path(__file__).parents[1], help="another checkout, for the stacks"
    )
    arguments = parser.parse_args()
    names, folder = arguments.names or _NAMES, arguments.work.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    cache = Cache.at(str(folder / "cache"))

    if "help" in names:
        seconds = statistics.median(
            timed([shutil.which("onnx-matrix") or "onnx-matrix", "--help"])[0] for _ in range(11)
        )
        print(f"--help: {seconds:.2f} s")
    if "worlds" in names:
        planted_worlds(arguments.worlds)
    if "upgrades" in names:
        planted_upgrades(arguments.worlds)
    for count in (100, 10_000) if "folder" in names else ():
        way, first, each = workplace.measure(folder, count)
        print(
            f"a command's folder of {count:,} files, with {way}: {first:.2f} s at first, "
            f"{each:.3f} s an execution"
        )
    if "script" in names:
        counts = [script_runs.count(culprit, first_bad, cache) for culprit, first_bad in script_runs.PLACES]
        print(f"runs of the script between two freeze files: {counts}")
    if "bisect" in names:
        script_bisection(folder, cache)
    if "scale" in names:
        ten_thousand_cells(folder, cache)
    if "tiny" in names:
        compare("10 tiny models x 20 onnxsim releases", workloads.tiny(folder), cache)
    if "loads" in names:
        tiny_under_runtimes(folder, cache)
    if "findings" in names:
        compare("the same with more findings", workloads.tiny_under_runtimes(folder, with_more=True), cache)
    for count in arguments.many if "many" in names else ():
        print(many_models.race(folder, cache, count))
    if "faults" in names:
        real_faults.run(folder / "faults", cache)
    for name in (x for x in stacks.STACKS if x in names):
        print(stacks.measure(name, folder, cache, arguments.source.absolute()), flush=True)
    if "suite" in names:
        print(suite.race(folder, cache))
    if "runtimes" in names:
        compare("one R-CNN x 8 onnxruntime releases", workloads.runtimes(folder), cache)
    if "node" in names:
        for number in wrong_node.CONVOLUTIONS:
            print(wrong_node.measure(folder, cache, number))
    if "backend" in names:
        backend.run(folder, cache)
    if "examples" in names:
        examples.run(folder / "examples", cache)
    if "noise" in names:
        for name, statuses in noise.count(folder, cache, arguments.trials).items():
            print(f"a model that is {name}, {arguments.trials} times beside a busy process: {dict(statuses)}")
    if "main" in names:
        main_matrix(folder, cache, arguments.models)


if __name__ == "__main__":
    main()
