"""Every command in the terminal, on the page and in summary.md works in the user's bad environment."""

import html
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import script
from uv import find_uv_bin

PROGRAMS = r"(?:pip|patch|cp|uv|onnx-matrix) "
SHAPES = "{}def area(x):\n    return x {} x\n"
CHECK = "import importlib\nassert importlib.import_module('lib.my shapes').area(3) == 9"
ENDS = "--python=3.10", "--", "python", "check.py"
JOBS = {
    "run": [("run", "matrix.yaml")],
    "bisect": [("bisect", "--good=good.txt", "--bad=bad.txt", "--explain", *ENDS)],
    "upgrade": [("upgrade", "--from=good.txt", "--to=bad.txt", "--explain", *ENDS)],
    "nightly": [("nightly", name, "--cache-size=9000GB") for name in ("first.yaml", "matrix.yaml")],
    "support": [("support", "--of=lib", *ENDS)],
}


@pytest.fixture
def project(tool, index):
    """lib 2.0 breaks the script. The user has 3.0, whose lines have moved, and 4.0 has the fix."""
    later = "def other():\n    return 'more'\n\n\n"
    for number, parts in enumerate([("", "*"), ("", "+"), (later, "+"), (later, "*")], 1):
        index.publish(
            "lib", f"{number}.0", f"2024-0{number}-01", more={"lib/my shapes.py": SHAPES.format(*parts)}
        )
    script(tool, CHECK)
    (tool.folder / "good.txt").write_text("lib==1.0\n"), (tool.folder / "bad.txt").write_text("lib==3.0\n")
    tool.write("first.yaml", test="python check.py", packages={"lib": "1.0"})
    tool.write(test="python check.py", packages={"lib": ["1.0", "3.0"]})


def printed(done):
    """Each command, with the folder in which the user is told to run it."""
    in_terminal = re.findall(rf"(?m)^ +({PROGRAMS}.*)", done.out.replace("\\\n", ""))
    page = (done.folder / "index.html").read_text()
    blocks = map(html.unescape, re.findall(r'(?s)<div class="code"><pre[^>]*><code>(.*?)</code>', page))
    cells = json.loads(re.search(r'(?s)id="data">(.*?)</script>', page)[1])[0]["cells"]
    in_reports = [
        *(text for text in blocks if re.match(PROGRAMS, text)),
        *(cell["command"] for cell in cells if cell.get("command")),
        *re.findall(r"(?s)```sh\n(.*?)\n```", (done.folder / "summary.md").read_text()),
    ]
    found = [(" ".join(text.partition("  #")[0].split()), done.folder.parent) for text in in_terminal]
    is_beside = re.compile(r"< '?patches/|-r constraints.txt").search
    return dict.fromkeys(
        [*found, *((x, done.folder if is_beside(x) else done.folder.parent) for x in in_reports)]
    )


@pytest.mark.parametrize("job", JOBS)
def test_every_printed_command_works(tool, index, project, tmp_path_factory, job):
    def shell(line, folder=tool.folder):
        return subprocess.run(["bash", "-c", line], cwd=folder, env=env, capture_output=True, text=True)

    *_, done = (tool(*words) for words in JOBS[job])
    venv, ours = tmp_path_factory.mktemp("venv"), Path(sys.executable).parent
    env = tool.env | {"PATH": os.pathsep.join(map(str, [venv / "bin", ours, tool.env["PATH"]]))}
    env |= {"PIP_INDEX_URL": index.url, "ONNX_MATRIX_CACHE": str(tool.cache), "UV_LINK_MODE": "copy"}
    assert shell(f"{find_uv_bin()} venv --seed --python {sys.executable} {venv}").returncode == 0
    commands = printed(done)
    shutil.copytree(tool.folder, saved := tmp_path_factory.mktemp("saved") / "project")
    assert commands
    for command, folder in commands:
        shutil.copytree(saved, tool.folder, dirs_exist_ok=True)
        if command.startswith("onnx-matrix"):
            ended = shell(command, folder)
            assert ended.returncode in (0, 1), (command, ended.stderr)
            assert "index.html" in ended.stdout, command
            continue
        shell(f"{find_uv_bin()} pip install --reinstall --python {venv} lib==3.0")
        assert shell("python -B check.py").returncode == 1
        ended = shell(command, folder)
        assert ended.returncode == 0, (command, ended.stdout, ended.stderr)
        assert shell("python -B check.py").returncode == 0, command


def test_one_finding_with_its_cause_takes_at_most_twenty_lines(tool, project):
    done = tool(*JOBS["bisect"][0])
    assert len(done.out.splitlines()) <= 20
    assert "cause    lib/my shapes.py, area" in done.out
    assert "pip install lib==2.0" not in done.out
    assert done.findings[0]["source"]["patch_for"] == "3.0"
