"""Small seeded graphs of the kind that optimisers rewrite, each with inputs and their right outputs.

A graph is kept only if it passes onnx's full check, if onnx's reference evaluator and unoptimised onnxruntime
agree on it, and if its outputs depend on its input but not on rounding.
"""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import signal
import traceback
import warnings

import _detector_patterns
import _patterns
import numpy as np
import onnx
from _graph_builder import Array, Builder, run
from onnx.reference import ReferenceEvaluator

REQUIREMENTS = ["onnx==1.18.0", "onnxruntime==1.22.1"]
AS_OF = "2025-09-01"
OPTIONS = {"count": 1000, "seed": 0}
WRITES_MANY = True

_PATTERNS = (*_patterns.ALL, *_detector_patterns.ALL)
_LEAST, _MOST, _MOST_TRIES = 2, 5, 30
_MOST_CRASHES, _MOST_SECONDS = 10, 60


def _agree(ours: list[Array], theirs: list[Array], share: float) -> bool:
    return all(
        a.shape == b.shape and np.allclose(a, b, rtol=share, atol=share / 10)
        for a, b in zip(ours, theirs, strict=True)
    )


def _attempt(random: np.random.RandomState) -> tuple[onnx.ModelProto, Array, list[Array]]:
    """Raises an exception, of any kind, if the graph is not to be kept."""
    graph, wanted = Builder(random), random.randint(_LEAST, _MOST + 1)
    for _ in range(_MOST_TRIES):
        if len(graph.tips) <= wanted:
            graph.attempt(graph.pick(*_PATTERNS))
    model, x = graph.finished(), graph.x
    onnx.checker.check_model(model, full_check=True)
    outputs, share = run(model, x), 1e-3 if graph.has_float16 else 1e-4
    rounded = (x * random.uniform(1 - 1e-6, 1 + 1e-6, x.shape)).astype("f4")
    other = random.randn(*x.shape).astype("f4")
    assert all(np.isfinite(y).all() and np.abs(y).max() < 1e3 for y in outputs)
    assert outputs[0].size > 1
    assert np.ptp(outputs[0]) > 0.01
    assert _agree(run(model, rounded), outputs, share)
    assert not _agree(run(model, other)[:1], outputs[:1], 0.01)
    assert _agree(list(map(np.asarray, ReferenceEvaluator(model).run(None, {"x": x}))), outputs, share)
    return model, x, outputs


def _write(path: str, seed: int, number: int, crashes: int = 0) -> None:
    """A graph depends only on the seed and its own number, so a larger count keeps the earlier ones."""
    random, found = np.random.RandomState([seed, number, crashes]), None
    while not found:
        with contextlib.suppress(Exception), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            found = _attempt(random)
    model, x, outputs = found
    folder = os.path.join(path, f"graph-{seed}-{number:04}")
    os.makedirs(folder)
    onnx.save(model, os.path.join(folder, "model.onnx"))
    np.savez(os.path.join(folder, "inputs.npz"), x=x)
    named = {value.name: y for value, y in zip(model.graph.output, outputs, strict=True)}
    np.savez(os.path.join(folder, "expected.npz"), allow_pickle=False, **named)


def _write_in_a_fork(path: str, seed: int, number: int) -> None:
    """onnxruntime crashes on a few of the graphs that are tried. Another then takes that one's place."""
    for crashes in range(_MOST_CRASHES):
        if not (child := os.fork()):
            try:
                signal.alarm(_MOST_SECONDS)
                _write(path, seed, number, crashes)
                os._exit(0)
            except Exception:
                traceback.print_exc()
            finally:
                os._exit(1)
        if os.waitpid(child, 0)[1] == 0:
            return
    raise RuntimeError(f"graph {number} could not be written")


def export(path: str, count: int, seed: int) -> None:
    if not hasattr(os, "fork"):
        for number in range(count):
            _write(path, seed, number)
        return
    # The first session and the first evaluator take long, so the forks inherit them.
    warm = Builder(np.random.RandomState(0))
    warm.attempt(_patterns.unary)
    ReferenceEvaluator(warm.finished())
    with multiprocessing.get_context("fork").Pool() as pool:
        pool.starmap(_write_in_a_fork, ((path, seed, number) for number in range(count)))
