"""Matrices in which it is easy to blame the wrong release."""

import graphs
import pytest
from graphs import DATED, EXPORT
from helpers import ends, pinned

pytestmark = pytest.mark.stand_ins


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
    expected = [("introduced", "one", {"two": ["1.0"]}), ("fixed", "two", {"one": ["2.0"]})]
    for done in (ran, tool("bisect", "matrix.yaml", out="b")):
        assert [(x["kind"], x["package"], x["only_with"]) for x in done.findings] == expected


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
    assert ("introduced", "onnxruntime") in kinds[0]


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


def test_a_package_that_the_bad_freeze_file_lacks_is_blamed_and_the_upgrades_are_not(tool, index):
    upgraded = ["one", "two", "three", "four"]
    for name in (*upgraded, "helper"):
        index.publish(name, "1.0"), index.publish(name, "2.0")
    (tool.folder / "a.txt").write_text("".join(f"{name}==1.0\n" for name in (*upgraded, "helper")))
    (tool.folder / "b.txt").write_text("".join(f"{name}==2.0\n" for name in upgraded))
    body = "import importlib.util; assert importlib.util.find_spec('helper')"
    environments = {"A": {"freeze": "a.txt"}, "B": {"freeze": "b.txt"}}
    tool.write(
        models=[graphs.recipe(tool.folder, body)], environments=environments, install=["freeze"], **DATED
    )
    done = tool("bisect", "matrix.yaml")
    (finding,) = done.findings
    assert (done.code, ends(finding)) == (0, ("introduced", "helper", "1.0", "not installed"))
    assert sorted(finding["cleared"]) == sorted(upgraded)


def test_the_constraints_have_the_newest_release_that_is_ok_for_every_model(tool, index):
    for number in range(1, 6):
        index.publish("lib", f"{number}.0")
    bodies = {"cured": "assert v(lib)[0] not in (2, 3)", "healthy": "pass", "late": "assert v(lib)[0] != 5"}
    models = [graphs.recipe(tool.folder, body, ["lib"], name) for name, body in bodies.items()]
    for tested, newest in ((models[:2], "lib==5.0"), (models, "lib==4.0")):
        tool.write(models=tested, packages={"lib": ["1.0", "2.0"]}, **DATED)
        assert newest in pinned(tool("bisect", "matrix.yaml"))
