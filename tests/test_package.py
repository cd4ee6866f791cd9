"""The package as users install it."""

import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import graphs
import pytest
import uv

import harness
import onnx_matrix

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_shipped_matrix_runs_outside_the_checkout(tool, source):
    def call(*words, **how):
        return subprocess.run(list(map(str, words)), check=True, capture_output=True, text=True, **how)

    copy = tool.folder / "source"
    for name in ("harness", "models", "matrices"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", "onnx_matrix.py"):
        shutil.copy(ROOT / name, copy)
    if source == "wheel":
        call(uv.find_uv_bin(), "build", "--out-dir", tool.folder, copy)
        (target,) = tool.folder.glob("*.whl")
    else:
        call("git", "init", cwd=copy), call("git", "add", ".", cwd=copy)
        call(
            "git",
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.org",
            "commit",
            "-m",
            "all",
            cwd=copy,
        )
        target = f"git+{copy.as_uri()}"
    call(uv.find_uv_bin(), "venv", "-p", sys.executable, tool.folder / "venv")
    call(
        uv.find_uv_bin(),
        "pip",
        "install",
        "-p",
        tool.folder / "venv",
        "-c",
        ROOT / "requirements.lock",
        target,
    )
    shutil.rmtree(copy)
    command = tool.folder / "venv/bin/onnx-matrix", "run", "quick", "--cache-dir", tool.cache
    done = call(*command, cwd=tool.folder, env=tool.env)
    assert "last good 0.4.30, first bad 0.4.31" in done.stdout
    assert (tool.folder / "reports" / "quick" / "index.html").stat().st_size > 10_000
    call(tool.folder / "venv/bin/python", "-c", "from onnx_matrix import run", cwd=tool.folder)


def test_the_public_names():
    assert onnx_matrix.__all__ == ["Result", "bisect", "explain", "read_results", "run", "support", "upgrade"]


def test_a_matrix_runs_from_python(tool, capfd, monkeypatch):
    for name, value in tool.env.items():
        monkeypatch.setenv(name, value)
    matrix = tool.folder / tool.write(models=[graphs.padded_pool(tool.folder)], packages=graphs.PINS)
    cells = onnx_matrix.run(matrix, cache_dir=tool.cache)
    plain = onnx_matrix.run(matrix, cache_dir=tool.cache, options={"load.optimization": "disabled"})
    assert ([*cells.status, *plain.status], capfd.readouterr().out) == (["NG", "OK"], "")
    with pytest.raises(ValueError, match="no such matrix"):
        onnx_matrix.run("absent.yaml")


@pytest.mark.parametrize(
    "wrong", [{"options": ["load.optimization=disabled"]}, {"command": ["x", "SECRET", {}]}]
)
def test_a_wrong_argument_does_not_show_the_command(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))) as raised:
        onnx_matrix.bisect(**{"good": "a.txt", "bad": "b.txt", "command": ["x", "--token", "SECRET"]} | wrong)
    assert "SECRET" not in str(raised.value)


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "harness", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, imported & {"pydantic", "onnx", "pandas", "rich", "jinja2"}) == (0, set())


def test_no_two_public_types_share_a_name():
    source = "".join(path.read_text() for path in Path(harness.__file__).parent.rglob("*.py"))
    names = Counter(re.findall(r"^(?:class )?([A-Z][a-z]\w*)(?: =|[:(])", source, re.MULTILINE))
    assert [name for name, count in names.items() if count > 1] == []
