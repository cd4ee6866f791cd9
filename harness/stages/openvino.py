"""OpenVINO, on the processor."""

from typing import ClassVar

from harness.stages.base import OptionValues, Runtime, Snippet
from harness.stages.options import Section

_PRECISION = "INFERENCE_PRECISION_HINT"
_CORE = """\
if not hasattr(openvino, "Core"):  # Before 2023.1.
    import openvino.runtime as openvino
core = openvino.Core()"""


class OpenvinoOptions(Section):
    config: dict[str, str] | None = None
    """OpenVINO's properties. INFERENCE_PRECISION_HINT is f32 unless it is given here."""


class Openvino(Runtime):
    name = "openvino"
    packages = ("openvino",)
    excludes = ("openvino-telemetry",)
    options = OpenvinoOptions
    defaults: ClassVar[OptionValues] = {"config": {}}
    variables = ("OV_", "ONEDNN_", "DNNL_")
    by_request = True
    reports_own_version = False

    def rounds_to(self, options: OptionValues) -> str:
        return {"f16": "float16", "bf16": "bfloat16"}.get(options.get("config", {}).get(_PRECISION, ""), "")

    def call(self, options: OptionValues) -> Snippet:
        config = {_PRECISION: "f32", **options.get("config", {})}
        return Snippet(f'{_CORE}\nsession = core.compile_model(path, "CPU", {config!r})', ("openvino",))

    def run_call(self) -> Snippet:
        return Snippet(
            "results = session.create_infer_request().infer(dict(enumerate(inputs.values())))\n"
            "names = OUTPUT_NAMES\noutputs = [results[x] for x in session.outputs]"
        )

    def timed_call(self, options: OptionValues, threads: int) -> Snippet:
        load = self.call({"config": {"INFERENCE_NUM_THREADS": str(threads), **options.get("config", {})}})
        return Snippet(f"{load.code}\nrun = lambda: session(inputs)", load.imports)
