"""The script behind both baselines: take each model through the stages, in a process of its own.

Usage: cell.py SET.json [--warm | MODEL]. It writes the statuses to SET.out.
"""

import importlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any


def recipe(model: dict[str, Any]) -> Any:
    path = Path(model["recipe"])
    sys.path.insert(0, str(path.parent))
    return importlib.import_module(path.stem)


def test(model: dict[str, Any], stages: list[str], folder: str) -> None:
    import numpy as np
    import onnxruntime

    path = model.get("path", f"{folder}/model.onnx")
    if "recipe" in model:
        inputs, forward = recipe(model).export(path, **model["options"])
    else:
        inputs, forward = dict(np.load(*model["inputs"])), lambda _: dict(np.load(*model["expected"]))
    if "simplify" in stages:
        import onnx
        import onnxsim

        simplified, _ = onnxsim.simplify(onnx.load(path))
        onnx.save(simplified, path := f"{folder}/simplified.onnx")
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    if "compare" in stages:
        expected = forward(inputs)
        for ours, theirs in zip(session.run(list(expected), inputs), expected.values(), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)


def main() -> None:
    path = Path(sys.argv[1])
    described = json.loads(path.read_text())
    models, stages = described["models"], described["stages"]
    if sys.argv[2:] == ["--warm"]:  # Leave compiled modules behind, as an earlier run would have.
        for name in ("onnxruntime", *(["onnxsim"] if "simplify" in stages else [])):
            importlib.import_module(name)
        for model in models.values():
            if "recipe" in model:
                recipe(model)
    elif sys.argv[2:]:
        with tempfile.TemporaryDirectory() as folder:
            test(models[sys.argv[2]], stages, folder)
    else:
        codes = {name: subprocess.run([sys.executable, __file__, path, name]).returncode for name in models}
        path.with_suffix(".out").write_text(
            json.dumps({name: "NG" if code else "OK" for name, code in codes.items()})
        )


if __name__ == "__main__":
    main()
