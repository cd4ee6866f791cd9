"""Find the recipes and matrices that come with the package."""

import os
from pathlib import Path

from harness.errors import InputError, nearest

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries them inside the package; a checkout has them beside it.
_ROOT = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent
RECIPES = _ROOT / "models"
MATRICES = _ROOT / "matrices"


def find_matrix(name: str) -> Path:
    """A file, or else a shipped matrix by its stem or as the checkout names it."""
    if name.lower().endswith((".onnx", ".ort")):
        raise InputError(f"{name} is a model, not a matrix", "`onnx-matrix init` writes a matrix for it")
    if os.path.isfile(name):
        return Path(name)
    stems = sorted(path.stem for path in MATRICES.glob("*.yaml"))
    for stem in stems:
        if name in (stem, f"matrices/{stem}.yaml"):
            return MATRICES / f"{stem}.yaml"
    raise InputError(
        f"{name}: no such matrix file, and no shipped matrix of that name",
        nearest(
            name, [*stems, *(str(x) for kind in ("*.y*ml", "*.onnx") for x in Path(name).parent.glob(kind))]
        ),
    )
