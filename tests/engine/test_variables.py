"""Stored outcomes and the environment variables that they were measured under."""

import graphs
import pytest
from graphs import DATED, PINS, node, value
from helpers import ends

from harness.engine import variables

pytestmark = pytest.mark.stand_ins


def test_of_a_secret_only_its_presence_counts(monkeypatch):
    def fingerprint(**values):
        for name, text in values.items():
            monkeypatch.setenv(name, text)
        return variables.fingerprint(variables.current())

    first = fingerprint(DEPLOY_TOKEN="abc", DATABASE="db://me:first@host", SHLVL="1", MODE="a")
    assert fingerprint(DEPLOY_TOKEN="xyz", DATABASE="db://me:other@host", SHLVL="2") == first
    assert fingerprint(MODE="b") != first


def test_a_variable_that_onnxruntime_reads_is_not_taken_for_a_release(tool):
    model = graphs.build([node("Relu", ["x"], ["y"])], [value("x", [2])], [value("y", [2])], opset=21, ir=10)
    model.opset_import.add(domain="ai.onnx.ml", version=9)  # It is not released in these runtimes.
    matrix = {"models": [graphs.save(tool.folder, "m", model)], "stages": ["load"], "as_of": "2024-12-04"}
    tool.env["ALLOW_RELEASED_ONNX_OPSET_ONLY"] = "0"
    assert tool.run(packages=PINS | {"onnxruntime": "1.20.0"}, **matrix).statuses() == ["OK"]
    del tool.env["ALLOW_RELEASED_ONNX_OPSET_ONLY"]
    done = tool.run(packages=PINS | {"onnxruntime": ["1.20.0", "1.20.1"]}, **matrix)
    assert (done.statuses(), [x["kind"] for x in done.findings]) == (["NG", "NG"], ["never_worked"])


def test_a_variable_that_python_asks_for_runs_the_step_again(tool):
    model = graphs.recipe(tool.folder, "dict(os.environ); assert os.environ.get('MODE') != 'strict'")
    assert tool.run(models=[model], **DATED).statuses() == ["OK"]
    tool.env["UNRELATED"] = "1"
    assert tool("run", "matrix.yaml").results["steps"]["executed"] == 0
    tool.env["MODE"] = "strict"
    assert tool("run", "matrix.yaml").statuses() == ["NG"]


def test_a_variable_that_only_compiled_code_reads_makes_no_pair(tool, index):
    index.publish("lib", "1.0"), index.publish("lib", "2.0")
    model = graphs.recipe(tool.folder, "import ctypes; assert ctypes.CDLL(None).getenv(b'UNSEEN')", ["lib"])
    tool.env["UNSEEN"] = "1"
    assert tool.run(models=[model], packages={"lib": "1.0"}, **DATED).statuses() == ["OK"]
    del tool.env["UNSEEN"]
    done = tool.run(models=[model], packages={"lib": ["1.0", "2.0"]}, **DATED)
    assert (done.statuses(), [x["kind"] for x in done.findings]) == (["NG", "NG"], ["never_worked"])


def test_cron_uses_what_a_shell_has_stored(tool):
    tool.env |= {"TERM": "xterm", "EDITOR": "vi", "JAVA_HOME": "/opt/java", "MY_ALIAS": "ll"}
    first = tool.run(
        models=[graphs.chain(tool.folder, padding=7)], packages=PINS | {"onnxsim": ["0.4.30", "0.4.31"]}
    )
    kept = ("HOME", "SSL_CERT_FILE", "PYENV_ROOT", "UV_", "PIP_")
    tool.env = {name: x for name, x in tool.env.items() if name.startswith(kept)} | {"PATH": "/usr/bin:/bin"}
    again = tool("run", "matrix.yaml", out="again")
    assert (again.results["steps"]["executed"], again.findings) == (0, first.findings)
    assert ends(again.findings[0]) == ("introduced", "onnxsim", "0.4.30", "0.4.31")
