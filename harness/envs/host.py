"""Describe this machine for the results and for the keys of stored steps."""

import contextlib
import functools
import importlib.metadata
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

from harness import files, process
from harness.results.format import Host


@functools.cache
def gpu() -> str:
    """The GPUs and their driver; nothing where there is none."""
    if not (command := shutil.which("nvidia-smi")):
        return ""
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        done = process.run([command, "--query-gpu=name,driver_version", "--format=csv,noheader"], timeout=30)
        if done.returncode == 0:
            return "; ".join(done.stdout.strip().splitlines())
    return ""


@functools.cache
def system_state() -> str:
    """Changes when a system library or a driver is installed, which may cure an N/A."""
    libraries = Path("/etc/ld.so.cache")
    changed = libraries.stat().st_mtime_ns if libraries.exists() else 0
    variables = [os.environ.get(name) for name in ("LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES")]
    return files.digest([changed, variables, platform.release()])[:16]


def describe_host() -> Host:
    processor = platform.machine()
    with contextlib.suppress(OSError):
        if named := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            processor = named[1]
    system = " ".join(filter(None, (platform.system(), platform.machine(), *platform.libc_ver())))
    return Host(
        platform=system, processor=processor, gpu=gpu(), tool=importlib.metadata.version("onnx-matrix")
    )
