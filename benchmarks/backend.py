"""onnx's backend node tests: one-node models with their right outputs, which show false alarms.

With their data, each verdict must be that of calling onnxruntime directly. Without it, no model
that passed may be NG.
"""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import uv

from harness.cache import Cache
from harness.envs.interpreters import Interpreters
from harness.envs.uv import Uv
from harness.index import config
from harness.report.loading import load_results
from harness.results.format import CellResult

_PINS = {"onnx": "1.17.0", "onnxruntime": "1.20.1", "numpy": "1.26.4"}
_PYTHON = "3.10"
_TOLERANCES = {"rtol": 1e-3, "atol": 1e-4}


def run(folder: Path, cache: Cache) -> None:
    python = _environment(folder / "backend-environment")
    script = Path(__file__).parent / "baselines" / "backend_directly.py"
    printed = subprocess.run([python, script, json.dumps(_TOLERANCES)], check=True, stdout=subprocess.PIPE)
    direct: dict[str, str] = json.loads(printed.stdout)
    models = [{"name": Path(test).name, "path": f"{test}/model.onnx"} for test in direct]
    status = {Path(test).name: found for test, found in direct.items()}

    with_data = [model | {"inputs": test} for model, test in zip(models, direct, strict=True)]
    cells = _cells(folder, cache, "backend-data", with_data, {"compare": _TOLERANCES})
    differing = [cell for cell in cells if cell.status != status[cell.model]]
    print(f"{len(cells)} backend tests with their data: {_counts(cells)}; {len(differing)} differ")
    for cell in differing:
        print(f"  {cell.model}: directly {status[cell.model]}, here {cell.status}: {cell.message[:200]}")

    cells = _cells(folder, cache, "backend-made-up", [x for x in models if status[x["name"]] == "OK"], {})
    print(f"the {len(cells)} that pass, with made-up inputs: {_counts(cells)}")
    for cell in (cell for cell in cells if cell.status == "NG"):
        print(f"  {cell.model}: {cell.message[:200]}")


def _environment(home: Path) -> Path:
    found = Interpreters(Uv(config.discover(), False), Cache(home.parent / "cache")).obtain(
        _PYTHON, download=True
    )
    python, pins = home / "bin" / "python", [f"{name}=={version}" for name, version in _PINS.items()]
    subprocess.run(
        [uv.find_uv_bin(), "venv", "-q", "--allow-existing", "--python", found.path, home], check=True
    )
    subprocess.run([uv.find_uv_bin(), "pip", "install", "-q", "--python", python, *pins], check=True)
    return python


def _cells(
    folder: Path, cache: Cache, name: str, models: list[dict[str, str]], options: object
) -> list[CellResult]:
    matrix, out = folder / f"{name}.yaml", folder / name
    content = {"python": _PYTHON, "models": models, "packages": _PINS, "options": options}
    matrix.write_text(json.dumps(content, indent=1))
    (out / "results.json").unlink(missing_ok=True)
    command = [sys.executable, "-m", "harness", "run", matrix, "--out", out, "--cache-dir", cache.root]
    subprocess.run(list(map(str, command)), check=False, stdout=subprocess.DEVNULL)
    return load_results(out).cells


def _counts(cells: list[CellResult]) -> str:
    counts = Counter(cell.status for cell in cells)
    return ", ".join(f"{counts[status]} {status}" for status in ("OK", "NG", "N/A"))
