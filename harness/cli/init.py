"""Write a commented starter matrix."""

import argparse
import json
import os
import shlex
import sys
from pathlib import Path

from harness.errors import InputError

_STARTER = """\
# Every model is tested under every combination of the versions below.

# A list makes Python an axis.
python: "3.10"

# Unpinned packages, `latest` and ranges as on this day.
# Without it, each release gets the dependencies of its own time.
# as_of: 2024-12-04

models:
{models}
  # - faster_rcnn_r50_fpn          # a shipped recipe; or your own, as my_recipe.py
  # - path: detector.onnx
  #   inputs: inputs.npz           # default: seeded values
  #   expected: expected.npz       # default: the unsimplified model's outputs

# A version, a range in quotes (">=0.4.30,<=0.4.36"), latest, a wheel's URL or path,
# or, for a simplifier, skip.
packages:
  onnx: 1.16.0
  onnxruntime: 1.20.0
  onnxsim: [skip, 0.4.30, 0.4.36]

# Limits on other packages.
constraints: ["numpy<2"]

# stages: [export, simplify, check, load, run, compare]

# options:
#   load: {{optimization: all}}
#   compare: {{rtol: 1e-3, atol: 1e-4}}

# Failures that are still run and shown, but do not fail the job.
# known:
#   - {{message: Dimension could not be inferred, when: {{onnxsim: ">=0.4.31"}}}}
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", default="matrix.yaml", metavar="FILE", help="default: matrix.yaml")


def execute(arguments: argparse.Namespace) -> int:
    path = Path(arguments.file)
    if os.path.lexists(path) or not path.absolute().parent.is_dir():
        cause = (
            "already exists, and is left as it is" if os.path.lexists(path) else "is in no folder that exists"
        )
        raise InputError(f"{path} {cause}", "name another file: onnx-matrix init FILE")
    found = sorted(model.name for model in path.parent.glob("*.onnx"))
    entries = [f"  - path: {json.dumps(name, ensure_ascii=False)}" for name in found]
    example = "  - reshape_chain                  # a shipped example of three nodes"
    with path.open("x", encoding="utf-8") as file:
        file.write(_STARTER.format(models="\n".join(entries) or example))
    sys.stdout.write(f"Wrote {path}. Edit it, then: onnx-matrix run {shlex.quote(str(path))}\n")
    return 0
