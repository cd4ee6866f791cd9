"""A stage's call as a line of Python, for workarounds and bug reports."""

from harness.plan.cells import Cell


def python_line(cell: Cell, stage: str) -> str:
    """The call that the stage makes under the cell's options, on `model` or `path`."""
    if stage not in cell.stages:
        return "session = onnxruntime.InferenceSession(path)  # the model as exported, not simplified"
    options, name = cell.tool_options(stage), cell.tool(stage).name
    if name == "onnxruntime":
        level = {"disabled": "ORT_DISABLE_ALL"}.get(
            x := options.get("optimization", "all"), f"ORT_ENABLE_{x.upper()}"
        )
        extra = (
            f", disabled_optimizers={options['disabled_optimizers']!r}"
            if "disabled_optimizers" in options
            else ""
        )
        call = f"providers={options.get('providers', ['CPUExecutionProvider'])!r}{extra})"
        if "optimization" not in options:
            return f"session = onnxruntime.InferenceSession(path, {call}"
        setting = f"options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.{level}"
        return (
            f"options = onnxruntime.SessionOptions(); {setting}; session = "
            f"onnxruntime.InferenceSession(path, options, {call}"
        )
    if name == "onnxoptimizer":
        passes = (
            "[p for p in onnxoptimizer.get_fuse_and_elimination_passes() if p not in "
            f"{options.get('skipped_optimizers', [])!r}]"
        )
        return f"model = onnxoptimizer.optimize(model, {passes})"
    if name == "polygraphy":
        how = f"do_shape_inference={not options}, allow_onnxruntime_shape_inference=False"
        return f"model = polygraphy.backend.onnx.fold_constants(model, {how})"
    if name == "onnxslim":
        options = {
            {"skip_shape_inference": "no_shape_infer"}.get(key, "no_constant_folding"): True
            for key in options
        }
    arguments = "".join(f", {key}={value!r}" for key, value in options.items())
    return (
        f"model = onnxslim.slim(model{arguments})"
        if name == "onnxslim"
        else f"model, _ = onnxsim.simplify(model{arguments})"
    )
