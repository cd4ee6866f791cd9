"""Start whichever TensorRT is installed, and build engines with it."""

import importlib
import importlib.util
import os
import re
from typing import Any, Dict, List, Optional

from ..protocol import GPU_ADVICE, MachineFault, Untestable
from .cuda import Device
from .errors import NO_MEMORY


class Session:
    def __init__(self, options: Dict[str, Any]) -> None:
        self.options = options
        # Where the release is a source stub, only the module that the stub would wrap is installed.
        name = "tensorrt_rtx" if options["rtx"] else "tensorrt"
        trt = importlib.import_module(name if importlib.util.find_spec(name) else name + "_bindings")
        self.trt: Any = trt
        self.log = _native_log(trt) if int(trt.__version__.split(".")[0]) == 7 else _python_log(trt)
        self.device = Device.find()
        if self.device:
            self.device.activate()
            if hasattr(trt, "init_libnvinfer_plugins"):
                trt.init_libnvinfer_plugins(self.log, "")

    def errors(self) -> List[str]:
        """What TensorRT and CUDA have complained of since `forget_errors`."""
        return [*self.log.errors, *(self.device.errors if self.device else ())]

    def forget_errors(self) -> None:
        del self.log.errors[:]

    def builder(self) -> Any:
        try:
            return self.trt.Builder(self.log)
        except Exception as error:  # TypeError: pybind11::init(): factory function returned nullptr
            if not self.device:
                raise no_gpu("this TensorRT", "tensorrt-rtx-cu12 builds without one") from None
            reason = next(iter(self.errors()), error)
            raise MachineFault(f"this TensorRT did not start; check the GPU's driver: {reason}") from None

    def network(self, builder: Any) -> Any:
        # The flag is needed by 7 and 8, ignored by 10, and gone in 11 and RTX.
        explicit = getattr(self.trt.NetworkDefinitionCreationFlag, "EXPLICIT_BATCH", None)
        return builder.create_network(0 if explicit is None else 1 << int(explicit))

    def config(self, builder: Any) -> Any:
        trt, config = self.trt, builder.create_builder_config()
        workspace = int(self.options.get("workspace", 0) * 2**20)
        if not hasattr(config, "set_memory_pool_limit"):  # Before 8.4, where the default is none at all.
            config.max_workspace_size = workspace or 1 << 30
        elif workspace:
            config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, workspace)
        precision = self.options.get("precision", "fp32")
        if precision != "fp32":
            if not hasattr(trt.BuilderFlag, precision.upper()):
                cure = "it follows the model's types; convert the model"
                raise Untestable(f"this TensorRT has no {precision} switch: {cure}")
            config.set_flag(getattr(trt.BuilderFlag, precision.upper()))
        # TF32 is on by default, and far coarser than fp32.
        if precision != "tf32" and hasattr(trt.BuilderFlag, "TF32"):
            config.clear_flag(trt.BuilderFlag.TF32)
        if not self.device and hasattr(trt, "ComputeCapability"):  # RTX builds for a named GPU without one.
            config.num_compute_capabilities = 1
            config.set_compute_capability(trt.ComputeCapability.SM86, 0)
        return config

    def build(self, builder: Any, network: Any, config: Any) -> Optional[bytes]:
        self.forget_errors()
        if hasattr(builder, "build_serialized_network"):  # From 8.
            plan = builder.build_serialized_network(network, config)
        else:
            engine = builder.build_engine(network, config)
            plan = None if engine is None else engine.serialize()
        return None if plan is None else bytes(memoryview(plan))

    def build_trivial_network(self, builder: Any) -> bytes:
        """A Relu from `x` of shape [1, 4]. Where that cannot be built, no model is to blame."""
        network = self.network(builder)
        given = network.add_input("x", self.trt.float32, (1, 4))
        network.mark_output(network.add_activation(given, self.trt.ActivationType.RELU).get_output(0))
        plan = self.build(builder, network, self.config(builder))
        if plan is None:
            raise MachineFault(
                "this TensorRT cannot build even a trivial network here; check that it supports the GPU, "
                f"and that the GPU has free memory: {next(iter(self.errors()), 'see the log')}"
            )
        return plan


def no_gpu(what: str, cure: str) -> Untestable:
    words = f"{what} needs an NVIDIA GPU and its driver, and none was found"
    # A container's GPU comes and goes with the engine's set-up, which is no part of a step's key.
    advice = os.environ.get(GPU_ADVICE)
    return MachineFault(f"{words}; {advice}") if advice else Untestable(f"{words}; {cure}")


def _python_log(trt: Any) -> Any:
    class Log(trt.ILogger):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.errors: List[str] = []

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.WARNING):
                print(f"[{str(severity).rpartition('.')[2]}] {message}")
                # The builder only warns when it skips a kernel for want of memory, and then finds none.
                if int(severity) <= int(trt.ILogger.Severity.ERROR) or NO_MEMORY.search(message):
                    self.errors.append(message.strip())

    return Log()


def _native_log(trt: Any) -> Any:
    """7 cannot call a logger written in Python, so its errors are read back from what it printed."""
    path = os.path.abspath("tensorrt.log")

    class Errors:
        def __iter__(self) -> Any:
            with open(path, errors="replace") as file:
                text = file.read()
            print(text)
            return iter(re.findall(r"ERROR: (.*)", text))

        def __delitem__(self, _: slice) -> None:
            os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)

    class Log(trt.Logger):  # type: ignore[misc]
        errors = Errors()

    log = Log(trt.Logger.WARNING)
    del log.errors[:]
    return log
