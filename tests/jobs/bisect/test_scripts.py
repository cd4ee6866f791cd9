"""Bisections with the user's own command, of failing imports, and their cures."""

import json
import re
import socket

import graphs
import pytest
from graphs import DATED
from helpers import ends, night, pinned, script

import onnx_matrix

pytestmark = pytest.mark.stand_ins


def bisect(tool, good, bad, command, *flags):
    return tool("bisect", "--good", good, "--bad", bad, "--python", "3.10", *flags, "--", *command)


@pytest.fixture
def lib(index):
    for number in range(1, 7):
        index.publish("lib", f"{number}.0", day=f"2024-0{number}-01", source=f"N = {number}")


def test_another_failure_is_masked_and_the_fix_is_found(tool, lib):
    test = script(tool, "import lib\nassert lib.N != 2, 'other'\nif lib.N in (3, 4): raise KeyError('k')")
    done = bisect(tool, "lib==1.0", "lib==4.0", test)
    first = done.findings[0]
    assert (done.code, ends(first), first["masked"]) == (0, ("introduced", "lib", "1.0", "3.0"), ["2.0"])
    assert (first["message"], first["newest"]["fixed_in"]) == ("KeyError: 'k'", "5.0")
    assert (done.results["test"], "lib==6.0" in pinned(done)) == ("python check.py", True)
    assert done.words.startswith(f"{first['summary']} error KeyError: 'k'")
    assert re.findall(r"pip install (\S+)", done.out) == ["lib==5.0", "lib==1.0"]
    assert "lib fixed" not in done.out


def test_a_cure_is_narrowed_to_its_oldest_release(tool, index, lib):
    for number in range(1, 7):
        source = (
            "raise OSError('unrelated')" if number == 6 else f"import lib\nassert lib.N < 3 or {number} > 2"
        )
        index.publish("converter", f"{number}.0", source=source, requires=["lib"])
    index.publish("bystander", "1.0"), index.publish("bystander", "2.0")
    flags = "--with", "converter==1.0", "--with", "bystander==1.0"
    (found,) = bisect(tool, "lib==1.0", "lib==4.0", script(tool, "import converter"), *flags).findings
    assert ends(found) == ("introduced", "lib", "2.0", "3.0")
    assert [x["versions"] for x in found["cures"]] == [{"converter": "3.0"}]


def test_a_release_that_takes_the_culprit_away_is_no_cure(tool, index, lib):
    index.publish("converter", "1.0", source="import lib\nassert lib.N < 3", requires=["lib"])
    index.publish("converter", "2.0", source="import lib\nassert lib.N < 3", requires=["lib<3"])
    test = script(tool, "import converter")
    (found,) = bisect(tool, "lib==2.0", "lib==3.0", test, "--with", "converter==1.0").findings
    assert (found["package"], found.get("cures")) == ("lib", None)


def test_good_auto_steps_back_until_it_passes(tool, lib):
    done = bisect(tool, "auto", "lib==6.0", script(tool, "import lib\nassert lib.N < 4"))
    assert (done.code, [ends(x) for x in done.findings]) == (0, [("introduced", "lib", "3.0", "4.0")])
    assert "the good date that was tried is 2024-02-02" in done.words


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("import yaml", "No module named 'yaml'). The module yaml is not installed: add the package"),
        ("raise ValueError('always')", "(ValueError: always). Try an older date"),
        ("pass", "what it printed (0 lines) and the files that it wrote (none) were compared"),
    ],
)
def test_ends_that_do_not_differ_get_advice(tool, lib, source, advice):
    done = bisect(tool, "lib==1.0", "lib==2.0", script(tool, source))
    assert (done.code, done.findings, advice in done.words) == (1, [], True), done.out


def test_two_steps_in_one_word_run_in_a_shell(tool, lib):
    (tool.folder / "export.py").write_text("import lib\nopen('made', 'w').write(str(lib.N))")
    (tool.folder / "load.py").write_text("if int(open('made').read()) > 1: raise ValueError('unreadable')")
    (found,) = bisect(tool, "lib==1.0", "lib==2.0", ["python export.py && python load.py"]).findings
    assert (ends(found), found["message"]) == (("introduced", "lib", "1.0", "2.0"), "ValueError: unreadable")


def test_each_change_of_the_output_has_its_own_boundary_and_noise_has_none(tool, lib):
    source = """
import json, lib, random, tempfile, time
print("lib", f"{lib.N}.0", object(), tempfile.mkdtemp(), time.time(), random.random())
print("a warning" if lib.N > 1 else "a notice")
json.dump({"score": 0.5 if lib.N < 4 else 0.75, "at": time.time()}, open("scores.json", "w"))
"""
    done = bisect(tool, "lib==1.0", "lib==6.0", script(tool, source))
    assert [(ends(x), x["message"]) for x in done.findings] == [
        (("introduced", "lib", "3.0", "4.0"), "scores.json changed: `score: 0.5` became `score: 0.75`"),
        (("introduced", "lib", "1.0", "2.0"), "the output changed: `a notice` became `a warning`"),
    ]
    assert (done.code, done.statuses()[:2], "lib changed the output" in done.words) == (0, ["OK", "NG"], True)


