"""`support` in real environments."""

import graphs
import pytest
from helpers import script
from local_index import source_tree
from packaging.specifiers import SpecifierSet

import onnx_matrix


@pytest.fixture
def lib(index):
    for number in range(1, 9):
        tag = "cp310-cp310-win_amd64" if number == 6 else "py3-none-any"
        index.publish("lib", f"{number}.0", f"2024-0{number}-01", source=f"N = {number}", tag=tag)


def test_each_model_gets_a_specifier_and_so_do_all_together(tool):
    (zoo := tool.folder / "zoo").mkdir()
    graphs.tanh(zoo), graphs.reciprocal(zoo)
    done = tool("support", "zoo", "--since", "2024-11-01", "--as-of", "2025-04-01", "--python", "3.10")
    found = {x["model"]: x for x in done.results["support"]}
    assert done.code == 0
    assert found["tanh"]["specifier"] == ">=1.20.0"
    assert found["reciprocal"]["specifier"] == found["*"]["specifier"] == ">=1.21.0"
    assert found["reciprocal"]["measured"] == {"1.20.0": "NG", "1.20.1": "NG", "1.21.0": "OK"}
    assert "1.20.0 to 1.20.1: NG at load: process killed by SIGSEGV" in done.out
    assert "| reciprocal | `>=1.21.0` |" in (done.folder / "support.md").read_text()


def test_a_projects_bounds_are_checked_and_an_untested_release_is_not_supported(tool, lib):
    for name, text in source_tree("app", "1.0", requires=["lib>=1,<8"]).items():
        (tool.folder / name).write_text(text)
    done = tool(
        "support", "--with", ".", "--", *script(tool, "import app, lib\nassert lib.N not in (1, 2, 4)")
    )
    (found,) = done.results["support"]
    assert list(SpecifierSet(found["specifier"]).filter(f"{x}.0" for x in range(1, 9))) == [
        "3.0",
        "5.0",
        "7.0",
        "8.0",
    ]
    assert found["measured"]["6.0"] == "N/A"
    assert "The lower bound is too low: the oldest release that works is 3.0." in done.words
    assert "is not needed: 8.0 works too" in done.words


def test_a_dependency_that_breaks_on_some_day_makes_no_edge_in_another_package(tool, lib, index):
    index.publish("other", "1.0", "2023-01-01", source="N = 1")
    index.publish("other", "2.0", "2024-03-15", source="N = 2")
    command = script(tool, "import lib, other\nassert other.N == 1")
    done = tool("support", "--of=lib", "--of=other", "--with=lib", "--with=other", "--", *command)
    assert [x["specifier"] for x in done.results["support"]] == [">=1.0,!=6.0.*", ">=1.0,<2.0"]
    assert "lib was tried with other<=1.0" in done.words


def test_a_failure_by_chance_makes_no_edge(tool, lib, tmp_path_factory):
    once = tmp_path_factory.mktemp("shared") / "once"
    command = script(
        tool,
        f"import lib, os\nif lib.N == 3 and not os.path.exists({str(once)!r}): "
        f"os.mkdir({str(once)!r}); 1 / 0",
    )
    done = tool("support", "--of", "lib", f"--option=test.share={once.parent}", "--", *command)
    assert [x["kind"] for x in done.findings] == ["flaky"]
    assert "3.0: NG at test, at times" in done.out


def test_no_working_release_is_exit_code_1(tool, lib, monkeypatch):
    for name, value in tool.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tool.folder)
    result = onnx_matrix.support(
        of_="lib", since="2024-07-01", command=script(tool, "1 / 0"), cache_dir=tool.cache
    )
    assert result.exit_code == 1
    assert [x.specifier for x in result.results.support] == [""]
    assert "No release" in result.results.verdict
