"""TensorRT and TensorRT-RTX. Load parses the model and builds an engine, and run executes that."""

import functools
import sys
from typing import Annotated, Any, Literal

from packaging.version import Version
from pydantic import model_validator

from harness.stages.base import OptionValues, Runtime, Snippet
from harness.stages.options import Lower, Positive, Section, Shape

_BUILDS = ("cu11", "cu12", "cu13", "rtx", "rtx-cu12", "rtx-cu13")
_BUILD_SCRIPT = """\
for name in ("tensorrt", "tensorrt_rtx_bindings", "tensorrt_bindings"):
    try:
        trt = __import__(name)
        break
    except ImportError:
        continue
logger = trt.Logger(trt.Logger.WARNING)
builder = trt.Builder(logger)
network = builder.create_network(int(hasattr(trt.NetworkDefinitionCreationFlag, "EXPLICIT_BATCH")))
parser = trt.OnnxParser(network, logger)
assert parser.parse_from_file(path), [parser.get_error(n).desc() for n in range(parser.num_errors)]
config, profile = builder.create_builder_config(), builder.create_optimization_profile()
for tensor in map(network.get_input, range(network.num_inputs)):
    profile.set_shape(tensor.name, *([size if dim < 0 else dim for dim in tensor.shape] for size in (1, 2, 4)))
config.add_optimization_profile(profile)
if name == "tensorrt_rtx_bindings":  # With a named target, it builds without a GPU.
    config.num_compute_capabilities = 1
    config.set_compute_capability(trt.ComputeCapability.SM86, 0)
assert builder.build_serialized_network(network, config), "the build failed"
print("outputs:", [network.get_output(n).shape for n in range(network.num_outputs)])"""  # noqa: E501


class Profile(Section):
    min: Shape
    opt: Shape
    max: Shape

    @model_validator(mode="after")
    def _ordered(self) -> "Profile":
        axes = zip(self.min, self.opt, self.max, strict=False)
        if not len(self.min) == len(self.opt) == len(self.max) or any(not a <= b <= c for a, b, c in axes):
            raise ValueError("min, opt and max need the same rank, and min <= opt <= max on every axis")
        return self


class TensorrtOptions(Section):
    profile: dict[str, Profile] | None = None
    """TensorRT's optimisation profile, by input."""
    workspace: Positive | None = None
    """TensorRT's workspace, in megabytes."""
    precision: Annotated[Literal["fp32", "tf32", "fp16"], Lower] | None = None
    """What TensorRT may compute in; the default is fp32."""


class Tensorrt(Runtime):
    name = "tensorrt"
    packages = ("tensorrt", *(f"tensorrt-{build}" for build in _BUILDS))
    options = TensorrtOptions
    variables = ("TRT_", "NVIDIA_TF32_OVERRIDE")
    builds_engine = True
    reports_own_version = False

    def needs_gpu(self, options: OptionValues) -> bool:
        return True

    def package_options(self, package: str) -> dict[str, Any]:
        return {"rtx": "rtx" in package, "standard_operators": _standard_operators()}

    def call(self, options: OptionValues) -> Snippet:
        return Snippet(_BUILD_SCRIPT)


@functools.cache
def _standard_operators() -> list[str]:
    """The worker cannot list them, since onnx need not be installed beside TensorRT."""
    import onnx.defs

    return sorted({x.name for x in onnx.defs.get_all_schemas() if x.domain in ("", "ai.onnx.ml")})


def has_stubs(package: str) -> bool:
    """From 8.6.1, TensorRT is a source stub that pulls in the wheels STEM-bindings and STEM-libs."""
    return package in Tensorrt.packages


def wheel_stem(package: str, version: Version) -> str:
    """The STEM whose wheels this release's stub asks for."""
    if "-cu" in package or (package == "tensorrt" and version.major < 10):
        return package
    first_for_cuda_13 = Version("10.13.3" if sys.platform == "win32" else "10.13.2")
    return f"{package}-cu12" if package == "tensorrt" and version < first_for_cuda_13 else f"{package}-cu13"


def is_part(package: str) -> bool:
    """Whether the package is one of a stub's wheels, whose version only changes with the stub's."""
    stem, _, ending = package.rpartition("-")
    return ending in ("bindings", "libs") and has_stubs(stem)