@pytest.mark.all_repeats
def test_a_stopped_search_keeps_its_suspect_and_goes_on_from_there(tool, lib):
    with socket.create_server(("127.0.0.1", 0)) as server:
        source = f"""
import contextlib, lib, socket
with contextlib.suppress(ConnectionRefusedError):
    socket.create_connection({server.getsockname()}).recv(1)
assert lib.N < 6
"""
        words = "bisect", "--good=lib==5.0", "--bad=lib==6.0", "--python=3.10", "--", *script(tool, source)
        server.settimeout(180)
        with tool.start(*words) as child:
            for _ in range(5):
                server.accept()[0].close()
            with server.accept()[0]:
                child.terminate()
                assert (
                    "Suspected, not yet confirmed: lib, last good 5.0, first bad 6.0"
                    in child.communicate()[1]
                )
    (found,) = json.loads((tool.folder / "out/results.json").read_text())["findings"]
    assert ends(found) == ("suspected", "lib", "5.0", "6.0")
    done = tool(*words)
    assert [x["kind"] for x in done.findings] == ["introduced"]
    assert done.results["steps"]["executed"] == 12 - 5
    assert tool(*words).results["steps"]["executed"] == 12


def test_a_cure_may_leave_a_harmless_part_of_a_printed_change_and_says_so(tool, index, lib):
    for number in (1, 2):
        index.publish(
            "converter", f"{number}.0", f"2024-0{number}-01", source=f"N = {number}", requires=["lib"]
        )
    source = "import converter, lib\nprint(100.0 if lib.N < 5 else 5.0 if converter.N < 2 else 100.2)"
    done = bisect(tool, "lib==4.0,converter==1.0", "lib==6.0,converter==1.0", script(tool, source))
    cure = done.findings[0]["ways_out"][0]
    assert (cure["versions"], cure["passes"]) == ({"converter": "2.0"}, "nearly")
    assert "under 1% of the change is left" in done.out


def test_a_bisection_from_python(tool, lib, monkeypatch, capfd):
    monkeypatch.chdir(tool.folder)
    for name, value in tool.env.items():
        monkeypatch.setenv(name, value)
    given = {
        "python": "3.10",
        "command": script(tool, "import lib\nassert lib.N < 6"),
        "cache_dir": tool.cache,
    }
    found = onnx_matrix.bisect(good="lib==5.0", bad="lib==6.0", **given)
    assert (found.exit_code, found.findings[0].first_bad, [*found.cells.status]) == (0, "6.0", ["OK", "NG"])
    assert onnx_matrix.upgrade(from_="lib==4.0", to="lib==5.0", **given).exit_code == 0
    assert (capfd.readouterr().out, (tool.folder / "reports").exists()) == ("", False)
    with pytest.raises(ValueError, match="did you mean with_"):
        onnx_matrix.explain("model.onnx", with_s="onnx")


def test_a_real_import_that_breaks_is_blamed_at_our_own_stage_and_the_cell_stays_untested(tool):
    model = graphs.tanh(tool.folder)["path"]
    flags = "--stages=check", "--with=ml_dtypes==0.4.1", "--with=numpy==1.26.4", "--with=protobuf==4.25.3"
    done = tool("bisect", model, "--good=onnx==1.18.0", "--bad=onnx==1.19.0", "--python=3.10", *flags)
    (found,) = done.findings
    assert (done.code, ends(found)) == (0, ("introduced", "onnx", "1.18.0", "1.19.0"))
    assert (done.statuses()[:2], found["at_import"]) == (["OK", "N/A"], True)
    assert {"ml-dtypes": "0.5.0"} in [x["versions"] for x in found["cures"]]


def test_in_a_recipe_only_a_missing_module_is_untested(tool, index):
    sources = ["", "from os import gone", "import os.gone", "import undeclared"]
    for number, source in enumerate(sources, 1):
        index.publish("lib", str(number), source=source)
    matrix = {"models": [graphs.recipe(tool.folder, imports=["lib"])]}
    done = tool.run(packages={"lib": ["1", "2", "3", "4"]}, **matrix, **DATED)
    assert done.statuses() == ["OK", "NG", "NG", "N/A"]
    assert "lib imports undeclared without declaring it" in done.cells[3]["message"]
    assert "the recipe's REQUIREMENTS" in done.cells[3]["message"]


def test_a_tool_that_stops_importing_is_newly_broken_once(tool, index):
    matrix = {"models": [graphs.tanh(tool.folder)], "stages": ["check"], "packages": {"onnx": "latest"}}
    works = "load = str\nclass checker:\n    check_model = staticmethod(lambda *_, **__: None)"
    index.publish("onnx", "90.0", source=works)
    assert night(tool, **matrix).code == 0
    index.publish("onnx", "91.0", source="raise AttributeError('no float4')")
    broken = night(tool, **matrix)
    assert (broken.code, broken.statuses(), "Newly broken" in broken.out) == (1, ["N/A"], True)
    assert [ends(x) for x in broken.findings] == [("introduced", "onnx", "90.0", "91.0")]
    again = night(tool, **matrix)
    assert (again.code, again.out, len(again.findings)) == (0, "", 1)
