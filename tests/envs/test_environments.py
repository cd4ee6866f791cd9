"""Environments as users have them."""

import hashlib
import subprocess

import graphs
import pytest
import uv
from graphs import EXPORT, PINS
from helpers import python_of
from local_index import wheel

pytestmark = pytest.mark.stand_ins


def users_environment(tool, *packages):
    subprocess.run(
        [uv.find_uv_bin(), "venv", "-q", "-p", python_of(tool, "3.10").path, tool.folder / "venv"], check=True
    )
    install = [uv.find_uv_bin(), "pip", "install", "-q", "--link-mode=copy", "-p", tool.folder / "venv"]
    subprocess.run([*install, *packages], check=True, env=tool.env)
    return tool.folder / "venv"


def test_a_crossed_matrix_blames_the_producer_and_leaves_the_suspects_ambiguous(tool):
    (tool.folder / "a.txt").write_text(
        "$ pip freeze | grep onnx\nonnx==1.16.0\nonnxruntime==1.15.1\nonnxsim==0.4.30\n"
    )
    environments = {"A": {"freeze": "a.txt"}, "B": {"packages": PINS | {"onnxsim": "0.4.36"}}}
    done = tool.run(
        models=[graphs.chain(tool.folder)], environments=environments, cross=True, as_of="2024-06-01"
    )
    assert [(x["produced_by"] + x["loaded_by"], x["status"]) for x in done.cells] == [
        ("AA", "OK"),
        ("AB", "OK"),
        ("BA", "NG"),
        ("BB", "NG"),
    ]
    (finding,) = done.findings
    assert (finding["kind"], finding["side"]) == ("ambiguous", "producer")
    assert {"onnx", "onnxruntime", "onnxsim"} <= finding["packages"].keys()
    narrowed = tool("bisect", "matrix.yaml").findings[0]
    assert (narrowed["package"], narrowed["first_bad"]) == ("onnxsim", "0.4.31")


def test_a_crossed_matrix_blames_the_consumer(tool):
    environments = {
        name: {"packages": PINS | {"onnxruntime": x}} for name, x in (("A", "1.15.1"), ("B", "1.20.1"))
    }
    done = tool.run(
        models=[graphs.reciprocal(tool.folder)], environments=environments, cross=True, as_of="2024-12-04"
    )
    assert done.statuses() == ["OK", "NG", "OK", "NG"]
    assert [(x["package"], x["side"]) for x in done.findings] == [("onnxruntime", "consumer")]


@pytest.mark.stand_ins(False)
def test_a_package_that_moved_with_the_axis_is_not_taken_for_it(tool, index):
    for version, day in (("1.0", "2024-01-01"), ("2.0", "2024-06-01")):
        index.publish("front", version, day, requires=["back"])
        index.publish("back", version, day)
    model = graphs.recipe(tool.folder, "import back; assert v(back) < (2,), 'broken'", ["front"])
    done = tool.run(
        models=[model],
        packages={"front": ["1.0", "2.0"]},
        stages=["export"],
        constraints=["onnx==1.15.0", "numpy==1.26.2", "protobuf==4.25.1"],
    )
    assert done.statuses() == ["OK", "NG"]
    assert [(x["kind"], x["package"], x["first_bad"]) for x in done.findings] == [
        ("introduced", "back", "2.0")
    ]

    for number in (1, 2):
        tool("run", "matrix.yaml", "--shard", f"{number}/2", out=f"shard{number}")
    assert tool("report", "shard1", "shard2", out="merged").findings == done.findings


def test_a_forks_wheel_is_checked_and_labelled(tool, index):
    index.publish("lib", "1.0")
    filename, content = wheel("lib", "1.0", "FORK = True")
    index.files["lib-1.0-0-py3-none-any.whl"] = content
    (tool.folder / filename).write_bytes(content)
    sha256 = hashlib.sha256(content).hexdigest()
    url = f"{index.root}/files/lib-1.0-0-py3-none-any.whl"
    others = [f"{index.root}/files/lib-1.0-{tag}.whl" for tag in ("cp310-cp310-win_arm64", "cp38-none-any")]
    matrix = {"models": [graphs.recipe(tool.folder, "assert not hasattr(lib, 'FORK')", ["lib"])], **EXPORT}

    done = tool.run(packages={"lib": ["1.0", f"{url}#sha256={sha256}", *others]}, **matrix)
    assert done.statuses() == ["OK", "NG", "N/A", "N/A"]
    assert done.findings[0]["first_bad"] == done.cells[1]["versions"]["lib"] == f"1.0@{sha256[:7]}"
    assert "another platform" in done.cells[2]["message"]
    assert 'set python: "3.8"' in done.cells[3]["message"]
    assert tool.run(packages={"lib": filename}, **matrix).statuses("lib") == {f"1.0@{sha256[:7]}": "NG"}
    for location in (url, filename):
        wrong = tool.run(packages={"lib": f"{location}#sha256={'0' * 64}"}, **matrix)
        assert wrong.code == 2
        assert "matrix.yaml:4: the sha256" in wrong.err


def test_a_recipe_wins_over_a_freeze_file_and_says_so(tool, index):
    index.publish("lib", "1.0"), index.publish("lib", "2.0")
    (tool.folder / "a.txt").write_text("lib==2.0\n")
    graphs.recipe(tool.folder, "assert v(lib) == (1, 0)", ["lib"])
    source = tool.folder / "custom.py"
    source.write_text(source.read_text().replace("['lib']", "['lib<2']"))
    done = tool.run(models=["custom"], environments={"A": {"freeze": "a.txt"}}, **EXPORT)
    assert done.statuses() == ["OK"]
    assert "win over the freeze file: lib 1.0 for 2.0" in done.words


