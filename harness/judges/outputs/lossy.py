"""The reference for a chain that is meant to change the outputs: the same chain under the oldest versions."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from packaging.version import Version

from harness.engine.control_runs import ControlRuns, Peer
from harness.engine.store import Artefact
from harness.engine.trace import Trace
from harness.envs.provider import Provider
from harness.errors import InputError, Unavailable
from harness.plan import requests
from harness.plan.cells import Cell
from harness.spec.pins import label_order
from harness.stages import registry
from harness.stages.base import Role


@dataclass(frozen=True)
class ChainOutputs:
    """What the same chain gave under other versions."""

    outputs: Artefact
    words: str


def precision(cell: Cell) -> str:
    """The coarsest precision that the cell's transforms round to; empty if none does."""
    return max((stage.precision for stage in cell.stages), key=["", "float16", "int8"].index, default="")


def reference(controls: ControlRuns, provider: Provider, inputs: Artefact) -> ChainOutputs | None:
    for peer, trace in _loaded(controls, provider):
        if outputs := peer.outputs(inputs):
            tools = {
                trace.cell.package(x): trace.provided[x.name]
                for x in requests.environment_stages(trace.cell)
                if x.precision or x.role is Role.LOAD
            }
            named = (f"{name} {x.environment.info.packages.get(name, '')}" for name, x in tools.items())
            return ChainOutputs(outputs, f"the same chain under {' and '.join(named)}")
    return None


def _loaded(controls: ControlRuns, provider: Provider) -> Iterator[tuple[Peer, Trace]]:
    cell, references = controls.cell, controls.references
    lossy = [stage.name for stage in cell.stages if stage.precision]

    def ordered() -> list[Cell]:
        peers = [x for x in references.peers(cell) if [s.name for s in x.stages if s.precision] == lossy]
        return sorted(peers, key=lambda x: (not references.is_good_end(x), _age(x, provider)))

    # A remedy, such as nodes to leave out, is a part of the chain.
    options = {name: cell.model.options[name] for name in lossy if name in cell.model.options}
    for other in (*controls.once(("lossy", *lossy), ordered), cell):
        with contextlib.suppress(InputError):  # An earlier night's model need not fit today's files.
            peer = controls.peer(other.with_options(options).up_to(registry.LOAD.name))
            trace = peer.run()
            if peer.is_loaded():
                yield peer, trace


def _age(cell: Cell, provider: Provider) -> tuple[bool, list[tuple[Version, str]]]:
    """onnxruntime comes first. Then the lossy tools' releases count, then the runtime's, then the rest."""
    stages = sorted(
        requests.environment_stages(cell), key=lambda x: (not x.precision, x.role is not Role.LOAD)
    )
    tools, others = list[str](), list[str]()
    for stage in (x for x in stages if x.role.makes_model or x.role is Role.LOAD):
        try:
            packages = provider.provide(requests.request(cell, stage)).environment.info.packages
        except Unavailable:
            return True, [(Version("9999"), "")]
        tools.append(packages.get(cell.package(stage), ""))
        others += packages.values()
    ages = [label_order(label) or (Version("0"), "") for label in (*tools, *others)]
    return not registry.is_onnxruntime(cell.loading.runtime), ages
