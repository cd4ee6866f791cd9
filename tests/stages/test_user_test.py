"""The user's own command as a stage, in real environments."""

import json
import os
import sys
import textwrap

import graphs
import pytest
import uv
from graphs import PINS
from helpers import ends, night, python_of, script


@pytest.fixture
def lib(index):
    for version in ("1.0", "2.0", "3.0"):
        index.publish("lib", version, source=f"N = {version[0]}")


def ending(done):
    return [(x["status"], x["message"].split("\n")[0]) for x in done.cells]


def test_each_way_to_end(tool, index):
    ways = {
        "1": "print(sys.stdin.read())",
        "2": "print('no GPU here'); sys.exit(125)",
        "3": "print('first'); print('wrong answer'); sys.exit(3)",
        "4": "os.abort()",
        "5": "import time; time.sleep(600)",
        "6": "import not_there",
    }
    for version, source in ways.items():
        index.publish("lib", version, source=f"import os, sys\n{source}")
    test = script(tool, "import lib")
    done = tool.run("--option", "test.timeout=4", test=test, packages={"lib": list(ways)})
    assert ending(done) == [
        ("OK", ""),
        ("N/A", "the test exited with 125, which means that it cannot be tried: no GPU here"),
        ("NG", "exit code 3: wrong answer"),
        ("NG", "process killed by SIGABRT"),
        ("NG", "timed out after 4 s"),
        ("NG", "ModuleNotFoundError: No module named 'not_there'"),
    ]
    log = (done.folder / "logs" / f"{done.cells[-1]['stages'][0]['step']}.log").read_text()
    assert (log.count("Traceback"), "import lib" in log, "worker/" in log) == (1, True, False)
    assert ({x["stage"] for x in done.cells[1:]}, len(done.cells), done.code) == ({"test"}, 6, 1)


@pytest.mark.parametrize("command", ["no-such-program --fast", "python missing.py"])
def test_a_command_that_does_not_exist_is_not_tested(tool, command):
    done = tool.run(test=command)
    assert (done.code, done.statuses(), "does not exist" in done.cells[0]["message"]) == (3, ["N/A"], True)


def test_it_runs_in_the_matrix_folder_one_at_a_time(tool, lib):
    home = tool.folder / "project"
    home.mkdir()
    (home / "helper.py").write_text("import os, time\nos.mkdir('busy'); time.sleep(0.3); os.rmdir('busy')")
    (home / "check.py").write_text(
        f"import os, shutil, sys\nopen('left', 'x'); os.chdir({str(tool.folder)!r})\n"
        "import helper\nassert shutil.which('python') == sys.executable"
    )
    matrix = tool.write("project/m.yaml", test="python check.py", packages={"lib": ["1.0", "2.0", "3.0"]})
    assert tool("run", matrix, "--jobs", "3").statuses() == ["OK"] * 3
    assert sorted(x.name for x in home.iterdir()) == ["check.py", "helper.py", "m.yaml"]


def test_parallel_lifts_that_and_share_uses_a_folder_in_place(tool, lib):
    (tool.folder / "met").mkdir()
    meet = "open('own', 'x'); open(f'met/{lib.N}', 'w')\nwhile len(glob.glob('met/*')) < 2: time.sleep(0.05)"
    matrix = {"test": script(tool, f"import glob, lib, time\n{meet}"), "packages": {"lib": ["1.0", "2.0"]}}
    done = tool.run(
        "--jobs", "2", options={"test": {"parallel": True, "timeout": 60, "share": "met"}}, **matrix
    )
    assert (done.statuses(), len([*tool.folder.glob("met/*")])) == (["OK", "OK"], 2)


def test_a_script_that_exports_only_once_is_judged_each_time_and_overwrites_nothing(tool, lib):
    (tool.folder / "model.txt").write_text("mine")
    source = """
        import lib, os, sys
        if not os.path.exists("made"):
            open("made", "w").write(str(lib.N))
        open(os.path.join(os.path.dirname(__file__), "model.txt"), "w").write(f"of {lib.N}")
        open(os.environ["RESULT"], "w")
        assert int(open("made").read()) < 3
    """
    script(tool, textwrap.dedent(source))
    tool.env["RESULT"] = str(tool.folder / "result")
    test = ["python", str(tool.folder / "check.py")]
    done = tool.run("--keep-models", test=test, packages={"lib": ["1.0", "2.0", "3.0"]})
    assert (done.statuses(), (tool.folder / "model.txt").read_text()) == (["OK", "OK", "NG"], "mine")
    assert [(done.folder / x["written"] / "model.txt").read_text() for x in done.cells] == [
        "of 1",
        "of 2",
        "of 3",
    ]
    assert not (tool.folder / "result").exists()


