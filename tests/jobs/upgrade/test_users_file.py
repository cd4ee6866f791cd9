"""An upgrade is the one that the user's tool would make, and ends in the user's file."""

import os
import re
import subprocess
import sys
from pathlib import Path

import filelock
import graphs
import pytest
from helpers import ends, script
from local_index import source_tree
from uv import find_uv_bin

from harness import files
from harness.jobs.upgrade import requirements_file

CHECK = "import lib, other\nassert lib.N != 3"


@pytest.fixture
def publish(index):
    """The releases after the first come only when it is called."""

    def later():
        for number in (2, 3):
            index.publish("lib", f"{number}.0", source=f"N = {number}", requires=["fresh"])
            index.publish("other", f"{number}.0")
            index.publish("capped", f"{number}.0")

    index.publish("lib", "1.0", source="N = 1", requires=["helper"])
    for name in ("other", "helper", "fresh", "capped"):
        index.publish(name, "1.0")
    return later


def uv(tool, *words):
    tool.env["PATH"] = f"{Path(find_uv_bin()).parent}{os.pathsep}{tool.env['PATH']}"
    env = {name: value for name, value in tool.env.items() if name != "VIRTUAL_ENV"}
    done = subprocess.run([find_uv_bin(), *words], cwd=tool.folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def project(tool, *requirements):
    head = '[project]\nname = "app"\nversion = "0"\nrequires-python = ">=3.10"\n'
    (tool.folder / "pyproject.toml").write_text(f"{head}dependencies = {list(requirements)!r}\n")
    uv(tool, "lock")


def test_a_uv_lock_gets_the_measured_set_and_uv_installs_just_that(tool, publish):
    project(tool, "lib", "other", "capped<3")
    publish()
    done = tool("upgrade", "--from", "uv.lock", "--write", "--", *script(tool, CHECK))
    assert done.code == 1
    assert done.results["applied"]["caps"] == ["lib<3.0"]
    for words in ("adds fresh", "drops helper", "hold back capped at 2.0"):
        assert words in done.words
    uv(tool, "sync", "--locked", "--python", sys.executable)
    assert uv(tool, "pip", "freeze").split() == ["capped==2.0", "fresh==1.0", "lib==2.0", "other==3.0"]


def test_a_package_that_the_upgrade_drops_is_missed_and_the_lock_stays(tool, publish):
    project(tool, "lib")
    before = (tool.folder / "uv.lock").read_bytes()
    publish()
    done = tool("upgrade", "--from", "uv.lock", "--write", "--", *script(tool, "import helper"))
    assert (done.code, done.findings[0]["package"]) == (1, "helper")
    assert "went with this upgrade: lib 1.0 → 3.0. Declare it" in done.words
    assert (tool.folder / "uv.lock").read_bytes() == before


def test_a_compiled_file_keeps_its_comments_and_gets_new_hashes(tool, publish):
    (tool.folder / "requirements.in").write_text("lib\nother\ncapped<3\n")
    uv(tool, "pip", "compile", "requirements.in", "--generate-hashes", "-o", "requirements.txt")
    before = (tool.folder / "requirements.txt").read_text()
    publish()
    done = tool("upgrade", "--from", "requirements.txt", "--", *script(tool, CHECK))
    upgraded = done.folder / "upgraded" / "requirements.txt"
    assert (tool.folder / "requirements.txt").read_text() == before
    assert upgraded.read_text().startswith(before[: before.index("capped==")])
    uv(tool, "venv", "--python", sys.executable)
    uv(tool, "pip", "install", "--require-hashes", "-r", upgraded)
    assert uv(tool, "pip", "freeze").split() == ["capped==2.0", "fresh==1.0", "lib==2.0", "other==3.0"]


@pytest.mark.parametrize("line", ["lib==1.0,<3", "lib==1.0\nlib<3"])
def test_a_cap_in_a_plain_list_holds_the_upgrade_back(tool, publish, line):
    (file := tool.folder / "requirements.txt").write_text(f"{line}\nother==1.0\n")
    publish()
    done = tool("upgrade", "--from", file.name, "--write", "--", *script(tool, CHECK))
    assert (done.code, "hold back lib at 2.0" in done.words) == (0, True)
    assert file.read_text() == f"{line.replace('1.0', '2.0')}\nother==3.0\n"


def test_a_file_is_not_written_with_a_version_that_its_own_range_excludes(tool, publish):
    (file := tool.folder / "requirements.txt").write_text("other<2\n")
    publish()
    done = tool(
        "upgrade", "--from", file.name, "--to=other==3.0", "--write", "--", *script(tool, "import other")
    )
    assert "it asks for other<2, and 3.0 was measured" in done.words
    assert (file.read_text(), done.results["applied"].get("command", "")) == ("other<2\n", "")


def test_a_file_that_changes_during_the_job_is_not_replaced(tool, publish):
    publish()
    (path := tool.folder / "pins.txt").write_text("other==1.0\n")
    command = script(tool, "open('pins.txt', 'a').write('# edited\\n')")
    done = tool("upgrade", "--from", "pins.txt", "--write", "--option=test.share=pins.txt", "--", *command)
    assert "has changed during the job" in done.words
    assert path.read_text().startswith("other==1.0\n# edited")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_only_the_versions_change_in_a_file_as_people_save_it(encoding):
    text = (
        "A_b[x] == {}  # café\r\nc==1; python_version < '3'\r\nc=={} ; python_version > '3'\r\n{}e>=1\r\n{}"
    )
    before = text.format("1.0", "2", "d==1\r\n    # via a-b\r\n", "").encode(encoding)
    after = requirements_file.moved(before, {"a-b": "1.5", "c": "3", "d": None}, {"f": "4"}, "3.11", dict)
    assert after == text.format("1.5", "3", "", "f==4\r\n").encode(encoding)


def test_the_manuals_workflow_passes_a_pull_request_that_raises_a_bound_too(tool, publish):
    def commit(bound):
        for name, text in source_tree("app", "1.0", requires=[f"lib>={bound}"]).items():
            (tool.folder / name).parent.mkdir(exist_ok=True)
            (tool.folder / name).write_text(text)
        with (tool.folder / "pyproject.toml").open("a") as file:
            file.write(
                f'[project]\nname="app"\nversion="1.0"\nrequires-python=">=3.10"\n'
                f'dependencies = ["lib>={bound}"]\n'
            )
        uv(tool, "lock", "--upgrade-package", f"lib=={bound}")
        shell(
            f"git add pyproject.toml uv.lock && git -c user.name=a -c user.email=a@example.org "
            f"commit -m {bound}"
        )

    def shell(line):
        variables = {
            "GITHUB_BASE_REF": "main",
            "RUNNER_TEMP": str(temporary),
            "ONNX_MATRIX_CACHE": str(tool.cache),
        }
        variables |= {"GITHUB_STEP_SUMMARY": str(temporary / "summary")}
        subprocess.run(["bash", "-ec", line], cwd=tool.folder, env=tool.env | variables, check=True)

    (temporary := tool.folder / ".runner").mkdir()
    (tool.folder / "tests").mkdir()
    (tool.folder / "tests" / "test_it.py").write_text("import app, lib\ndef test_it(): pass")
    publish()
    shell("git init")
    commit("1.0")
    shell("git update-ref refs/remotes/origin/main HEAD")
    commit("2.0")
    manual = (Path(__file__).parents[3] / "docs" / "upgrade.md").read_text()
    _, *commands = re.findall(r"(?m)^ +(?:- )?run: (.*)", manual)
    for command in commands:
        shell(command.replace("--python 3.12", "--python 3.10 --with pytest"))
    assert "breaks nothing" in (temporary / "summary").read_text()


def test_the_files_own_index_gives_its_package_and_not_a_strangers(tool, index, tmp_path_factory):
    private = tmp_path_factory.mktemp("private")
    for version, source in (("1.0+corp", ""), ("1.1+corp", "1 / 0")):
        name = index.publish("pkg", version, source=source).rpartition("/")[2]
        (private / name).write_bytes(index.files[name])
    index.packages.pop("pkg")
    for version in ("1.0", "1.1"):
        index.publish("pkg", version)
        (tool.folder / f"{version}.txt").write_text(f"pkg=={version}+corp\n--find-links {private}\n")
    done = tool("upgrade", "--from", "1.0.txt", "--to", "1.1.txt", "--", *script(tool, "import pkg"))
    assert done.code == 1
    assert "1.1+corp" in done.findings[0]["summary"]


def test_a_maintainer_checks_a_working_tree_against_a_folder_of_models(tool, index):
    source = (
        "def slim(model, *_, **__):\n    assert "
        "len(model.graph.input[0].type.tensor_type.shape.dim) < {}\n    return model"
    )
    beside = {"requires": ["onnx"], "more": {"onnxslim/core.py": ""}}
    index.publish("onnxslim", "0.1.99", source=source.format(9), **beside)
    for name, text in source_tree("onnxslim", "0.1.99", source=source.format(3), **beside).items():
        (tool.folder / name).parent.mkdir(exist_ok=True)
        (tool.folder / name).write_text(text)
    (zoo := tool.folder / "zoo").mkdir()
    graphs.tanh(zoo, "flat"), graphs.tanh(zoo, "deep", (2, 3, 4))
    states = "--from", "onnxslim==0.1.99", "--to", "onnxslim @ ."
    done = tool("upgrade", "zoo/", *states, "--explain", *graphs.with_flags())
    assert done.findings, done.out
    (finding,) = done.findings
    assert (done.code, finding["models"]) == (1, ["deep"])
    assert ends(finding)[1:3] == ("onnxslim", "0.1.99")
    assert finding["source"]["functions"] == ["slim"]
    assert "newest release" not in done.words


def test_a_second_job_in_the_same_folder_is_refused(tool, publish):
    with filelock.FileLock(tool.cache / "v1" / "outs" / files.digest((tool.folder / "out").resolve())[:32]):
        done = tool("upgrade", "--from", "other==1.0", "--", *script(tool, ""))
    assert done.code == 2
    assert "another job is writing to out" in done.err
