"""Indexes without dates, with local builds, and with wheels that are published again."""

import graphs
import pytest
from graphs import EXPORT
from helpers import ends, night
from local_index import LocalIndex

pytestmark = pytest.mark.stand_ins


def installed(done, *names):
    packages = done.results["environments"][done.cells[0]["environments"]["export"]]["packages"]
    return [packages.get(name) for name in names]


@pytest.mark.parametrize("as_of", [{}, {"as_of": "2024-12-04"}])
def test_a_date_applies_to_the_packages_that_have_dates(tool, index, as_of):
    with LocalIndex() as private:
        private.html_only = True
        tool.env["UV_INDEX"] = f"{private.url} {index.url}"
        (
            private.publish("front", "1.0", requires=["middle"]),
            private.publish("middle", "1.0", requires=["back"]),
        )
        private.publish("back", "1.0", requires=["dated"])
        index.publish("dated", "1.0"), index.publish("dated", "2.0", "2025-06-01")
        done = tool.run(models=[graphs.recipe(tool.folder, imports=["front"])], **as_of, **EXPORT)
    assert (done.statuses(), installed(done, "back", "dated")) == (["OK"], ["1.0", "1.0"])
    assert "no upload dates for back, front and middle" in done.words


def test_of_a_package_on_two_indexes_the_dates_choose_the_version_and_the_first_index_the_wheel(tool, index):
    with LocalIndex() as private:
        private.html_only = True
        tool.env |= {"UV_INDEX": f"{private.url} {index.url}", "UV_INDEX_STRATEGY": "unsafe-best-match"}
        for version, day in (("1.0", "2024-01-01"), ("2.0", "2025-06-01")):
            index.publish("onnx-matrix-both", version, day)
            private.publish("onnx-matrix-both", version, source="FORK = True")
        model = graphs.recipe(tool.folder, "assert onnx_matrix_both.FORK", ["onnx_matrix_both"])
        done = tool.run(models=[model], as_of="2024-12-04", **EXPORT)
    assert (done.statuses(), installed(done, "onnx-matrix-both")) == (["OK"], ["1.0"])


def test_the_local_build_that_was_installed_is_the_one_that_is_blamed(tool, index):
    for version in ("1.0+cpu", "1.1", "1.1+cpu", "1.2+cpu"):
        index.publish("lib", version)
    model = graphs.recipe(tool.folder, "assert lib.__version__ in ('1.0+cpu', '1.1')", ["lib"])
    blamed = "introduced", "lib", "1.0+cpu", "1.1+cpu"
    for axis in (["1.0", "1.1", "1.2"], ">=1"):
        done = tool.run(models=[model], packages={"lib": axis}, **EXPORT)
        assert done.statuses() == ["OK", "NG", "NG"]
        assert [(ends(x), x["untested"]) for x in done.findings] == [(blamed, [])]
    bisected = tool("bisect", tool.write(models=[model], packages={"lib": ["1.0", "1.2"]}, **EXPORT))
    assert [(ends(x), x["untested"]) for x in bisected.findings] == [(blamed, [])]


def test_a_search_keeps_two_local_builds_of_one_version_apart(tool, index):
    for version in ("1.0+a", "1.0+b"):
        index.publish("lib", version)
    model = graphs.recipe(tool.folder, "assert lib.__version__ == '1.0+a'", ["lib"])
    done = tool("bisect", tool.write(models=[model], packages={"lib": ["1.0+a", "1.0+b"]}, **EXPORT))
    assert [ends(x) for x in done.findings] == [("introduced", "lib", "1.0+a", "1.0+b")]


@pytest.mark.parametrize("listed_with_hashes", [True, False])
def test_a_nightly_measures_a_wheel_that_is_published_again(tool, index, listed_with_hashes):
    index.html_only = not listed_with_hashes
    index.file_caching = "max-age=365000000, immutable" if listed_with_hashes else "no-cache"
    index.publish("lib", "1.0", source="WORKS = True")
    model = graphs.recipe(tool.folder, "assert lib.WORKS", ["lib"])
    matrix = {"models": [model], "packages": {"lib": "1.0"}, **EXPORT}
    assert night(tool, **matrix).statuses() == ["OK"]
    index.publish("lib", "1.0", source="WORKS = False")
    broken = night(tool, **matrix)
    assert (broken.code, broken.statuses()) == (1, ["NG"])
    assert not [x for x in broken.findings if x["package"]]


def test_a_wheel_that_changes_between_resolving_and_installing_is_no_verdict(tool, index):
    index.publish("lib", "1.0", source="WORKS = False")
    tool.with_own_cache().write(
        models=[graphs.recipe(tool.folder, "assert lib.WORKS", ["lib"])], packages={"lib": "1.0"}, **EXPORT
    )
    tool("run", "matrix.yaml", "--dry-run")
    index.publish("lib", "1.0", source="WORKS = True")
    stopped = tool("run", "matrix.yaml")
    assert (stopped.code, "run the command again" in stopped.err) == (3, True)
    assert tool("run", "matrix.yaml").statuses() == ["OK"]


def test_two_indexes_share_an_environment_only_if_its_files_have_the_same_hashes(tool):
    def environment(source):
        with LocalIndex() as served:
            served.publish("twin", "1.0", source=source)
            tool.env["UV_INDEX"] = served.url
            (cell,) = tool.run(test=["python", "-c", "import twin"], packages={"twin": "1.0"}).cells
        return cell["environments"]["test"], cell["status"]

    first, same, other = map(environment, ("", "", "raise ValueError"))
    assert (first, first[1], other[0] != first[0], other[1]) == (same, "OK", True, "NG")
