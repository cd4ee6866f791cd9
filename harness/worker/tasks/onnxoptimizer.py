"""onnxoptimizer, with its fusion and elimination passes."""

import onnxoptimizer

from ..protocol import Task
from ..tools import model_files


def simplify(task: Task) -> None:
    skipped = task.options.get("skipped_optimizers", [])
    chosen = [name for name in onnxoptimizer.get_fuse_and_elimination_passes() if name not in skipped]
    model_files.write(task, onnxoptimizer.optimize(model_files.read(task), chosen))


def passes(task: Task) -> None:
    task.details["passes"] = {name: [name] for name in onnxoptimizer.get_fuse_and_elimination_passes()}
