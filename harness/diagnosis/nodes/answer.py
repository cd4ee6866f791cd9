"""The first node that goes wrong in a cell, with its words."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import onnx

from harness.diagnosis.nodes import accounting, errors, sides
from harness.diagnosis.nodes.accounting import Account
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
    step = diagnosis.good and sides.run_of(
        engine.trace(diagnosis.good.cell).deciding(registry.COMPARE.name), 0
    )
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
    account, flow = accounting.find(search, theirs()), bad.flow
    origin = account.origin
    measured = [
        TensorError(tensor=x, operator=flow.node_of(x).op_type, place=at, error=search.errors[x])
        for x, at in flow.places.items()
        if x in search.errors
    ]
    if not origin:
        return NodeAnswer(errors=measured, words=[_without_origin(account, against)])
    node = described(flow, origin.tensor, account.search.executions)
    trail, words = list(account.search.trail()), _about(origin, account, against)
    return NodeAnswer(node, measured, trail[trail.index(origin.tensor) :], words)


def described(flow: Flow, tensor: str, executions: int = 0) -> WrongNode:
    node = flow.node_of(tensor)
    return WrongNode(
        name=node.name or tensor,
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


def _about(origin: Origin, account: Account, against: str) -> list[str]:
    before = f"are off by at most {origin.before:.1g}" if origin.before else "are the same on both sides"
    error = account.search.errors[origin.tensor]
    size = f"is off by {error:.2g} of its largest value" if error < 1 else "differs far beyond rounding"
    words = [
        f"Against {against}, the tensor {origin.tensor} {size}, and the tensors that it is "
        f"computed from {before}."
    ]
    if account.lesser:
        words.append(
            f"Before it, {listed(account.lesser, 3)} differed too, and that did not account for the outputs."
        )
    if account.is_checked:
        words.append("With the good side's value put in there, the outputs are right.")
    else:
        words.append("The good side's value could not be put in there, so another node may have a part.")
    if not origin.is_checked:
        words.append("It could not be run by itself, so it may only magnify that difference.")
    if origin.hidden_by:
        words.append(
            f"The fault goes away if {origin.hidden_by} is an output too, as it does when nodes are fused."
        )
    return words


def _without_origin(account: Account, against: str) -> str:
    search = account.search
    if account.lesser:
        return (
            f"No node is named: {listed(account.lesser, 3)} differ, but their good values do "
            f"not mend the outputs."
        )
    if not search.is_finished:
        return "No node is named: the model did not run with further outputs, or the time was up."
    nodes = (f"{(node := search.bad.flow.node_of(x)).op_type} {node.name or x}" for x in search.amplifiers)
    magnified = f" It is magnified by {listed(nodes, 3)}, which both sides compute alike." * bool(
        search.amplifiers
    )
    return (
        f"Against {against}, no node begins the error: it is rounding that grows along the graph.{magnified}"
    )
