"""A stand-in for TensorRT 8.4 and CUDA's driver. The variable SCRIPT says what goes wrong, as JSON.

Its keys are `parse`, `build` and `run` for the model, and `trivial build` and `trivial run`. Each has the
lines to log before that step fails. `cuda` is the code that the driver returns after the model has run.
"""

import ctypes
import json
import os
from types import SimpleNamespace
from unittest.mock import MagicMock

__version__ = "8.4.3"
SCRIPT = json.loads(os.environ["SCRIPT"])
STREAM = 7
float32 = ActivationType = BuilderFlag = MagicMock()
NetworkDefinitionCreationFlag = SimpleNamespace(EXPLICIT_BATCH=0)


class Driver:
    code = 0

    def cuDeviceGetCount(self, count):
        count._obj.value = 1

    def cuStreamCreate(self, stream, flags):
        stream._obj.value = STREAM
        return Driver.code

    def __getattr__(self, name):
        return lambda *_: Driver.code


ctypes.CDLL = lambda name: Driver()


class ILogger:
    Severity = SimpleNamespace(ERROR=1, WARNING=2)


def goes_well(step, log):
    for line in SCRIPT.get(step, []):
        log.log(2 if line.startswith("[W]") else 1, line)
    return step not in SCRIPT


def Builder(log):
    def build(network, config):
        prefix = "trivial " if network.add_input.called else ""
        return prefix.encode() if goes_well(f"{prefix}build", log) else None

    return MagicMock(
        create_network=lambda flags: MagicMock(num_inputs=0, num_layers=0), build_serialized_network=build
    )


def OnnxParser(network, log):
    error = SimpleNamespace(desc=lambda: SCRIPT["parse"][-1], node=lambda: 0)
    return SimpleNamespace(
        parse_from_file=lambda path: goes_well("parse", log), num_errors=1, get_error=lambda at: error
    )


def Runtime(log):
    def open_engine(plan):
        def execute(pointers, stream):
            assert stream == STREAM
            Driver.code = 0 if plan else SCRIPT.get("cuda", 0)
            return goes_well(f"{plan.decode()}run", log)

        return SimpleNamespace(
            num_bindings=2,
            binding_is_input=lambda at: at == 0,
            get_binding_name="xy".__getitem__,
            get_binding_dtype=lambda at: "DataType.FLOAT",
            get_binding_shape=lambda at: (1, 4),
            create_execution_context=lambda: SimpleNamespace(
                get_binding_shape=lambda at: (1, 4), execute_async_v2=execute
            ),
        )

    return SimpleNamespace(deserialize_cuda_engine=open_engine)
