"""The first node that goes wrong in a cell, with its words."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import onnx

from harness.diagnosis.nodes import errors, sides
from harness.diagnosis.nodes.search import NodeSearch, Origin
from harness.diagnosis.nodes.sides import ModelRun
from harness.diagnosis.workarounds import Diagnosis
from harness.engine.engine import Engine
from harness.engine.pipeline.comparing import lossy
from harness.engine.trace import Trace
from harness.graph.flow import Flow
from harness.results.format import TensorError, WrongNode
from harness.stages import registry
from harness.words import counted, listed, shortened
from harness.worker.outputs.measures import NOISE

_LEAST_ROOM = 50 << 20
_SHOWN_ITEMS = 8
_LIST = "a list of"


@dataclass(frozen=True)
class NodeAnswer:
    node: WrongNode | None = None
    errors: list[TensorError] = field(default_factory=list)
    trail: list[str] = field(default_factory=list)
    """The node's tensor, and the wrong ones after it."""
    words: list[str] = field(default_factory=list)


def first_wrong_node(
    engine: Engine, trace: Trace, diagnosis: Diagnosis, go_on: Callable[[], bool]
) -> NodeAnswer:
    failed = (x for x in trace.stage_runs if x.stage is registry.COMPARE and x.outcome.status == "NG")
    case = next((x.case for x in failed), None) if diagnosis.failure.stage == registry.COMPARE.name else None
    if case is None or not (bad := ModelRun.of(engine, sides.run_of(trace, case))):
        return NodeAnswer()
    step = diagnosis.good and sides.run_of(engine.trace(diagnosis.good.cell), 0)
    if step and diagnosis.good:
        step = replace(step, inputs=step.inputs | {"inputs": bad.step.inputs["inputs"]})
        against, precision = diagnosis.good.name, ""
    else:
        step, against = (
            engine.unoptimised_run(trace, case),
            "the untouched model in onnxruntime, unoptimised",
        )
        precision = lossy.precision(trace.cell) or trace.cell.runtime.rounds_to(
            trace.cell.tool_options(registry.LOAD)
        )
    good = ModelRun.of(engine, step)
    ours, theirs = bad.outputs(), good and good.outputs()
    if not good or not ours or not theirs:
        return NodeAnswer()
    engine.say("looking for the first node that goes wrong")
    room = max(_LEAST_ROOM, bad.step.inputs["model"].size)
    rounding = NOISE[precision].single if precision else 0
    search = NodeSearch(good, bad, bad.inputs, errors.errors(ours(), theirs()), room, rounding, go_on)
    if not any(search.errors.values()):
        return NodeAnswer()
    origin, flow = search.find(), bad.flow
    measured = [
        TensorError(tensor=x, operator=flow.node_of(x).op_type, place=at, error=search.errors[x])
        for x, at in flow.places.items()
        if x in search.errors
    ]
    if not origin:
        return NodeAnswer(errors=measured, words=[_without_origin(search, against)])
    node, trail = _described(flow, origin, search.executions), list(search.trail())
    words = _about(origin, search, against)
    return NodeAnswer(node, measured, trail[trail.index(origin.tensor) :], words)


def _described(flow: Flow, origin: Origin, executions: int) -> WrongNode:
    node = flow.node_of(origin.tensor)
    return WrongNode(
        name=node.name or origin.tensor,
        operator=f"{node.domain}.{node.op_type}".lstrip("."),
        attributes={x.name: _shown(x, bool(node.domain)) for x in node.attribute},
        input_types=[flow.type_of(x) or "unknown" for x in node.input if x],
        output_types=[flow.type_of(x) or "unknown" for x in node.output if x],
        executions=executions,
    )


def _shown(attribute: onnx.AttributeProto, may_be_learnt: bool) -> str:
    """These words go into the text for an upstream issue, and a tree's attributes are its weights."""
    value = onnx.helper.get_attribute_value(attribute)
    if isinstance(value, list):
        is_setting = attribute.type == attribute.INTS and len(value) <= _SHOWN_ITEMS and not may_be_learnt
        return str(value) if is_setting else f"{_LIST} {len(value)}"
    if isinstance(value, bytes):
        return shortened(value.decode(errors="replace"), 40)
    return (
        f"{value:g}"
        if isinstance(value, int | float)
        else "a tensor"
        if attribute.HasField("t")
        else "a graph"
    )


def in_words(node: WrongNode) -> str:
    shown = [f"{name}: {value}" for name, value in node.attributes.items() if not value.startswith(_LIST)]
    lists = len(node.attributes) - len(shown)
    attributes = ", ".join(shown + [f"{counted(lists, 'list')} not shown"] * bool(lists))
    types = f"{listed(node.input_types)} to {listed(node.output_types)}"
    return f"{node.operator} {node.name}" + f" ({attributes})" * bool(attributes) + f", from {types}"


def _about(origin: Origin, search: NodeSearch, against: str) -> list[str]:
    before = f"are off by at most {origin.before:.1g}" if origin.before else "are the same on both sides"
    error = search.errors[origin.tensor]
    return [
        f"Against {against}, the tensor {origin.tensor} "
        + (f"is off by {error:.2g} of its largest value" if error < 1 else "differs far beyond rounding")
        + f", and the tensors that it is computed from {before}.",
        *["It could not be run by itself, so it may only magnify that difference."] * (not origin.is_checked),
        *[f"The fault goes away if {origin.hidden_by} is an output too, as it does when nodes are fused."]
        * bool(origin.hidden_by),
    ]


def _without_origin(search: NodeSearch, against: str) -> str:
    if not search.is_finished:
        return "No node is named: the model did not run with further outputs, or the time was up."
    nodes = (f"{(node := search.bad.flow.node_of(x)).op_type} {node.name or x}" for x in search.amplifiers)
    magnified = f" It is magnified by {listed(nodes, 3)}, which both sides compute alike." * bool(
        search.amplifiers
    )
    return (
        f"Against {against}, no node begins the error: it is rounding that grows along the graph.{magnified}"
    )
