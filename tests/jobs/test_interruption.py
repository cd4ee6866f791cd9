"""Ctrl-C in the middle of a search: what was measured is written, and no more is claimed."""

import json
import signal

import graphs
import psutil
import pytest
from graphs import EXPORT
from helpers import gone, sleeper_pid

pytestmark = pytest.mark.stand_ins

WAITS_AT_2 = """
    if v(lib) == (2, 0):
        (HERE / 'pid').write_text(str(os.getpid()))
        while not (HERE / 'go').exists(): time.sleep(0.05)
    assert v(lib) < (3,)
"""


def interrupted(tool, *words, inside=""):
    with tool.start(*words) as job:
        sleeper_pid(tool.folder)
        children = psutil.Process(job.pid).children(recursive=True)
        job.send_signal(signal.SIGINT)
        out, err = job.communicate()
    assert gone(children)
    results = json.loads((tool.folder / "out" / inside / "results.json").read_text())
    assert (job.returncode, results["partial"], "Partial:" in out) == (130, True, True), err
    (tool.folder / "pid").unlink()
    return results


def publish(index, *versions):
    for version in versions:
        index.publish("lib", version)


def test_a_bisection_names_no_release_until_it_is_done(tool, index):
    publish(index, "1.0", "2.0", "3.0")
    graphs.recipe(tool.folder, WAITS_AT_2, ["lib"])
    words = ["bisect", "custom.py", "--good=lib==1.0", "--bad=lib==3.0", "--stages=export"]
    words += graphs.with_flags(onnxruntime=None)
    partial = interrupted(tool, *words)
    assert [x["status"] for x in partial["cells"]][:2] == ["OK", "NG"]
    assert [(x["kind"], x["packages"]) for x in partial["findings"]] == [("ambiguous", {"lib": "3.0"})]

    tool.write(models=["custom"], packages={"lib": ["1.0", "3.0"]}, **EXPORT)
    (finding,) = interrupted(tool, "bisect", "matrix.yaml")["findings"]
    assert (finding["last_good"], finding["untested"]) == ("1.0", ["2.0"])

    (tool.folder / "go").touch()
    done = tool(*words)
    assert (done.findings[0]["last_good"], done.results["partial"]) == ("2.0", False)


def test_an_interrupted_night_is_kept_apart_and_does_not_count(tool, index):
    publish(index, "1.0")
    model = graphs.recipe(tool.folder, WAITS_AT_2, ["lib"])
    words = "nightly", tool.write(models=[model], packages={"lib": "latest"}, **EXPORT), "--cache-size=9000GB"
    baseline = tool(*words)
    first_night = baseline.results
    publish(index, "2.0", "3.0")
    partial = interrupted(tool, *words, inside="nights/unfinished")
    # The grid alone would say that it never worked.
    assert ([x["status"] for x in partial["cells"]], partial["findings"]) == (["NG"], [])
    assert baseline.results == first_night

    (tool.folder / "go").touch()
    broken = tool(*words)
    assert (broken.code, broken.findings[0]["first_bad"], len(broken.results["history"])) == (1, "3.0", 2)


def test_an_explanation_keeps_what_it_has_tried(tool):
    graphs.chain(tool.folder, prefix="cut")
    with tool.start("explain", "chain.onnx", *graphs.with_flags(onnxsim="0.4.36")) as job:
        assert any("searching the" in line for line in job.stderr)
        job.send_signal(signal.SIGINT)
        job.communicate()
    results = json.loads((tool.folder / "out" / "results.json").read_text())
    (explanation,) = results["explanations"]
    assert (job.returncode, results["partial"], explanation["culprits"]) == (130, True, [])
    assert [x["options"] for x in results["workarounds"]] == [{"skip": True}]
