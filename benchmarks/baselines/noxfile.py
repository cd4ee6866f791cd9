"""What a user would write instead of onnx-matrix: a session for each set of versions."""

import os
from pathlib import Path

import nox

SETS = Path(os.environ["BENCH_SETS"])


@nox.session(venv_backend="uv", python=os.environ["BENCH_PYTHON"], reuse_venv=True, allow_parallel=True)
@nox.parametrize("name", [nox.param(path.stem, id=path.stem) for path in sorted(SETS.glob("*.txt"))])
def cells(session: nox.Session, name: str) -> None:
    session.install("-r", str(SETS / f"{name}.txt"), "--no-deps")
    session.run("python", "cell.py", str(SETS / f"{name}.json"), *session.posargs)
