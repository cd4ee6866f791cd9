"""The command `init`."""

import json
import os
import shlex
from pathlib import Path

from harness.cache import Cache
from harness.cli import flags
from harness.errors import InputError
from harness.index import config
from harness.index.catalogue import Index, today
from harness.jobs import starter
from harness.spec.model_files import is_model
from harness.stages.registry import SIMPLIFIERS

_STARTER = """\
# Every model is tested under every combination of the versions below.

# A list makes Python an axis.
python: "{python}"

# Unpinned packages, `latest` and ranges as on this day.
# Without it, each release gets the dependencies of its own time.
# as_of: {today}

models:
{models}
  # - faster_rcnn_r50_fpn          # a shipped recipe; or your own, as my_recipe.py
  # - path: detector.onnx
  #   inputs: inputs.npz           # default: seeded values
  #   expected: expected.npz       # default: the unsimplified model's outputs

# A version, a range in quotes (">=1.20,<1.23"), latest, a wheel's URL or path,
# or, for a simplifier, skip. These are {origin}.
packages:
{packages}

# Limits on other packages.
# constraints: ["numpy<2"]

# stages: [export, simplify, check, load, run, compare]

# options:
#   load: {{optimization: all}}
#   compare: {{rtol: 1e-3, atol: 1e-4}}

# Failures that are still run and shown, but do not fail the job.
# known:
#   - {{message: Dimension could not be inferred, when: {{onnxsim: ">=0.4.31"}}}}
"""


def execute(request: flags.InitFlags) -> None:
    path = Path(request.file)
    if os.path.lexists(path) or not path.absolute().parent.is_dir():
        cause = (
            "already exists, and is left as it is" if os.path.lexists(path) else "is in no folder that exists"
        )
        raise InputError(f"{path} {cause}", "name another file: onnx-matrix init FILE")
    found = sorted(model.name for model in path.parent.iterdir() if is_model(model))
    chosen = starter.choose(path.parent, Index(config.discover(), Cache.at(request.cache_dir), offline=False))
    axes = [f"  {name}: [{', '.join(values)}]" for name, values in chosen.axes.items()]
    axes += [] if SIMPLIFIERS.keys() & chosen.axes.keys() else ["  # onnxsim: [skip, latest]"]
    parts = {"python": chosen.python, "origin": chosen.origin, "today": today(), "packages": "\n".join(axes)}
    entries = [f"  - path: {json.dumps(name, ensure_ascii=False)}" for name in found]
    example = "  - reshape_chain                  # a shipped example of three nodes"
    with path.open("x", encoding="utf-8") as file:
        file.write(_STARTER.format(models="\n".join(entries) or example, **parts))
    print(f"Wrote {path}. Its versions are {chosen.origin}.")
    print(f"Edit it, then: onnx-matrix run {shlex.quote(str(path))}")
