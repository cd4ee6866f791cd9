"""An index that misbehaves, and credentials that must go nowhere."""

import graphs
import pytest
from helpers import script
from local_index import wheel

from harness.redaction import redact


@pytest.fixture
def matrix(tool, index):
    tool.with_own_cache()  # So that each test installs from its own index.
    index.publish("lib", "1.0"), index.publish("lib", "2.0")
    models = [graphs.recipe(tool.folder, "assert v(lib) < (2,)", ["lib"])]
    return {
        "models": models,
        "packages": {"lib": ">=1"},
        "stages": ["export"],
        "constraints": ["onnx==1.17.0", "numpy==1.26.4"],
    }


pytestmark = pytest.mark.stand_ins


def test_a_busy_index_is_asked_again(tool, index, matrix):
    index.refusals = [429, 503]
    assert tool.run(**matrix).statuses() == ["OK", "NG"]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"refusals": [503] * 99}, "HTTP 503"),
        ({"stall": 5}, "does not answer"),
        ({"password": "x"}, "wants a password"),
    ],
)
def test_an_index_that_cannot_be_asked_exits_3_and_leaves_no_outcome(tool, index, matrix, fault, words):
    vars(index).update(fault)
    tool.env["UV_HTTP_TIMEOUT"] = "1"
    failed = tool.run(**matrix)
    assert (failed.code, words in failed.err, failed.folder.exists()) == (3, True, False)


def test_an_index_that_fails_while_uv_asks_it_is_no_verdict(tool, index, matrix):
    index.packages["dependency"] = []
    index.publish("lib", "3.0", requires=["dependency"]), index.publish("dependency", "1.0")
    content = index.files.pop("dependency-1.0-py3-none-any.whl")
    assert tool.run(**matrix).code == 3
    index.files["dependency-1.0-py3-none-any.whl"] = content
    assert tool.run(**matrix).statuses() == ["OK", "NG", "NG"]


def test_html_without_dates_works_and_offline_needs_no_index(tool, index, matrix):
    index.html_only = True
    assert tool.run(**matrix).statuses() == ["OK", "NG"]
    index.refusals = [503] * 99
    offline = tool.run("--offline", **matrix)
    assert (offline.statuses(), len(index.refusals)) == (["OK", "NG"], 99)


def test_pips_configuration_is_used_where_uv_has_none(tool, index, matrix):
    default, extra = tool.env.pop("UV_DEFAULT_INDEX"), tool.env.pop("UV_INDEX")
    (tool.folder / "pip.conf").write_text(f"[global]\nindex-url = {default}\nextra-index-url = {extra}\n")
    tool.env["PIP_CONFIG_FILE"] = str(tool.folder / "pip.conf")
    # pip's indexes are merged, so the name must be one that the real index does not have.
    name = "onnx_matrix_test_library"
    index.publish(name.replace("_", "-"), "1.0")
    own = {"models": [graphs.recipe(tool.folder, imports=[name])], "packages": {name: "1.0"}}
    assert tool.run(**matrix | own).statuses() == ["OK"]


def test_credentials_reach_no_file_and_no_screen(tool, index, matrix):
    index.password = "hunter2-of-the-index"
    secure = index.root.replace("://", f"://user:{index.password}@")
    tool.with_own_cache().env |= {
        "UV_INDEX": f"{secure}/simple",
        "DEPLOY_TOKEN": "hunter2-of-the-shell",
    }
    filename, index.files["lib-3.0-py3-none-any.whl"] = wheel("lib", "3.0")
    graphs.recipe(
        tool.folder, "print(dict(os.environ)); assert v(lib) < (2,), os.environ['DEPLOY_TOKEN']", ["lib"]
    )
    wheels = [
        f"{secure}/files/{name}?signature=hunter2-of-the-link"
        for name in (filename, "lib-4.0-py3-none-any.whl")
    ]
    done = tool.run(**matrix | {"packages": {"lib": ["1.0", *wheels]}})
    assert done.statuses() == ["OK", "NG", "N/A"]
    pins = "--good", "lib==1.0", "--bad", f"lib @ {wheels[0]}", "--with", "onnx==1.17.0", "--python", "3.10"
    bisected = tool("bisect", "custom", *pins, "--stages", "export", out="bisected")
    assert bisected.findings[0]["first_bad"] == "2.0"

    command = *script(tool, "import sys; sys.exit(str(sys.argv))"), "--token", "hunter2-of-the-command"
    tested = tool("bisect", *pins[:4], "--python", "3.10", "--verbose", "--", *command, out="tested")
    assert tested.results["test"] == "python check.py --token '****'"

    assert not [x for x in (done, bisected, tested) if "hunter2" in x.out + x.err]
    for folder in (done.folder, bisected.folder, tested.folder, tool.cache):
        for path in folder.rglob("*"):
            if path.is_file() and ("site-packages" not in path.parts or path.name == "direct_url.json"):
                assert b"hunter2" not in path.read_bytes(), path


@pytest.mark.parametrize("userinfo", ["token", "me:it's-me", "me:a/b+c=", "me:12345"])
def test_any_password_is_masked_and_the_rest_is_not(userinfo):
    assert (
        redact(f"see https://{userinfo}@example.org:8080/x.whl") == "see https://****@example.org:8080/x.whl"
    )
    assert redact("https://example.org:8080/a@b") == "https://example.org:8080/a@b"
