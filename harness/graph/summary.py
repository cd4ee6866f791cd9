"""What a model file says about itself."""

import onnx

from harness.graph import reading

# The first onnxruntime release to take each opset and IR version. From 1.12 on they were measured.
_RUNTIMES = (
    ("1.2", 11, 6), ("1.3", 12, 7), ("1.6", 13, 7), ("1.8", 14, 7), ("1.9", 15, 8), ("1.11", 16, 8),
    ("1.12", 17, 8), ("1.14", 18, 8), ("1.15", 19, 9), ("1.17", 20, 9), ("1.18", 21, 10), ("1.21", 22, 10),
    ("1.23", 23, 11), ("1.24", 25, 13), ("1.25", 26, 13), ("1.32", 28, 14),
)  # fmt: skip


def oldest_runtime(opset: int, ir_version: int) -> str:
    found = next((release for release, most, ir in _RUNTIMES if opset <= most and ir_version <= ir), None)
    return found or f"newer than {_RUNTIMES[-1][0]}"


def _value(value: onnx.ValueInfoProto) -> str:
    if not value.type.HasField("tensor_type"):
        return f"{value.name} ({str(value.type.WhichOneof('value')).removesuffix('_type')})"
    kind, dims = reading.type_name(value), reading.dims_of(value)
    return f"{value.name} {kind}" + ("[unknown rank]" if dims is None else f"[{', '.join(map(str, dims))}]")


def facts(model: onnx.ModelProto) -> dict[str, str]:
    opsets = {entry.domain or "ai.onnx": entry.version for entry in model.opset_import}
    weights = {tensor.name for tensor in model.graph.initializer}
    inner = sum(len(graph.node) for graph in reading.graphs(model.graph)) - len(model.graph.node)
    inner += sum(len(function.node) for function in model.functions)
    return {
        "producer": f"{model.producer_name} {model.producer_version}".strip() or "not stated",
        "IR version": str(model.ir_version),
        "opsets": ", ".join(f"{domain} {version}" for domain, version in opsets.items()),
        "oldest onnxruntime": oldest_runtime(opsets.get("ai.onnx", 0), model.ir_version)
        + ", going by opset and IR version",
        "nodes": f"{len(model.graph.node)}" + (f", and {inner} in subgraphs and functions" if inner else ""),
        "inputs": "; ".join(_value(value) for value in model.graph.input if value.name not in weights),
        "outputs": "; ".join(map(_value, model.graph.output)),
    }
