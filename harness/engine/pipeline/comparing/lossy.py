"""What a cell's own chain gives under the oldest versions. For a lossy chain, that is the reference."""

from collections.abc import Iterator

from packaging.version import Version

from harness.engine.cell_run import CellRun
from harness.engine.control_runs import ControlRuns
from harness.engine.pipeline.comparing.reference_outputs import NoReference
from harness.engine.store import Artefact
from harness.envs.provider import Provider
from harness.errors import Unavailable
from harness.plan import needs
from harness.plan.cells import Cell
from harness.spec.pins import label_order
from harness.stages import registry
from harness.stages.base import Role


def precision(cell: Cell) -> str:
    """The coarsest precision that the cell's transforms round to; empty if none does."""
    return max((stage.precision for stage in cell.stages), key=["", "float16", "int8"].index, default="")


def reference(run: CellRun, inputs: Artefact) -> tuple[Artefact, str]:
    """What the same chain gives under other versions, and those versions in words."""
    for peer in run.loaded_peers(_same_chains(run)):
        if outputs := peer.outputs_for(inputs):
            stages = (x for x in needs.environment_stages(peer.cell) if x.precision or x.role is Role.LOAD)
            tools = {peer.cell.package(x): peer.trace.provided[x.name].environment.info for x in stages}
            named = (f"{name} {info.packages.get(name, '')}" for name, info in tools.items())
            return outputs, f"the same chain under {' and '.join(named)}"
    raise NoReference("no versions run this chain to give a reference")


def good_side(run: CellRun, inputs: Artefact) -> dict[str, Artefact]:
    """What the cell's own runtime gives at the good end, or else under the oldest versions that run."""
    peers = run.loaded_peers(x for x in _same_chains(run) if x.runtime is run.cell.runtime)
    return next(({"good": outputs} for peer in peers if (outputs := peer.outputs_for(inputs))), {})


def _same_chains(run: CellRun) -> Iterator[Cell]:
    cell, references = run.cell, run.references
    lossy = [stage.name for stage in cell.stages if stage.precision]

    def ordered() -> list[Cell]:
        peers = [x for x in references.peers(cell) if [s.name for s in x.stages if s.precision] == lossy]
        return sorted(peers, key=lambda x: (not references.is_good_end(x), _age(x, run.provider)))

    # A remedy, such as nodes to leave out, is a part of the chain.
    options = {name: cell.model.options[name] for name in lossy if name in cell.model.options}
    return (x.with_options(options) for x in (*ControlRuns(run).once(("lossy", *lossy), ordered), cell))


def _age(cell: Cell, provider: Provider) -> tuple[bool, list[tuple[Version, str]]]:
    """onnxruntime comes first. Then the lossy tools' releases count, then the runtime's, then the rest."""
    stages = sorted(needs.environment_stages(cell), key=lambda x: (not x.precision, x.role is not Role.LOAD))
    tools, others = list[str](), list[str]()
    for stage in (x for x in stages if x.role.makes_model or x.role is Role.LOAD):
        try:
            packages = provider.provide(needs.of_stage(cell, stage)).environment.info.packages
        except Unavailable:
            return True, [(Version("9999"), "")]
        tools.append(packages.get(cell.package(stage), ""))
        others += packages.values()
    ages = [label_order(label) or (Version("0"), "") for label in (*tools, *others)]
    return not registry.is_onnxruntime(cell.loading.runtime), ages
