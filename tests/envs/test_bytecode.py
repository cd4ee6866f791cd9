"""Compiled modules that environments share."""

import os
import shutil

import graphs
import pytest
from helpers import script

pytestmark = pytest.mark.stand_ins


@pytest.fixture
def tool(tool, index):
    index.file_caching = "max-age=600"  # Or uv would unpack a wheel anew for each environment.
    for version in "12":
        index.publish("lib", version)
        index.publish("other", version)
    return tool.with_own_cache()


def compiled(tool):
    """lib's compiled modules, each with its time of writing."""
    modules = tool.cache.glob("v1/bytecode/*/__init__.*.pyc")
    return {x: x.stat().st_mtime_ns for x in modules if b"/lib/__init__.py" in x.read_bytes()}


def test_a_step_and_the_users_test_compile_a_release_once_for_all_environments(tool):
    model = graphs.recipe(tool.folder, imports=["lib"])
    assert tool.run(models=[model], packages={"lib": "1"}, **graphs.DATED).statuses() == ["OK"]
    (first,) = compiled(tool).items()
    done = tool.run(test=script(tool, "import lib, other"), packages={"lib": "1", "other": ["1", "2"]})
    assert (done.statuses(), list(compiled(tool).items())) == (["OK", "OK"], [first])
    assert not list(tool.cache.glob("v1/environments/*/lib/*/site-packages/*/__pycache__"))


def test_two_releases_share_nothing_though_their_sources_have_one_size_and_time(tool):
    test, packages = script(tool, "import lib\nassert lib.__version__ == '1'"), {"lib": ["1", "2"]}
    tool.env["UV_LINK_MODE"] = "copy"
    tool.run(test=test, packages=packages)
    for source in tool.cache.glob("v1/environments/*/lib/*/site-packages/lib/__init__.py"):
        os.utime(source, (1e9, 1e9))
    for environment in tool.cache.glob("v1/environments/*/builds.json"):  # As if uv had left them so.
        environment.unlink()
        shutil.rmtree(environment.with_name("bytecode"))
    shutil.rmtree(tool.cache / "v1" / "bytecode")
    assert (tool("run", "matrix.yaml", "--rerun").statuses(), len(compiled(tool))) == (["OK", "NG"], 2)


def test_compiled_modules_are_pruned_and_come_back(tool):
    tool.run(test=script(tool, "import lib"), packages={"lib": "1"})
    for folder in tool.cache.glob("v1/bytecode/*"):
        os.utime(folder, (0, 0))
    tool("cache", "prune", "--older-than", "1d")
    assert (compiled(tool), len(list(tool.cache.glob("v1/environments/*/ready.json")))) == ({}, 1)
    assert (tool("run", "matrix.yaml", "--rerun").statuses(), len(compiled(tool))) == (["OK"], 1)


def test_half_a_compiled_module_under_pytest_is_no_verdict(tool):
    (tool.folder / "test_lib.py").write_text("import lib\ndef test_it(): pass")
    tool.run(test=["python", "-m", "pytest"], install=["pytest"], packages={"lib": "1"})
    (module,) = compiled(tool)
    os.truncate(module, module.stat().st_size // 2)
    assert tool("run", "matrix.yaml", "--rerun").statuses() == ["OK"]
