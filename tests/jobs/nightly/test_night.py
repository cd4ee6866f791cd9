import datetime
import json

import filelock
import graphs
import pytest
from graphs import EXPORT, PINS
from helpers import night, pinned

pytestmark = pytest.mark.stand_ins


def test_three_nights_over_a_real_release(tool):
    tool.env = {
        name: x
        for name, x in tool.env.items()
        if name in ("HOME", "SSL_CERT_FILE", "PYENV_ROOT") or name.startswith(("UV_", "PIP_"))
    }
    tool.env["PATH"] = "/usr/bin:/bin"
    matrix = {"models": ["reshape_chain"], "packages": PINS | {"onnxsim": "latest"}}
    baseline = night(tool, as_of="2023-06-04", **matrix)
    assert (baseline.code, baseline.statuses("onnxsim")) == (0, {"0.4.30": "OK"})
    assert "baseline" in baseline.out

    quiet = night(tool, as_of="2023-06-04", **matrix)
    assert (quiet.code, quiet.out, quiet.err, quiet.results["steps"]["executed"]) == (0, "", "", 0)

    broken = night(tool, as_of="2023-06-05", **matrix)
    assert broken.code == 1
    assert "onnxsim introduced a failure at load: last good 0.4.30, first bad 0.4.31." in broken.out
    assert "onnxsim==0.4.30" in (broken.folder / "constraints.txt").read_text().splitlines()

    after = night(tool, "--keep-nights", "3", as_of="2023-06-05", **matrix)
    assert (after.code, after.out) == (0, "")
    assert [(x["kind"], x["first_bad"]) for x in after.findings] == [("introduced", "0.4.31")]
    assert [x["statuses"][after.cells[0]["slot"]] for x in after.results["history"]] == ["OK", "NG", "NG"]
    assert len(list(after.folder.glob("nights/*/results.json"))) == 3


def test_a_transitive_release_of_today_is_named_and_posted(tool, index):
    index.publish("front", "1.0", requires=["back"]), index.publish("back", "1.0")
    model = graphs.recipe(tool.folder, "import back; assert v(back) < (2,), '<!channel>'", ["front"])
    matrix = {"models": [model], "packages": {"front": "latest"}, **EXPORT}
    assert night(tool, **matrix).code == 0
    for version in ("1.5", "2.0", "2.1"):
        index.publish("back", version, datetime.datetime.now(datetime.timezone.utc).date())
    broken = night(tool, "--webhook", f"{index.root}/hook", **matrix)
    assert broken.code == 1
    (post,) = index.posts
    assert "back introduced a failure at export: last good 1.5, first bad 2.0." in post["text"]
    assert "&lt;!channel&gt;" in post["text"]

    index.publish("front", "2.0", requires=["back<2"])
    fixed = night(tool, "--webhook", f"{index.root}/secret-path", **matrix)
    assert (fixed.code, fixed.statuses()) == (0, ["OK"])
    assert "Fixed: 1 cell" in fixed.out
    assert "webhook was not posted (HTTP 500)" in fixed.err
    assert "secret-path" not in fixed.err + json.dumps(fixed.results)


def test_a_changed_model_file_is_blamed_and_not_the_release_of_the_same_night(tool):
    graphs.tanh(tool.folder, "model")
    assert (
        night(tool, models=["model.onnx"], packages=PINS | {"onnxsim": "latest"}, as_of="2023-06-05").code
        == 0
    )
    graphs.chain(tool.folder, "model")
    broken = night(tool, models=["model.onnx"], packages=PINS | {"onnxsim": "latest"}, as_of="2023-06-30")
    assert (broken.code, [x["package"] for x in broken.findings]) == (1, ["the model file"])


def test_untestable_cells_and_stale_known_entries_are_said_once(tool, index):
    index.publish("lib", "1.0")
    models = [
        graphs.recipe(tool.folder, "assert v(lib) > (1, 0), 'old fault'", ["lib"]),
        graphs.recipe(tool.folder, name="plain"),
    ]
    matrix = {"models": models, "packages": {"lib": "latest"}, "known": [{"message": "old fault"}], **EXPORT}
    assert night(tool, **matrix).code == 0
    index.publish("lib", "2.0")
    assert "A known failure is gone: the `known` entry at matrix.yaml:" in night(tool, **matrix).out
    index.publish("lib", "3.0", requires=["onnx<0"])
    untestable = night(tool, **matrix)
    assert (untestable.code, untestable.statuses()) == (0, ["N/A", "OK"])
    assert "Can no longer be tested: 1 cell of custom" in untestable.out
    assert night(tool, **matrix).out == ""


def test_a_night_that_the_machine_fails_is_no_baseline(tool, index):
    index.publish("lib", "1.0")
    matrix = {
        "models": [graphs.recipe(tool.folder, "assert False", ["lib"])],
        "packages": {"lib": "latest"},
        **EXPORT,
    }
    index.refusals = [503] * 50
    assert night(tool, **matrix).code == 3
    index.refusals = []
    with filelock.FileLock(tool.folder / "out" / "nights" / "lock"):
        second = night(tool, **matrix)
    assert (second.code, "already running" in second.err) == (3, True)
    assert night(tool, **matrix).code == 1
    assert night(tool, **matrix).code == 0


def test_the_constraints_keep_the_last_set_that_was_ok(tool, index):
    index.publish("lib", "1.0")
    matrix = {
        "models": [graphs.recipe(tool.folder, "assert v(lib) < (2,)", ["lib"])],
        "packages": {"lib": "latest"},
        **EXPORT,
    }
    night(tool, **matrix)
    index.publish("lib", "1.5"), index.publish("lib", "2.0")
    assert ["lib==1.5" in pinned(night(tool, **matrix)) for _ in range(3)] == [True] * 3
    index.publish("lib", "3.0")
    assert "lib==1.5" in pinned(night(tool, **matrix))