def test_a_missing_provider_is_na_and_not_the_cpu(tool):
    done = tool.run(
        "--option", "load.providers=CUDAExecutionProvider", models=[graphs.tanh(tool.folder)], packages=PINS
    )
    assert (done.code, done.statuses()) == (3, ["N/A"])
    assert "has no CUDAExecutionProvider" in done.cells[0]["message"]


def test_isolation_cell_is_one_environment_with_the_further_packages(tool):
    matrix = {"models": ["reshape_chain"], "packages": PINS | {"onnxsim": "0.4.30"}}
    done = tool.run(**matrix, isolation="cell", install=["tabulate"])
    (key,) = set(done.cells[0]["environments"].values())
    assert done.statuses() == ["OK"]
    assert {"onnxsim", "onnxruntime", "tabulate"} <= done.results["environments"][key]["packages"].keys()


def test_the_users_own_environment_is_never_changed_and_its_false_metadata_is_noticed(tool):
    venv = users_environment(tool, "onnxruntime==1.20.1", "numpy==1.26.4")
    (metadata,) = venv.glob("lib/*/site-packages/onnxruntime-*.dist-info/METADATA")
    metadata.write_text(metadata.read_text().replace("Version: 1.20.1", "Version: 1.21.0"))
    before = sorted(venv.rglob("*"))
    environments = {"mine": {"interpreter": "venv/bin/python"}, "clean": {"freeze_of": "mine"}}
    done = tool.run(
        models=[graphs.reciprocal(tool.folder), graphs.padded_pool(tool.folder)], environments=environments
    )
    assert done.statuses() == ["NG", "OK", "NG", "OK"]
    assert "claims onnxruntime 1.21.0, but `import onnxruntime` gave 1.20.1" in done.words
    assert {finding["kind"] for finding in done.findings} == {"ambiguous"}
    assert sorted(venv.rglob("*")) == before


def test_the_worker_runs_on_python_36(tool):
    old = python_of(tool, "3.6")
    if not old:
        pytest.skip("needs Python 3.6")
    subprocess.run([old.path, "-m", "venv", "--without-pip", tool.folder / "old"], check=True)
    install = [
        "--python-version=3.6",
        "--only-binary=:all:",
        "--target",
        tool.folder / "old/lib/python3.6/site-packages",
    ]
    subprocess.run(
        [
            python_of(tool, "3.10").path,
            "-m",
            "pip",
            "install",
            "-q",
            "--no-compile",
            *install,
            "onnxruntime==1.10.0",
            "onnx==1.10.2",
            "protobuf<3.20",
        ],
        check=True,
    )
    done = tool.run(
        models=[graphs.recipe(tool.folder)],
        environments={"old": {"interpreter": "old"}},
        stages=["check", "compare"],
    )
    assert [(x["status"], x["versions"]["python"], x["message"]) for x in done.cells] == [("OK", "3.6", "")]


def test_two_hosts_are_told_apart_at_the_first_stage_that_differs(tool):
    matrix = {"models": [graphs.chain(tool.folder)], "environments": {"here": {"freeze": "freeze.txt"}}}
    for host, version in (("a", "0.4.30"), ("b", "0.4.31")):
        (tool.folder / "freeze.txt").write_text(
            "\n".join(map("==".join, (PINS | {"onnxsim": version}).items()))
        )
        tool.run(**matrix, out=host)
    done = tool("report", "a/results.json", "b/results.json")
    (difference,) = done.results["disagreements"]
    assert (difference["statuses"], difference["stage"]) == (["OK", "NG"], "simplify")
    assert difference["differences"] == {"onnxsim": ["0.4.30", "0.4.31"]}


def test_a_frozen_version_that_never_ran_is_not_cleared(tool, index):
    for name in ("lib", "other"):
        index.publish(name, "1.0"), index.publish(name, "2.0")
    graphs.recipe(tool.folder, "assert v(other) < (2,)", ["lib", "other"])
    source = tool.folder / "custom.py"
    source.write_text(source.read_text().replace("['lib',", "['lib==1.0',"))
    for version in ("1.0", "2.0"):
        (tool.folder / version).write_text(f"lib=={version}")
    environments = {"A": {"freeze": "1.0"}, "B": {"freeze": "2.0"}}
    (finding,) = tool.run(
        models=["custom"], environments=environments, packages={"other": ["1.0", "2.0"]}, **EXPORT
    ).findings
    assert (finding["package"], finding["cleared"]) == ("other", [])


def test_a_release_that_only_lets_the_culprit_in_is_not_blamed_with_it(tool, index):
    index.publish("front", "1.0", requires=["back<2"]), index.publish("front", "2.0", requires=["back"])
    index.publish("back", "1.0"), index.publish("back", "2.0")
    model = graphs.recipe(tool.folder, "import back; assert v(back) < (2,)", ["front"])
    done = tool.run(models=[model], packages={"front": ["1.0", "2.0"]}, as_of="2024-12-04", **EXPORT)
    assert [(x["kind"], x["package"]) for x in done.findings] == [("introduced", "back")]


def test_one_warm_supervisor_serves_all_of_a_runtimes_steps_even_after_a_crash(tool):
    models = [graphs.reciprocal(tool.folder), graphs.tanh(tool.folder)]
    done = tool.run("--verbose", "--rerun", "--jobs=1", models=models, packages=PINS, stages=["load"])
    started = [x.partition("boot.py ")[2] for x in done.err.splitlines() if "boot.py" in x]
    assert (done.statuses(), [x for x in started if x != "serve prepare"]) == (
        ["NG", "OK"],
        ["serve onnxruntime"],
    )
