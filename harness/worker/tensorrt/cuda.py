"""The few calls of CUDA's driver API that run an engine, so that no binding has to be installed."""

import ctypes
import os
from typing import Any, List, Optional

from ..protocol import MachineFault

# The driver's codes that decide a verdict, in the words that TensorRT's log has for them.
_WORDS = {
    2: "out of memory",
    700: "an illegal memory access was encountered",
    715: "an illegal instruction was encountered",
    716: "misaligned address",
}


class Device:
    def __init__(self, driver: Any) -> None:
        self._driver = driver
        self.errors: List[str] = []
        """Every call that failed. TensorRT swallows the exceptions of those that it makes through us."""

    @classmethod
    def find(cls) -> "Optional[Device]":
        try:
            driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
        except OSError:
            return None
        count = ctypes.c_int()
        if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) or not count.value:
            return None
        return cls(driver)

    def _call(self, name: str, *arguments: Any) -> None:
        code = getattr(self._driver, name)(*arguments)
        if code:
            words = f"CUDA error {code}" + (f" ({_WORDS[code]})" if code in _WORDS else "")
            self.errors.append(words)
            raise MachineFault(f"{name} failed with {words}; check the GPU's memory and driver")

    def activate(self) -> None:
        """Use the context that TensorRT, through CUDA's runtime, uses."""
        context = ctypes.c_void_p()
        self._call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self._call("cuCtxSetCurrent", context)

    def allocate(self, size: int) -> int:
        """It is freed when the step's process ends."""
        pointer = ctypes.c_uint64()
        self._call("cuMemAlloc_v2", ctypes.byref(pointer), ctypes.c_size_t(max(size, 1)))
        return pointer.value

    def upload(self, array: Any) -> int:
        pointer = self.allocate(array.nbytes)
        source = ctypes.c_void_p(array.ctypes.data)
        self._call("cuMemcpyHtoD_v2", ctypes.c_uint64(pointer), source, ctypes.c_size_t(array.nbytes))
        return pointer

    def download(self, pointer: int, array: Any) -> Any:
        if array.nbytes:
            target = ctypes.c_void_p(array.ctypes.data)
            self._call("cuMemcpyDtoH_v2", target, ctypes.c_uint64(pointer), ctypes.c_size_t(array.nbytes))
        return array

    def new_stream(self) -> int:
        """On the default stream TensorRT adds waits of its own, which would count in every timing."""
        stream = ctypes.c_void_p()
        self._call("cuStreamCreate", ctypes.byref(stream), 0)  # With 0, its work begins after the uploads.
        return stream.value or 0

    def wait(self, stream: int) -> None:
        self._call("cuStreamSynchronize", ctypes.c_void_p(stream))
