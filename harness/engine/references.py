"""The runtimes that may give a model's reference outputs, oldest first."""

import contextlib
import threading
from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from harness.envs.base import Environment
from harness.envs.provider import Provider
from harness.errors import Unavailable
from harness.plan import requests
from harness.plan.cells import Cell
from harness.results.format import EnvironmentInfo
from harness.spec.pins import label_order
from harness.stages import registry


class References:
    def __init__(
        self, provider: Provider, cells: Sequence[Cell], preferred: dict[str, Cell] | None = None
    ) -> None:
        """`cells` are the whole matrix's. `preferred` has, by model, a cell whose runtime is tried first."""
        self._provider = provider
        self._cells = cells
        self._preferred = preferred or {}
        self._lock = threading.Lock()
        self._ordered: list[Environment] | None = None

    def candidates(self, model: str) -> list[Environment]:
        with self._lock:
            if self._ordered is None:
                self._ordered = sorted(self._provide(self._runners()), key=_age)
        return self._provide([self._preferred[model]] if model in self._preferred else []) + self._ordered

    def _runners(self) -> list[Cell]:
        cells = list({cell.loading: cell for cell in self._cells}.values())
        own = [cell for cell in cells if registry.is_onnxruntime(cell.loading.runtime)]
        # A matrix of TensorRT alone still compares with onnxruntime.
        return own or [
            replace(x, setup=replace(x.loading, runtime="onnxruntime"), loader=None) for x in cells[:1]
        ]

    def _provide(self, cells: list[Cell]) -> list[Environment]:
        found = {}
        for cell in cells:
            with contextlib.suppress(Unavailable):
                environment = self._provider.provide(requests.request(cell, registry.LOAD)).environment
                found[environment.id] = environment
        return list(found.values())


def runtime_in(info: EnvironmentInfo) -> tuple[str, str]:
    packages = info.packages
    return next(
        ((x, packages[x]) for x in registry.RUNTIMES if registry.is_onnxruntime(x) and x in packages),
        ("onnxruntime", ""),
    )


def _age(environment: Environment) -> tuple[Version, str]:
    return label_order(runtime_in(environment.info)[1]) or (Version("9999"), "")