@pytest.mark.parametrize("name", ["DATA_DIR", "MAX_TOKENS", "PYTEST_ADDOPTS"])
def test_an_outcome_is_not_reused_under_other_variables(tool, name):
    matrix = {
        "test": script(tool, f"import os\nassert os.environ[{name!r}] == 'first value'"),
        "options": {"test": {"files": "check.py"}},
    }
    tool.env[name] = "first value"
    assert tool.run(**matrix).statuses() == ["OK"]
    tool.env[name] = "other value"
    assert tool.run(**matrix).statuses() == ["NG"]


@pytest.mark.parametrize("line", ["uv run check.py || true", f"{sys.executable} -c 'import lib' || true"])
def test_another_environment_inside_a_shell_script_is_refused(tool, lib, line):
    tool.env["PATH"] = os.pathsep.join([os.path.dirname(uv.find_uv_bin()), tool.env["PATH"]])
    (tool.folder / "run.sh").write_text(line)
    done = tool.run(test="sh run.sh", packages={"lib": "1.0"})
    assert (done.code, "has packages of its own" in done.err) == (2, True)


def test_a_notebook_runs_with_its_magics_and_gives_the_real_exception(tool, lib):
    cells = [
        "!pip install -q lib==1.0\n%matplotlib inline\nimport lib",
        "%%writefile helper.py\nLIMIT = 2",
        "%%time\nfrom helper import LIMIT\nwords = !echo {LIMIT}\n"
        "%time value = dict.fromkeys(range(int(words[0])))",
        "text = '''\n%unknown\n'''\nvalue[lib.N]",
    ]
    notebook = {"cells": [{"cell_type": "code", "source": x.splitlines(True)} for x in cells]}
    (tool.folder / "repro.ipynb").write_text(json.dumps(notebook))
    done = tool("bisect", "--good=lib==1.0", "--bad=lib==2.0", "--python=3.10", "--", "repro.ipynb")
    assert [(ends(x), x["message"]) for x in done.findings] == [
        (("introduced", "lib", "1.0", "2.0"), "KeyError: 2")
    ]


def test_an_outcome_is_reused_only_while_its_files_stay_the_same(tool):
    def executed(**options):
        return tool.run(test=test, options={"test": options}).results["steps"]["executed"]

    test = script(tool, "open('data/a.txt')")
    (tool.folder / "data").mkdir()
    (tool.folder / "data/a.txt").write_text("1")
    assert [executed(), executed(), executed(files="data/**"), executed(files="data/**")] == [1, 1, 1, 0]
    (tool.folder / "data/a.txt").write_text("2")
    assert executed(files="data/**") == 1
    refused = tool.run(test=test, options={"test": {"files": "dta/*"}})
    assert (refused.code, "dta/* matches no file" in refused.err) == (2, True)


def test_the_header_is_installed_and_a_pin_wins_over_it(tool, index, lib):
    index.publish("extra", "1.0")
    header = '# /// script\n# dependencies = ["lib<2", "extra"]\n# ///\n'
    test = script(tool, f"{header}import extra, lib\nraise SystemExit(lib.N - 1)")
    assert tool.run(test=test).statuses() == ["OK"]
    assert tool.run(test=test, packages={"lib": "2.0"}).statuses() == ["NG"]


def test_another_copy_on_the_python_path_is_left_out_with_a_note(tool, lib):
    for folder, name in (("stale", "lib"), ("own", "mine")):
        (tool.folder / folder).mkdir()
        (tool.folder / folder / f"{name}.py").write_text("N = 0")
    tool.env["PYTHONPATH"] = os.pathsep.join(["stale", "own", tool.env.get("PYTHONPATH", "")])
    done = tool.run(test=script(tool, "import lib, mine\nassert lib.N == 2"), packages={"lib": "2.0"})
    assert (done.statuses(), "stale out of PYTHONPATH: it has its own lib" in done.words) == (["OK"], True)


