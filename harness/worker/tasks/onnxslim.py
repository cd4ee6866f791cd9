"""onnxslim."""

from typing import Any, Dict, List

import onnxruntime  # noqa: F401  Without it onnxslim leaves constants unfolded, and says nothing.
import onnxslim
import onnxslim.core

from ..protocol import StageFailed, Task
from ..tools import keywords, model_files


def simplify(task: Task) -> None:
    """onnxslim ignores a keyword that it does not know, so each option is checked against the release."""
    options: Dict[str, Any] = {}
    skipped = list(task.options.get("skip_optimizations", ()))
    if task.options.get("skip_shape_inference"):
        options["no_shape_infer"] = True
    if task.options.get("skip_constant_folding") and _optimizations():
        skipped.append("constant_folding")
    elif task.options.get("skip_constant_folding"):
        options["no_constant_folding"] = True
    for key, names, known in (
        ("skip_optimizations", skipped, _optimizations),
        ("skip_fusion_patterns", task.options.get("skip_fusion_patterns", []), _patterns),
    ):
        for name in (x for x in names if x not in known()):
            raise keywords.lacks("onnxslim", f"{name} for {key}")
        options.update({key: names} if names else {})
    model = onnxslim.slim(model_files.read(task), **options)
    if model is None:
        raise StageFailed("NoModel", "onnxslim returned no model")
    model_files.write(task, model)


def optimizations(task: Task) -> None:
    task.details["passes"] = {name: [name] for name in _optimizations()}


def patterns(task: Task) -> None:
    task.details["passes"] = {name: [name] for name in _patterns()}


def _optimizations() -> List[str]:
    settings = getattr(getattr(onnxslim.core, "optimization", None), "OptimizationSettings", None)
    return list(settings.keys()) if settings else []


def _patterns() -> List[str]:
    return list(getattr(onnxslim, "DEFAULT_FUSION_PATTERNS", ()))
