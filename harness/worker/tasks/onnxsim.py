"""onnxsim, also published as onnx-simplifier."""

import contextlib
import itertools
import os
import re
from typing import Dict, List

import onnx

# First, because onnxsim runs `pip install onnxruntime` on import if it is missing.
import onnxruntime  # noqa: F401
import onnxsim

from ..protocol import StageFailed, Task
from ..tools import binaries, keywords, model_files
from ..tools.trivial import TRIVIAL_MODEL


def simplify(task: Task) -> None:
    keywords.accepted(onnxsim.simplify, task.options, "onnxsim")
    model, agreed = onnxsim.simplify(model_files.read(task), **task.options)
    skipped = task.options.get("skipped_optimizers")
    if skipped:  # onnxsim ignores unknown names without a word.
        known = {spelling for group in _passes().values() for spelling in group}
        unknown = [name for name in skipped if name not in known]
        if unknown and known:
            task.notes.append("skipped_optimizers: onnxsim seems to have no pass " + ", ".join(unknown))
    if not agreed:
        raise StageFailed("CheckFailed", "onnxsim's own check of the simplified model failed")
    model_files.write(task, model)


def passes(task: Task) -> None:
    with contextlib.suppress(Exception):  # 0.8.1 registers its own passes only when it first simplifies.
        onnxsim.simplify(onnx.load_from_string(TRIVIAL_MODEL))
    task.details["passes"] = _passes()


def _passes() -> Dict[str, List[str]]:
    """Each pass, with the spellings that its name may have, the likeliest first."""
    native = getattr(onnxsim, "onnxsim_cpp2py_export", None)
    if hasattr(native, "_list_optimizers"):  # Absent up to 0.5.0, present in 0.6.5.
        return {name: [name] for name in native._list_optimizers()}  # type: ignore[union-attr]
    # The compiler has inlined the names, but each pass's C++ class is still in the type
    # information: as GCC and Clang write it, or as MSVC does.
    folder = os.path.dirname(onnxsim.__file__)
    classes = binaries.find(folder, rb"12optimization\d+([A-Z][A-Za-z0-9]+)E\x00")
    classes += binaries.find(folder, rb"\.\?A[UV]([A-Za-z0-9]+)@optimization@")
    groups = [_spellings(name) for name in classes if not re.search("Pass|Analysis|Based", name)]
    return {group[0]: group for group in groups}


def _spellings(class_name: str) -> List[str]:
    """FuseMatMulAdd may be fuse_mat_mul_add, fuse_matmul_add, and so on."""
    first, *rest = [word.lower() for word in re.findall("[A-Z]+(?![a-z])|[A-Z][a-z0-9]*", class_name)]
    joints = [joint for joint in itertools.product(("_", ""), repeat=len(rest)) if joint.count("") < 3]
    return [first + "".join(a + b for a, b in zip(joint, rest)) for joint in joints]