@pytest.mark.parametrize("command", [["pytest"], ["sh", "-c", "pytest --version; pytest"], [sys.executable]])
def test_a_python_from_outside_is_refused(tool, command):
    tool.env["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), tool.env["PATH"]])
    done = tool.run(test=command)
    assert (done.code, "same packages in every cell" in done.err, "--with" in done.err) == (2, True, True)


def test_a_copy_beside_the_script_of_a_package_that_varies_is_refused(tool, lib):
    (tool.folder / "lib.py").write_text("N = 1")
    done = tool.run(test=script(tool, "import lib\nassert lib.N < 2"), packages={"lib": ["1.0", "2.0"]})
    assert (done.code, "has its own lib" in done.err) == (2, True)


def test_credentials_are_masked(tool):
    tool.env["MY_TOKEN"] = "hunter2hunter2"
    done = tool.run(test=script(tool, "import os\nraise ValueError(os.environ['MY_TOKEN'])"))
    written = "".join(x.read_text() for x in done.folder.rglob("*") if x.is_file())
    assert ("ValueError" in written, "hunter2" in written + done.out) == (True, False)


def test_the_users_project_is_installed_and_its_folder_left_clean(tool, lib):
    (tool.folder / "src/mine").mkdir(parents=True)
    (tool.folder / "src/mine/__init__.py").write_text("import lib\nassert lib.N < 2, 'too new'")
    (tool.folder / "pyproject.toml").write_text('[project]\nname="mine"\nversion="1"\ndependencies=["lib"]')
    for name, version in (("good", "1.0"), ("bad", "3.0")):
        (tool.folder / f"{name}.txt").write_text(f"-e .\nlib=={version}\n")
    command = ["--python", "3.10", "--", "python", "-c", "import mine"]
    by_file = tool("bisect", "--good", "good.txt", "--bad", "bad.txt", *command)
    assert [ends(x) for x in by_file.findings] == [("introduced", "lib", "1.0", "2.0")]
    assert "left out" not in by_file.out
    assert tool("upgrade", "--from", "lib==1.0", "--to", "lib==1.0", "--with", ".", *command).code == 0
    assert [*tool.folder.glob("build"), *tool.folder.glob("src/*.egg-info")] == []


def test_in_an_existing_interpreter(tool):
    python = python_of(tool, "3.10").path
    test = script(tool, "import sys\nraise SystemExit(sys.executable)")
    done = tool.run(test=test, environments={"mine": {"interpreter": str(python)}})
    assert ending(done) == [("NG", f"exit code 1: {python}")]


def test_shards_merge_to_the_finding_of_one_run(tool, lib):
    matrix = tool.write(test=script(tool, "import lib\nassert lib.N < 2"), packages={"lib": ["1.0", "2.0"]})
    for number in "12":
        tool("run", matrix, "--shard", f"{number}/2", out=number)
    assert [ends(x) for x in tool("report", "1", "2").findings] == [("introduced", "lib", "1.0", "2.0")]


def test_a_nightly_bisects_it(tool, index):
    matrix = {"test": script(tool, "import lib\nassert lib.N < 2"), "packages": {"lib": "latest"}}
    index.publish("lib", "1.0", source="N = 1")
    assert night(tool, **matrix).code == 0
    index.publish("lib", "2.0", source="N = 2"), index.publish("lib", "3.0", source="N = 3")
    broken = night(tool, **matrix)
    assert (broken.code, [ends(x) for x in broken.findings]) == (1, [("introduced", "lib", "1.0", "2.0")])


def test_explain_uses_it_as_the_check(tool):
    load = textwrap.dedent("""
        import os, onnxruntime
        onnxruntime.InferenceSession(os.environ["ONNX_MATRIX_MODEL"], providers=["CPUExecutionProvider"])
    """)
    model = graphs.chain(tool.folder, padding=3)
    pins = [f"--with={name}=={version}" for name, version in (PINS | {"onnxsim": "0.4.36"}).items()]
    flags = ["--python=3.10", "--as-of=2024-12-04", "--stages=simplify", "--option=test.parallel=true"]
    done = tool("explain", model["path"], *pins, *flags, "--", *script(tool, load))
    (found,) = done.results["explanations"]
    assert (done.cells[0]["stage"], found["stage"]) == ("test", "simplify"), json.dumps(found)
    assert (found["culprits"], found["reduced_nodes"] <= 3) == (
        ["eliminate_consecutive_idempotent_ops"],
        True,
    )


def gate(tool, *command):
    return tool("upgrade", "--from=lib==1.0", "--to=lib==2.0", "--python=3.10", *command)


def notebook(tool, *cells):
    (tool.folder / "n.ipynb").write_text(
        json.dumps({"cells": [{"cell_type": "code", "source": x} for x in cells]}, ensure_ascii=False)
    )
    return ["--", "n.ipynb"]


def test_a_notebook_has_all_of_ipython_and_none_of_its_dependencies(tool, lib):
    done = gate(
        tool,
        *notebook(
            tool,
            "pip install absent",
            "import asyncio, importlib.util\nawait asyncio.sleep(0)\nword = "
            "'“a\u3000b”'\nassert len(word) == 5",
            "%%capture cap\n!pip install absent && echo $word",
            "assert cap.stdout is not None and get_ipython()\nassert not "
            "importlib.util.find_spec('pygments')",
            "%load_ext autoreload\n%timeit -n1 -r1 pass",
            "%%bash\npip install absent",
        ),
    )
    assert done.code == 0, done.out


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        ("import sys\n!pip install x && {sys.executable} check.py", "check.py"),
        ("import lib\nlib.N", "`1` became `2`"),
        ("%%capture\nimport check", "Your code fails at check.py, line 2"),
        ("import lib\n{1: 1}[lib.N];", "Your code fails at n.ipynb, cell 1, line 2"),
    ],
)
def test_what_a_notebook_loses(tool, lib, cell, words):
    script(tool, "import lib\nassert lib.N < 2")
    done = gate(tool, *notebook(tool, cell))
    assert done.code == 1
    assert words in done.words


