"""The `tool` fixture runs the real command. These things keep that cheap:

- `mirror.py` serves the index as it was on a fixed day, and `forked.py` saves the imports.
- A forked command confirms a finding with two executions of each side. A test that is about chance, counts
  or the gate has the mark `all_repeats`, and gets the six that users get.
- All tests share one cache, also those whose own `index` has the same wheels.
- With the mark `stand_ins`, that `index` has empty packages in place of numpy and onnx.
"""

import contextlib
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import forked
import graphs
import hypothesis
import pytest
from local_index import LocalIndex
from mirror import Mirror

from harness.probing.measurements import LEAST_PAIRS
from harness.report import markdown, terminal
from harness.report.loading import load_results

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=150
)
hypothesis.settings.load_profile("seeded")
_MIRROR = pytest.StashKey[str]()


@dataclass
class Finished:
    code: int
    out: str
    err: str
    folder: Path

    @property
    def results(self):
        assert (self.folder / "results.json").exists(), self.err
        return json.loads((self.folder / "results.json").read_text())

    @property
    def cells(self):
        return self.results["cells"]

    @property
    def findings(self):
        return self.results["findings"]

    @property
    def words(self):
        """Standard output, and what --verbose would add to it, with the wrapped lines joined."""
        more = ""
        if "index.html" in self.out and (self.folder / "results.json").exists():
            results = load_results(self.folder)
            more = f"{terminal.render(results)} For an upstream issue: {markdown.upstream_block(results)}"
        return " ".join(f"{self.out} {more}".split())

    def statuses(self, package=None):
        if package:
            return {cell["versions"][package]: cell["status"] for cell in self.cells}
        return [cell["status"] for cell in self.cells]


class Tool:
    """The real command, in a process of its own, working in the test's folder.

    A plain call forks that process from one that has imported the source. `start`, and a call with a prefix
    or with options for Popen, start a new interpreter.
    """

    def __init__(self, folder, cache):
        self.folder, self.cache, self.env = folder, cache, dict(os.environ)
        self.prefix, self.pairs = [], 2
        # nox sets the last, with which a test's `uv sync` would empty the tests' own environment.
        for name in ("ONNX_MATRIX_WEBHOOK", "PYTEST_ADDOPTS", "UV_PYTHON", "UV_PROJECT_ENVIRONMENT"):
            self.env.pop(name, None)

    def arguments(self, *words, out="out"):
        words = [str(word) for word in words]
        at = words.index("--") if "--" in words else len(words)
        words, after = words[:at], words[at:]
        if words[0] in ("run", "bisect", "explain", "nightly", "upgrade", "support", "report"):
            words += ["--out", out]
        if words[0] in ("run", "bisect", "explain", "nightly", "upgrade", "support", "cache", "init"):
            words += ["--cache-dir", str(self.cache)]
        return [*words, *after]

    def command(self, *words, out="out"):
        return [*self.prefix, sys.executable, "-m", "harness", *self.arguments(*words, out=out)]

    def start(self, *words, out="out", **how):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(
            self.command(*words, out=out), cwd=self.folder, env=self.env, **streams, **how
        )

    def __call__(self, *words, out="out", **how):
        if how or self.prefix:
            with self.start(*words, out=out, **how) as child:
                stdout, stderr = child.communicate(timeout=900)
            code = child.returncode
        else:
            arguments = self.arguments(*words, out=out)
            code, stdout, stderr = forked.run(arguments, self.folder, self.env, 900, self.pairs)
        assert "Traceback" not in stderr, stderr
        return Finished(code, stdout, stderr, self.folder / out)

    def write(self, name="matrix.yaml", /, **matrix):
        (self.folder / name).write_text(json.dumps({"python": "3.10", **matrix}, indent=1))
        return name

    def run(self, *flags, out="out", **matrix):
        return self("run", self.write(**matrix), *flags, out=out)

    def with_own_cache(self):
        self.cache = self.folder / "cache"
        return self

    def with_real_index(self):
        """For very large wheels, and for releases that are newer than the mirror's."""
        del self.env["UV_CACHE_DIR"], self.env["UV_DEFAULT_INDEX"]
        self.env |= {x: os.environ[x] for x in ("UV_CACHE_DIR", "UV_DEFAULT_INDEX") if x in os.environ}
        return self


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    """One for all test processes, so that each environment is built once."""
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"


@pytest.fixture
def tool(tmp_path, shared_cache, pytestconfig, request):
    made = Tool(tmp_path, shared_cache)
    if request.node.get_closest_marker("all_repeats"):
        made.pairs = LEAST_PAIRS
    # uv files what it downloads under the index's port, so that is of no use to a later session.
    made.env["UV_CACHE_DIR"] = str(shared_cache.with_name("uv"))
    made.env["UV_DEFAULT_INDEX"] = pytestconfig.stash[_MIRROR]
    return made


@pytest.fixture
def index(tool, request):
    """An index of the test's own packages, in front of the mirror."""
    with LocalIndex() as served:
        tool.env["UV_INDEX"] = served.url
        if (mark := request.node.get_closest_marker("stand_ins")) and mark.args != (False,):
            graphs.publish_stand_ins(served)
        yield served


@pytest.fixture(scope="session")
def needs():
    def check(found, what):
        if not found:
            (pytest.fail if os.environ.get("ONNX_MATRIX_TEST_EVERYTHING") else pytest.skip)(f"needs {what}")
        return found

    return check


def pytest_configure(config):
    """All test processes use one mirror, since its address is a part of each environment's id."""
    if hasattr(config, "workerinput"):
        config.stash[_MIRROR] = config.workerinput["mirror"]
    else:
        stack = contextlib.ExitStack()
        config.add_cleanup(stack.close)
        config.stash[_MIRROR] = stack.enter_context(Mirror()).url


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["mirror"] = node.config.stash[_MIRROR]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.browser)
            item.add_marker(pytest.mark.xdist_group(item.callspec.params["browser"]))
        elif {"shared_cache", "needs"} & set(item.fixturenames):
            item.add_marker(pytest.mark.environments)
    # The longest test must not be left for the end, where it would run alone.
    items.sort(key=lambda item: not item.get_closest_marker("rcnn"))
