"""Give `bisect --explain` real regressions, whose releases a plain loop has found."""

import itertools
import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from packaging.version import Version

from benchmarks import generated
from benchmarks.timing import timed
from harness.cache import Cache
from harness.index import config
from harness.index.catalogue import Index
from harness.report.loading import load_results

_GRAPHS, _BLOCKS, _MOST_A_RELEASE = 1000, 16, 2
_STOPS = {
    "onnxruntime": ("1.16.3", "1.17.3", "1.18.1", "1.19.2", "1.20.1", "1.21.1", "1.22.1", "1.23.2"),
    "onnxsim": ("0.4.24", "0.4.33", "0.4.36", "0.5.0", "0.6.5", "0.7.3", "0.8.1"),
    "onnxslim": ("0.1.34", "0.1.45", "0.1.55", "0.1.65", "0.1.75", "0.1.85", "0.1.93", "0.1.99"),
    "onnxscript": ("0.2.2", "0.2.7", "0.3.2", "0.4.1", "0.5.3", "0.5.7", "0.6.2", "0.7.2"),
}
"""All the graphs are tried under these releases, and those that break under each release between."""


@dataclass(frozen=True)
class Stretch:
    cache: Cache
    tool: str
    releases: Sequence[str]
    day: str
    """That of the last release. All other packages are as on this day."""

    def wrong(self, release: str, folders: Sequence[Path]) -> dict[str, str]:
        pins = [f"{self.tool}=={release}", *self.beside]
        return generated.wrong(generated.loop(self.cache, self.tool, pins, self.day), folders)

    @property
    def beside(self) -> list[str]:
        numpy = "numpy<2" if self.day < "2025" else "numpy"
        return [numpy] if self.tool == "onnxruntime" else [numpy, "onnx", "onnxruntime"]

    def first_bad(self, folders: Sequence[Path]) -> dict[Path, tuple[str, str]]:
        """For each graph that breaks once and stays broken in that way, the release and the error."""
        scans = {release: self.wrong(release, folders) for release in self.releases}
        found = {}
        for folder in folders:
            errors = [_kind(scan.get(folder.name, "")) for scan in scans.values()]
            if not errors[0] and len(list(itertools.groupby(errors))) == 2:
                found[folder] = self.releases[errors.count("")], errors[-1]
        return found


@dataclass(frozen=True)
class Fault:
    stretch: Stretch
    folder: Path
    first_bad: str
    error: str


def _kind(error: str) -> str:
    return re.sub(r"\S*[\d_]\S*|\([^)]*\)", "", error)[:100]


def _stretches(cache: Cache) -> Iterator[Stretch]:
    for tool, stops in _STOPS.items():
        listing = Index(config.discover(), cache, offline=False).releases(tool)
        usable = [x for x in listing if x.regular and generated.PYTHON in x.wheels]
        days = {x.version: str(x.day) for x in sorted(usable, key=lambda x: Version(x.version))}
        for good, bad in itertools.pairwise(stops):
            releases = [x for x in days if Version(good) <= Version(x) <= Version(bad)]
            yield Stretch(cache, tool, releases, max(map(days.__getitem__, releases)))


def _may_be_rounding(folder: Path, error: str) -> bool:
    """In a quantised graph, one step of rounding is already more than the loop allows."""
    return "wrong values" in error and b"QuantizeLinear" in (folder / "model.onnx").read_bytes()


def _faults(cache: Cache) -> Iterator[Fault]:
    """One for each release and kind of error. Further errors of one release mostly have the same cause."""
    folders = generated.graphs(cache, _GRAPHS)
    for stretch in _stretches(cache):
        failing = stretch.wrong(stretch.releases[-1], folders)
        suspects = [x for x in folders if x.name in failing]
        old = stretch.wrong(stretch.releases[0], suspects) if suspects else {}
        if new := [x for x in suspects if x.name not in old and not _may_be_rounding(x, failing[x.name])]:
            distinct = {truth: folder for folder, truth in reversed(stretch.first_bad(new).items())}
            for _, own in itertools.groupby(sorted(distinct), lambda truth: truth[0]):
                yield from (Fault(stretch, distinct[x], *x) for x in itertools.islice(own, _MOST_A_RELEASE))