def test_a_module_that_a_release_removes_is_lost(tool, index):
    index.publish("lib", "1.0"), index.publish("lib", "2.0")
    script(tool, "import lib, os\nif lib.__version__ == '1.0': open('tool.py', 'w')")
    done = gate(tool, "--", "python check.py && python -m tool")
    assert (done.code, ends(done.findings[0])) == (1, ("introduced", "lib", "1.0", "2.0"))


def test_pytest_is_watched_under_a_python_that_ignores_its_variables(tool, lib):
    (tool.folder / "test_a.py").write_text(
        "import lib, pytest\n@pytest.mark.skipif(lib.N > 1, reason='new')\ndef test_a(): pass"
    )
    done = gate(tool, "--with=pytest", "--", "python", "-Im", "pytest")
    assert (done.code, done.findings[0]["tests"]) == (1, ["test_a.py::test_a"])


def test_output_that_is_too_long_to_compare_gives_no_verdict(tool, lib):
    done = gate(tool, "--", *script(tool, "import lib\nprint('x' * 17_000_000, lib.N)"))
    assert (done.code, "too long to compare" in done.words) == (3, True)


@pytest.mark.parametrize(
    ("change", "code"), [("bias = lib.N", 1), ("name = 'Sum' if lib.N > 1 else name", 0)]
)
def test_a_written_model_is_judged_by_its_outputs(tool, lib, change, code):
    source = f"""
        import lib, onnx.parser
        bias, name = 1, "Add"
        {change}
        graph = f"g (float[2] x) => (float[2] y) <float b = {{{{{{bias}}}}}}> {{{{ y = {{name}}(x, b) }}}}"
        onnx.save(onnx.parser.parse_model('<ir_version: 8, opset_import: ["" : 17]> ' + graph), "m.onnx")
    """
    done = gate(tool, "--with=onnx==1.16.0", "--with=numpy<2", "--", *script(tool, textwrap.dedent(source)))
    assert done.code == code, done.out
    assert ("the outputs of m.onnx changed" in done.words) == bool(code)


def test_a_command_that_installs_another_version_tests_nothing_and_harms_nothing(tool, index, lib):
    matrix = {"packages": {"lib": "2.0"}, "install": ["pip"]}
    check, install = (
        "python -c 'import lib; assert lib.N == 2'",
        f"PIP_NO_INDEX=0 pip install -q -i {index.url} lib==1.0",
    )
    done = tool.run(test=f"{install}; {check} || true", **matrix)
    assert done.statuses() == ["N/A"]
    assert "replaces or removes lib 2.0" in done.cells[0]["message"]
    assert tool.run(test=check, **matrix).statuses() == ["OK"]


def test_an_environment_that_an_earlier_release_let_a_command_change_is_built_again(tool, lib):
    matrix = {"test": script(tool, "import lib\nassert lib.N == 2"), "packages": {"lib": "2.0"}}
    assert tool.with_own_cache().run(**matrix).statuses() == ["OK"]
    (site,) = tool.cache.glob("v1/environments/*/lib/*/site-packages")
    (site / "onnx_matrix.pth").unlink()
    (module,) = (x for x in site.rglob("*.py") if "N = 2" in x.read_text())
    source = module.read_text()
    module.unlink()
    module.write_text(source.replace("N = 2", "N = 1"))
    assert tool.run(**matrix).statuses() == ["OK"]
    assert module.read_text() == source
