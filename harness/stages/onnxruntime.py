"""onnxruntime, under any of the names that its builds are published with."""

from typing import Annotated, ClassVar, Literal

from harness.stages.base import OptionValues, PassList, Remedy, Runtime, Snippet
from harness.stages.options import Lower, Many, Scalar, Section

_LEVELS = ("disabled", "basic", "extended", "all")
EXTENSIONS = "onnxruntime-extensions"
_BUILDS = ("gpu", "directml", "openvino", "training", "qnn", "rocm")


class OnnxruntimeOptions(Section):
    optimization: Annotated[Literal["disabled", "basic", "extended", "all"], Lower] | None = None
    """onnxruntime's graph optimisation level; the default is all."""
    disabled_optimizers: Many[str] | None = None
    """onnxruntime's optimisers to leave out."""
    providers: Many[str] | None = None
    """onnxruntime's execution providers; one that is missing makes the cell N/A."""
    session: dict[str, Scalar] | None = None
    """Attributes of onnxruntime's SessionOptions. A name with a dot in it is a config entry."""
    dimensions: dict[str, int] | None = None
    """By name, the sizes that onnxruntime takes for free dimensions when it optimises."""
    denotations: dict[str, int] | None = None
    """The same by denotation, such as DATA_BATCH."""
    provider_options: dict[str, dict[str, str]] | None = None
    """By execution provider, its options."""
    custom_ops: Many[str] | None = None
    """Libraries of custom operators: files, or onnxruntime-extensions."""


class Onnxruntime(Runtime):
    name = "onnxruntime"
    packages = ("onnxruntime", *(f"onnxruntime-{build}" for build in _BUILDS), "ort-nightly")
    options = OnnxruntimeOptions
    defaults: ClassVar[OptionValues] = {"optimization": "all", "providers": ["CPUExecutionProvider"]}
    variables = ("ORT_", "ALLOW_RELEASED_ONNX_OPSET_ONLY", "NVIDIA_TF32_OVERRIDE")
    pass_lists = (PassList("disabled_optimizers"),)
    shows_optimised_graph = True
    run_reports_load = True

    def requires(self, options: OptionValues) -> tuple[str, ...]:
        return (EXTENSIONS, "onnx") if EXTENSIONS in options.get("custom_ops", ()) else ()

    def needs_gpu(self, options: OptionValues) -> bool:
        return "providers" in options

    def call(self, options: OptionValues) -> Snippet:
        arguments = f"providers={options.get('providers', self.defaults['providers'])!r}"
        if "disabled_optimizers" in options:
            arguments += f", disabled_optimizers={options['disabled_optimizers']!r}"
        if "provider_options" in options:
            providers = options.get("providers", self.defaults["providers"])
            arguments += f", provider_options={[options['provider_options'].get(x, {}) for x in providers]!r}"
        if not (settings := _settings(options)):
            return Snippet(f"session = onnxruntime.InferenceSession(path, {arguments})", ("onnxruntime",))
        statements = (
            "options = onnxruntime.SessionOptions()",
            *settings,
            f"session = onnxruntime.InferenceSession(path, options, {arguments})",
        )
        extensions = ["onnxruntime_extensions"] * (EXTENSIONS in options.get("custom_ops", ()))
        return Snippet("; ".join(statements), ("onnxruntime", *extensions))

    def run_call(self) -> Snippet:
        return Snippet(
            "names = [x.name for x in session.get_outputs()]\n"
            "feed = {x.name: inputs[x.name] for x in session.get_inputs()}\n"
            'halved = (x.name for x in session.get_inputs() if x.type == "tensor(float16)")\n'
            'feed.update((name, feed[name].astype("float16")) for name in halved)\n'
            "outputs = session.run(names, feed)"
        )

    def timed_call(self, options: OptionValues, threads: int) -> Snippet:
        load = self.call(
            {**options, "session": {"intra_op_num_threads": threads, **options.get("session", {})}}
        )
        feed = "feed = {x.name: inputs[x.name] for x in session.get_inputs()}"
        return Snippet(f"{load.code}\n{feed}\nrun = lambda: session.run(None, feed)", load.imports)

    def levels(self, stage: str, options: OptionValues) -> list[Remedy]:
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


def _settings(options: OptionValues) -> list[str]:
    found = []
    if level := options.get("optimization"):
        constant = "ORT_DISABLE_ALL" if level == "disabled" else f"ORT_ENABLE_{level.upper()}"
        found.append(f"options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.{constant}")
    for key, value in options.get("session", {}).items():
        if not key.isidentifier():
            text = str(int(value) if isinstance(value, bool) else value)
            found.append(f"options.add_session_config_entry({key!r}, {text!r})")
        elif str(value).startswith("ORT_"):
            found.append(f"options.{key} = getattr(type(options.{key}), {value!r})")
        else:
            found.append(f"options.{key} = {value!r}")
    for option, how in (("dimensions", "name"), ("denotations", "denotation")):
        sizes = options.get(option, {}).items()
        found += [f"options.add_free_dimension_override_by_{how}({x!r}, {size})" for x, size in sizes]
    for library in options.get("custom_ops", ()):
        path = "onnxruntime_extensions.get_library_path()" if library == EXTENSIONS else repr(library)
        found.append(f"options.register_custom_ops_library({path})")
    return found


ONNXRUNTIME = Onnxruntime()
