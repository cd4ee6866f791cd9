"""onnxruntime, under any of the names that its builds are published with."""

from typing import Annotated, ClassVar, Literal

from harness.stages.base import PassList, Remedy, Runtime, Snippet, Values
from harness.stages.options import Lower, Many, Section

_LEVELS = ("disabled", "basic", "extended", "all")
_BUILDS = ("gpu", "directml", "openvino", "training", "qnn", "rocm")


class OnnxruntimeOptions(Section):
    optimization: Annotated[Literal["disabled", "basic", "extended", "all"], Lower] | None = None
    """onnxruntime's graph optimisation level; the default is all."""
    disabled_optimizers: Many[str] | None = None
    """onnxruntime's optimisers to leave out."""
    providers: Many[str] | None = None
    """onnxruntime's execution providers; one that is missing makes the cell N/A."""


class Onnxruntime(Runtime):
    name = "onnxruntime"
    packages = ("onnxruntime", *(f"onnxruntime-{build}" for build in _BUILDS), "ort-nightly")
    options = OnnxruntimeOptions
    defaults: ClassVar[Values] = {"optimization": "all", "providers": ["CPUExecutionProvider"]}
    variables = ("ORT_", "ALLOW_RELEASED_ONNX_OPSET_ONLY", "NVIDIA_TF32_OVERRIDE")
    pass_lists = (PassList("disabled_optimizers"),)
    shows_optimised_graph = True

    def needs_gpu(self, options: Values) -> bool:
        return "providers" in options

    def call(self, options: Values) -> Snippet:
        arguments = f"providers={options.get('providers', self.defaults['providers'])!r}"
        if "disabled_optimizers" in options:
            arguments += f", disabled_optimizers={options['disabled_optimizers']!r}"
        if "optimization" not in options:
            return Snippet(f"session = onnxruntime.InferenceSession(path, {arguments})", ("onnxruntime",))
        level = options["optimization"]
        constant = "ORT_DISABLE_ALL" if level == "disabled" else f"ORT_ENABLE_{level.upper()}"
        statements = (
            "options = onnxruntime.SessionOptions()",
            f"options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.{constant}",
            f"session = onnxruntime.InferenceSession(path, options, {arguments})",
        )
        return Snippet("; ".join(statements), ("onnxruntime",))

    def run_call(self) -> Snippet:
        return Snippet(
            "names = [x.name for x in session.get_outputs()]\n"
            "outputs = session.run(names, {x.name: inputs[x.name] for x in session.get_inputs()})"
        )

    def levels(self, stage: str, options: Values) -> list[Remedy]:
        in_use = _LEVELS.index(options.get("optimization", "all"))
        return [
            Remedy(
                stage,
                {"optimization": level},
                f"optimise only at the level {level}" if number else "turn off the runtime's optimisations",
                cost=50 - number,
                shows=level,
            )
            for number, level in enumerate(_LEVELS[: in_use + 1])
        ]


ONNXRUNTIME = Onnxruntime()
