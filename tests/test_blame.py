"""Matrices in which it is easy to blame the wrong release."""

import graphs
from graphs import DATED, EXPORT
from test_findings import grid

from harness.analysis import findings
from harness.results.format import CellResult, EnvironmentInfo, Results, StageResult


def test_bisect_keeps_a_together_finding(tool, index):
    for name in ("one", "two"):
        for version in ("1.0", "2.0", "3.0"):
            index.publish(name, version)
    model = graphs.recipe(tool.folder, "assert v(one) < (2,) or v(two) < (2,)", ["one", "two"])
    ran = tool.run(models=[model], packages={"one": ["1.0", "3.0"], "two": ["1.0", "3.0"]}, **DATED)
    assert [x["kind"] for x in ran.findings] == ["together"]
    found = tool("bisect", "matrix.yaml", out="b").findings
    assert [(x["kind"], x.get("packages")) for x in found] == [("together", {"one": "2.0", "two": "2.0"})]


def test_bisect_keeps_only_with(tool, index):
    for name in ("one", "two"):
        index.publish(name, "1.0"), index.publish(name, "2.0")
    model = graphs.recipe(tool.folder, "assert v(one) < (2,) or v(two) >= (2,)", ["one", "two"])
    ran = tool.run(models=[model], packages={"one": ["1.0", "2.0"], "two": ["1.0", "2.0"]}, **DATED)
    assert all(x.get("only_with") for x in ran.findings)
    assert all(x.get("only_with") for x in tool("bisect", "matrix.yaml", out="b").findings)


def test_together_never_names_a_set_that_was_measured_ok():
    results = grid((3, 3), lambda a, b: "S" if a + b >= 3 else "OK")
    ok = [x.pins for x in results.cells if x.status == "OK"]
    named = [x.packages for x in findings.find(results) if x.kind == "together"]
    assert named
    assert not [x for x in named if x in ok]


def test_together_with_an_unpinned_package_lists_what_was_left_out(tool, index):
    for number, day in ((1, "2024-11-01"), (2, "2024-11-10"), (3, "2024-11-20")):
        index.publish("lib", f"{number}.0", day, requires=["dep"]), index.publish("dep", f"{number}.0", day)
    model = graphs.recipe(tool.folder, "import dep; assert v(lib) < (2,) or v(dep) < (2,)", ["lib"])
    (finding,) = tool.run(models=[model], packages={"lib": ["1.0", "3.0"]}, **EXPORT).findings
    assert finding["kind"] == "together"
    assert finding["untested"] == ["lib 2.0", "dep 2.0"]


def extra_package(tool, index, line):
    index.publish("lib", "1.0"), index.publish("lib", "2.0"), index.publish("plugin", "1.0")
    (tool.folder / "a.txt").write_text("lib==1.0\n")
    (tool.folder / "b.txt").write_text(f"lib==2.0\n{line}\n")
    body = "import importlib.util; assert not importlib.util.find_spec('plugin')"
    return {
        "models": [graphs.recipe(tool.folder, body, ["lib"])],
        "environments": {"A": {"freeze": "a.txt"}, "B": {"freeze": "b.txt"}},
        "install": ["freeze"],
        **DATED,
    }


def test_a_package_that_only_the_bad_side_installs_is_a_suspect_in_bisect(tool, index):
    tool.run(**extra_package(tool, index, "plugin==1.0"))
    done = tool("bisect", "matrix.yaml", out="b")
    suspects = {x["package"]: x["verdict"] for x in done.results["bisections"][0]["suspects"]}
    assert (suspects["lib"], suspects["plugin"]) == ("cleared", "culprit")


def test_a_package_that_only_the_bad_side_installs_is_a_suspect_in_run(tool, index):
    done = tool.run(**extra_package(tool, index, "plugin>=1.0"))
    assert [(x["kind"], "plugin" in x["packages"]) for x in done.findings] == [("ambiguous", True)]


def test_a_crossed_bisection_does_not_depend_on_the_order_of_the_environments(tool):
    for name, version in (("old", "1.15.1"), ("new", "1.16.0")):
        (tool.folder / f"{name}.txt").write_text(f"onnxruntime=={version}\nnumpy==1.26.4\n")
    kinds = []
    for order in (("old", "new"), ("new", "old")):
        tool.write(
            models=[graphs.reciprocal(tool.folder)],
            environments={x: {"freeze": f"{x}.txt"} for x in order},
            cross=True,
            stages=["load"],
            as_of="2023-10-01",
        )
        found = tool("bisect", "matrix.yaml", out=order[0]).findings
        kinds.append(sorted((x["kind"], x["package"]) for x in found))
    assert kinds[0] == kinds[1]


def test_a_crossed_environment_with_an_axis_recommends_its_ok_diagonal(tool):
    done = tool.run(
        models=[graphs.reciprocal(tool.folder)],
        environments={
            "A": {"packages": {"onnxruntime": ["1.15.1", "1.16.0"], "numpy": "1.26.4"}},
            "B": {"packages": {"onnxruntime": "1.16.0", "numpy": "1.26.4"}},
        },
        cross=True,
        stages=["load"],
        as_of="2023-10-01",
    )
    assert not done.results["recommendation"]["sets"][0]["breaks"]


def test_a_probe_does_not_swap_the_frozen_package_under_test(tool, index):
    for number, day in ((1, "2024-11-01"), (2, "2024-11-10")):
        index.publish("lib", f"{number}.0", day, requires=["dep"]), index.publish("dep", f"{number}.0", day)
        (tool.folder / f"{number}.txt").write_text(f"lib=={number}.0\n")
    done = tool.run(
        models=[graphs.recipe(tool.folder, "assert v(lib) < (2,)", ["lib"])],
        environments={"A": {"freeze": "1.txt"}, "B": {"freeze": "2.txt"}},
        **EXPORT,
    )
    assert [x["package"] for x in done.findings] == ["lib"]


def test_a_package_that_moved_in_two_stages_is_not_given_the_wrong_stages_releases():
    def environment(**packages):
        return EnvironmentInfo(kind="uv", python="3.10", platform="x", packages=packages)

    # The fault: numpy 2.0 in export writes a model that does not load. Load's numpy is innocent.
    environments = {
        f"e{lib}{numpy}": environment(lib=f"{lib}.0", numpy=f"{numpy}.0")
        for lib in (1, 2)
        for numpy in (1, 2)
    } | {"l1": environment(numpy="1.24"), "l2": environment(numpy="1.25")}

    def cell(key, lib, numpy, holds=None):
        ended = {"status": "NG", "stage": "load", "signature": "S"} if numpy == 2 else {"status": "OK"}
        pins = {"lib": f"{lib}.0"}
        return CellResult(
            id=key, model="m", pins=pins, versions=pins, used=["lib"], holds=holds,
            environments={"export": f"e{lib}{numpy}", "load": f"l{numpy}"},
            stages=[StageResult(stage="export", status="OK", output=str(numpy))], **ended,
        )  # fmt: skip

    probes = [cell("b-g", 2, 1, ("b", "g")), cell("g-b", 1, 2, ("g", "b"))]
    results = Results(cells=[cell("g", 1, 1), cell("b", 2, 2)], probes=probes, environments=environments)
    (finding,) = findings.find(results)
    assert (finding.kind, finding.packages) == ("ambiguous", {"numpy": "2.0 in export / 1.25 in load"})
