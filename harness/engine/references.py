"""The runtimes, exporters and other cells that can give a cell its reference, oldest first."""

import contextlib
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from packaging.version import Version

from harness.envs.base import Environment
from harness.envs.provider import Provider
from harness.errors import Unavailable
from harness.once import Once
from harness.plan import needs
from harness.plan.cells import Cell
from harness.results.format import EnvironmentInfo
from harness.spec.pins import label_order, required_name
from harness.stages import registry

Earlier = Callable[[str], list[Cell]]
"""For a model's name, its cells as they were on their last good nights."""


class References:
    def __init__(
        self,
        provider: Provider,
        cells: Sequence[Cell],
        preferred: dict[str, Cell] | None = None,
        earlier: Earlier | None = None,
    ) -> None:
        """`cells` are the whole matrix's. `preferred` has, by model, a cell whose runtime is tried first."""
        self._provider = provider
        self._cells = cells
        self._by_model: dict[str, list[Cell]] = {}
        for cell in cells:
            self._by_model.setdefault(cell.model.name, []).append(cell)
        self._preferred = preferred or {}
        self._earlier = earlier or (lambda model: [])
        self.answers: Once[Any] = Once()
        self._lock = threading.Lock()
        self._ordered: list[Environment] | None = None

    def candidates(self, model: str) -> list[Environment]:
        with self._lock:
            if self._ordered is None:
                self._ordered = sorted(self._provide(self._runners()), key=_age)
        return self._provide([self._preferred[model]] if model in self._preferred else []) + self._ordered

    def peers(self, cell: Cell) -> list[Cell]:
        """The cells of the same model, tonight's and the earlier nights'."""
        return [*self._of_model(cell), *self._earlier(cell.model.name)]

    def is_good_end(self, cell: Cell) -> bool:
        good = self._preferred.get(cell.model.name)
        return bool(
            good
            and good.setup == cell.setup
            and any(good is x for x in self._by_model.get(cell.model.name, ()))
        )

    def ends(self, cell: Cell) -> list[Cell]:
        """The model's first and last cell, of this job and of the earlier nights."""
        groups = self._of_model(cell), self._earlier(cell.model.name)
        return list({x.key: x for group in groups for x in (*group[:1], *group[-1:])}.values())

    def exporters(self, cell: Cell) -> list[tuple[Environment, Cell]]:
        """Each environment that exports the model, with its cell. A bisection's good end is first."""

        def find() -> list[tuple[Environment, Cell]]:
            found: dict[str, tuple[Environment, Cell]] = {}
            peers = [replace(peer, model=cell.model) for peer in self.peers(cell)]
            for request, peer in {needs.of_stage(x, registry.EXPORT): x for x in peers}.items():
                with contextlib.suppress(Unavailable):
                    environment = self._provider.provide(request).environment
                    found.setdefault(environment.id, (environment, peer))
            good = self._preferred.get(cell.model.name)
            first = good and needs.of_stage(replace(good, model=cell.model), registry.EXPORT)
            is_end = any(good is x for x in self._cells)
            return sorted(
                found.values(),
                key=lambda x: (
                    not is_end or needs.of_stage(x[1], registry.EXPORT) != first,
                    _export_age(*x),
                ),
            )

        found: list[tuple[Environment, Cell]] = self.answers.get((cell.model.name, cell.model.variant), find)
        return [(environment, replace(peer, model=cell.model)) for environment, peer in found]

    def _of_model(self, cell: Cell) -> list[Cell]:
        cells = self._by_model.get(cell.model.name, [])
        return [replace(x, model=cell.model) for x in cells] if cell.model.variant else cells

    def _runners(self) -> list[Cell]:
        cells = list(
            {(x.loading, x.runtime.requires(x.tool_options(registry.LOAD))): x for x in self._cells}.values()
        )
        own = [cell for cell in cells if registry.is_onnxruntime(cell.loading.runtime)]
        # A matrix of TensorRT alone still compares with onnxruntime.
        return own or [
            replace(x, setup=replace(x.loading, runtime="onnxruntime"), loader=None) for x in cells[:1]
        ]

    def _provide(self, cells: list[Cell]) -> list[Environment]:
        found = {}
        for cell in cells:
            with contextlib.suppress(Unavailable):
                environment = self._provider.provide(needs.of_stage(cell, registry.LOAD)).environment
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


def _export_age(environment: Environment, cell: Cell) -> list[tuple[Version, str]]:
    """Ordered by the recipe's own requirements, then by onnx, and then by all else."""
    packages, recipe = environment.info.packages, cell.model.recipe
    names = [*map(required_name, recipe.requirements if recipe else ()), "onnx", *sorted(packages)]
    return [label_order(packages.get(name, "")) or (Version("0"), "") for name in names]
