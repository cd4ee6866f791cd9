import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import forked
import hypothesis
import pytest
from local_index import LocalIndex, Mirror

from harness.index import config as index_config

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=150
)
hypothesis.settings.load_profile("seeded")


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
        """Standard output with its wrapped lines joined."""
        return " ".join(self.out.split())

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
        self.prefix = []
        for name in ("ONNX_MATRIX_WEBHOOK", "PYTEST_ADDOPTS"):
            self.env.pop(name, None)

    def arguments(self, *words, out="out"):
        words = [str(word) for word in words]
        at = words.index("--") if "--" in words else len(words)
        words, after = words[:at], words[at:]
        if words[0] in ("run", "bisect", "explain", "nightly", "upgrade", "report"):
            words += ["--out", out]
        if words[0] in ("run", "bisect", "explain", "nightly", "upgrade", "cache", "init"):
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
            code, stdout, stderr = forked.run(self.arguments(*words, out=out), self.folder, self.env, 900)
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


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    """One for all test processes, so that each environment is built once."""
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"


@pytest.fixture
def tool(tmp_path, shared_cache):
    return Tool(tmp_path, shared_cache)


@pytest.fixture(scope="session")
def mirror():
    """Each test with an index of its own builds its own environments. Small wheels make that quick."""
    with Mirror(index_config.discover(), "numpy", "onnx", "protobuf") as served:
        yield served


@pytest.fixture
def index(tool, mirror):
    """An index of the test's own packages, in front of the real one."""
    with LocalIndex() as served:
        tool.env |= {"UV_INDEX": served.url, "UV_DEFAULT_INDEX": index_config.discover().default}
        tool.env["UV_EXTRA_INDEX_URL"] = mirror.url
        yield served


@pytest.fixture(scope="session")
def needs():
    def check(found, what):
        if not found:
            (pytest.fail if os.environ.get("ONNX_MATRIX_TEST_EVERYTHING") else pytest.skip)(f"needs {what}")
        return found

    return check


def pytest_collection_modifyitems(items):
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.browser)
        elif {"shared_cache", "needs"} & set(item.fixturenames):
            item.add_marker(pytest.mark.environments)