def _blocks(source: str, target: str, stem: str) -> Iterator[onnx.NodeProto]:
    names = [source, *(f"{stem}{number}" for number in range(1, _BLOCKS)), target]
    for given, made in itertools.pairwise(names):
        yield helper.make_node("Sin", [given], [f"{made}_sin"], f"{made}_Sin")
        yield helper.make_node("Mul", [f"{made}_sin", "small"], [f"{made}_part"], f"{made}_Mul")
        yield helper.make_node("Add", [given, f"{made}_part"], [made], f"{made}_Add")


def _buried(fault: Fault, folder: Path) -> Fault | None:
    """The graph between 96 harmless nodes, if the loop says the same of it."""
    model = onnx.load(fault.folder / "model.onnx")
    graph, feed = model.graph, {"first": np.load(fault.folder / "inputs.npz")["x"]}
    nodes = [*_blocks("first", "x", "before"), *graph.node, *_blocks(graph.output[0].name, "last", "after")]
    graph.CopyFrom(
        helper.make_graph(
            nodes, "buried", graph.input, graph.output, graph.initializer, None, graph.value_info
        )
    )
    graph.initializer.append(numpy_helper.from_array(np.array(0.01, "f4"), "small"))
    graph.input[0].name, graph.output[0].name = "first", "last"
    outputs = zip(graph.output, ReferenceEvaluator(model).run(None, feed), strict=True)
    folder.mkdir(parents=True)
    onnx.save(model, folder / "model.onnx")
    np.savez(folder / "inputs.npz", allow_pickle=False, **feed)
    np.savez(folder / "expected.npz", allow_pickle=False, **{value.name: y for value, y in outputs})
    is_alike = fault.stretch.first_bad([folder]).get(folder) == (fault.first_bad, fault.error)
    return replace(fault, folder=folder) if is_alike else None


def _grade(fault: Fault, out: Path, cache: Cache) -> list[str]:
    stretch, folder = fault.stretch, fault.folder
    flags = [f"--good={stretch.tool}=={stretch.releases[0]}", f"--bad={stretch.tool}=={stretch.releases[-1]}"]
    flags += [f"--{name}={folder / name}.npz" for name in ("inputs", "expected")]
    flags += [f"--as-of={stretch.day}", f"--python={generated.PYTHON}", f"--cache-dir={cache.root}"]
    flags += ["--with=numpy<2"] if "numpy<2" in stretch.beside else []
    flags += ["--stages=onnxscript_optimize,compare"] if stretch.tool == "onnxscript" else []
    command = [sys.executable, "-m", "harness", "bisect", str(folder / "model.onnx"), "--explain"]
    seconds, _ = timed([*command, *flags, f"--out={out}"], accepted=(0, 1))
    results = load_results(out)
    blamed = [(x.package, x.first_bad) for x in results.findings if x.kind == "introduced"]
    causes = [name for x in results.findings if x.source for name in x.source.functions]
    for explanation in results.explanations:
        causes += [*explanation.culprits, *([explanation.node.name] if explanation.node else [])]
    reproducers = (out / (x.bug_folder or "none") for x in results.explanations)
    met = {
        "release": blamed == [(stretch.tool, fault.first_bad)],
        "cause": bool(causes),
        "reproducer": any((x / "repro.py").exists() and (x / "good.txt").exists() for x in reproducers),
    }
    missing = [name for name in met if not met[name]]
    print(f"{out.name}: {fault.error}; {seconds:.0f} s; {causes[:4]}; lacks: {missing}", flush=True)
    return [*(name for name in met if met[name]), *([] if missing else ["all three"])]


def run(work: Path, cache: Cache) -> None:
    shutil.rmtree(work, ignore_errors=True)
    tally: Counter[str] = Counter()
    for number, fault in enumerate(_faults(cache)):
        name = f"{number}-{fault.stretch.tool}-{fault.first_bad}"
        is_due = 2 * tally["buried"] < number
        buried = _buried(fault, work / f"{name}-model") if is_due else None
        tally.update(
            ["faults", *(["buried"] if buried else []), *_grade(buried or fault, work / name, cache)]
        )
    print(f"real faults: {dict(tally)}")
