"""The benchmark stage in real environments. No verdict here depends on a clock: times are planted figures."""

import csv
import os
import subprocess
import sys

import graphs
import pytest
from helpers import ends, night, pinned, python_of, script

FIGURE = {"benchmark": {"figure": r"took (\S+)"}}
FLAGS = ["--python", "3.10", "--stages", "benchmark", "--option", r"benchmark.figure=took ([0-9.]{1,9})"]
NO_TIMES = {"slower": 1e6}
PRINTS = "import lib\nprint('took 99 ms to warm up')\nprint(f'took {lib.MS / 1000} s')"


@pytest.fixture
def lib(index):
    for number, milliseconds in enumerate([10, 10, 20, 60, 10], 1):
        index.publish("lib", f"{number}.0", day=f"2024-0{number}-01", source=f"MS = {milliseconds}")


def test_a_matrix_shows_each_step_with_its_ratio(tool, lib):
    options = FIGURE | {"test": {"files": "check.py"}}
    matrix = {
        "test": script(tool, PRINTS),
        "packages": {"lib": ">=2"},
        "stages": "benchmark",
        "options": options,
    }
    done = tool.run(**matrix)
    assert (done.code, done.statuses()) == (1, ["OK", "NG", "NG", "OK"])
    assert [(*ends(x), x["ratio"], x["interval"]) for x in done.findings] == [
        ("introduced", "lib", "3.0", "4.0", 3, [3, 3]),
        ("introduced", "lib", "2.0", "3.0", 2, [2, 2]),
        ("fixed", "lib", "4.0", "5.0", 6, [6, 6]),
    ]
    assert "OK NG 2.00× NG 6.00× OK 1.00×" in done.words
    with (done.folder / "results.csv").open(encoding="utf-8-sig") as table:
        assert [float(row["latency_ms"]) for row in csv.DictReader(table)] == [10, 20, 60, 10]
    assert tool.run(**matrix).results["steps"]["executed"] == 0

    for number in (1, 2):
        tool.run("--shard", f"{number}/2", out=f"shard{number}", **matrix)
    assert list(map(ends, tool("report", "shard1", "shard2", out="all").findings)) == list(
        map(ends, done.findings)
    )


def test_a_bisection_goes_on_to_a_reproducer_that_prints_both_times(tool, lib):
    done = tool(
        "bisect", "--good", "lib==1.0", "--bad", "lib==3.0", "--explain", *FLAGS, "--", *script(tool, PRINTS)
    )
    first = done.findings[0]
    assert (done.code, ends(first), first["newest"]["fixed_in"]) == (
        0,
        ("introduced", "lib", "2.0", "3.0"),
        "5.0",
    )
    assert "The latency of your test is 2.00 times" in done.words
    command = [sys.executable, done.folder / "bug-report" / "repro.py"]
    tool.env["PATH"] = os.pathsep.join([os.path.dirname(python_of(tool, "3.10").path), tool.env["PATH"]])
    printed = subprocess.run(
        command, cwd=tool.folder, env=tool.env, capture_output=True, text=True, check=True
    )
    assert [line.rpartition("figure ")[2] for line in printed.stdout.splitlines()] == ["0.01", "0.02"]


def test_an_upgrade_that_is_slower_fails_and_the_release_that_is_fast_again_is_pinned(tool, lib):
    done = tool("upgrade", "--from", "lib==2.0", "--to", "lib==3.0", *FLAGS, "--", *script(tool, PRINTS))
    assert (done.code, ends(done.findings[0])) == (1, ("introduced", "lib", "2.0", "3.0"))
    assert "lib==5.0" in pinned(done)


def test_nights_keep_the_best_release_as_their_baseline(tool, index):
    matrix = {
        "test": script(tool, PRINTS),
        "packages": {"lib": "latest"},
        "stages": "benchmark",
        "options": FIGURE,
    }
    nights = []
    for number, milliseconds in enumerate([100, 107, 114, 300], 1):
        index.publish("lib", f"{number}.0", day=f"2024-0{number}-01", source=f"MS = {milliseconds}")
        nights.append(night(tool, **matrix))
    assert [x.code for x in nights[:3]] == [0, 0, 1]
    assert [(x["kind"], x["ratio"]) for x in nights[2].findings] == [("ambiguous", 1.14)]
    history = nights[3].results["history"]
    assert [x["metrics"]["latency_ms"] for y in history for x in y["timings"].values()] == [
        100,
        107,
        114,
        300,
    ]


def test_a_doubling_of_peak_memory_is_blamed_on_its_release(tool, index):
    for number, size in enumerate([60, 60, 130], 1):
        index.publish("lib", f"{number}.0", source=f"KEPT = b'x' * {size}_000_000")
    options = {"benchmark": NO_TIMES}
    done = tool.run(
        test=script(tool, "import lib"), packages={"lib": ">=1"}, stages="benchmark", options=options
    )
    (found,) = done.findings
    assert (ends(found), found["metric"]) == (("introduced", "lib", "2.0", "3.0"), "peak_memory_mb")
    assert 1.7 < found["ratio"] < 2.2


def test_a_figure_that_picks_nothing_is_untested(tool, lib):
    done = tool.run(
        test=script(tool, "print('hello')"),
        packages={"lib": ["1.0", "2.0"]},
        stages="benchmark",
        options=FIGURE,
    )
    assert (done.code, done.statuses()) == (3, ["N/A", "N/A"])
    assert "picks no number" in done.cells[1]["message"]


def test_a_transform_that_stops_shrinking_the_model_is_blamed_and_explained(tool, index):
    for number, kept in enumerate([1, 6], 1):
        index.publish("shrinker", f"{number}.0", source=f"KEPT = {kept}")
    (tool.folder / "shrink.py").write_text(
        "REQUIREMENTS = ['shrinker', 'onnx']\n"
        "def transform(source, target):\n"
        "    import onnx, shrinker\n"
        "    model = onnx.load(source)\n"
        "    del model.graph.node[shrinker.KEPT:]\n"
        "    model.graph.node[-1].output[0] = 't6'\n"
        "    onnx.save(model, target)\n"
    )
    nodes = [graphs.node("Dropout" if at == 3 else "Abs", [f"t{at}"], [f"t{at + 1}"]) for at in range(6)]
    nodes[0], secret = graphs.node("Mul", ["t0", "w"], ["t1"]), graphs.numbers(2)
    graphs.save(
        tool.folder, "m", graphs.build(nodes, [graphs.value("t0", [2])], [graphs.value("t6", [2])], w=secret)
    )
    ends_and_stages = "--good", "shrinker==1.0", "--bad", "shrinker==2.0", "--stages", "shrink.py,benchmark"
    flags = *graphs.with_flags(), "--option", "benchmark.slower=1e6", "--explain"
    done = tool("bisect", "m.onnx", *ends_and_stages, *flags)
    (found,) = done.findings
    assert (ends(found), found["metric"], found["ratio"]) == (
        ("introduced", "shrinker", "1.0", "2.0"),
        "nodes",
        6,
    )
    (explanation,) = done.results["explanations"]
    assert explanation["operators"] == [
        {"operator": "Abs", "before": 0, "after": 4, "unit": "nodes"},
        {"operator": "Dropout", "before": 0, "after": 1, "unit": "nodes"},
    ]
    assert [x["words"] for x in explanation["tried"] if x["words"].startswith("skip")] == [
        "skip EliminateDropout"
    ]
    assert "printed: good: latency (ms)" in explanation["details"][-1]
    assert [secret.tobytes() in x.read_bytes() for x in done.folder.glob("bug-report/*/*.onnx")] == [
        False
    ] * 2


def test_a_slowdown_that_needs_the_users_weights_goes_to_the_private_folder(tool, lib):
    ends = [graphs.value("x", [2])], [graphs.value("y", [2])]
    graphs.save(
        tool.folder, "m", graphs.build([graphs.node("Mul", ["x", "w"], ["y"])], *ends, w=graphs.numbers(2))
    )
    source = (
        "import lib, os\n"
        f"is_mine = {graphs.numbers(2).tobytes()!r} in open(os.environ['ONNX_MATRIX_MODEL'], 'rb').read()\n"
        "print('took', lib.MS if is_mine else 10)"
    )
    states = "--good", "lib==2.0", "--with", "lib==3.0"
    done = tool("explain", "m.onnx", *states, *FLAGS, "--", *script(tool, source))
    assert [x.name for x in done.folder.glob("bug-*")] == ["bug-report-private"], done.out
    assert "Made-up ones did not show the difference" in done.words


def test_every_runtime_gives_every_metric(tool):
    packages = graphs.PINS | {"openvino": "2024.5.0", "opencv-python-headless": "4.10.0.84"}
    runtimes = ["onnxruntime", "openvino", "opencv"]
    done = tool.run(
        models=[graphs.tanh(tool.folder)], packages=packages, runtimes=runtimes, stages="benchmark"
    )
    assert done.statuses() == ["OK"] * 3
    for cell in done.cells:
        assert list(cell["metrics"]) == ["load_ms", "latency_ms", "peak_memory_mb", "file_mb", "nodes"]
        assert min(cell["metrics"].values()) > 0


def test_the_profiler_reaches_a_session_that_the_script_makes(tool, lib):
    nodes = [graphs.node("Tanh", ["x"], ["y"]), graphs.node("Neg", ["x"], ["z"])]
    for name, used in (("10", nodes[1:]), ("20", nodes)):
        outputs = [graphs.value(x.output[0], [500, 500]) for x in used]
        graphs.save(tool.folder, name, graphs.build(used, [graphs.value("x", [500, 500])], outputs))
    source = (
        "import lib, numpy, onnxruntime\n"
        "session = onnxruntime.InferenceSession(path_or_bytes=f'{lib.MS}.onnx')\n"
        "session.run(None, {'x': numpy.ones((500, 500), 'f4')})\n"
        "print('took', lib.MS)"
    )
    flags = *graphs.with_flags(onnx=None, lib="3.0")[2:], "--good", "lib==2.0", *FLAGS
    done = tool("explain", *flags, "--", *script(tool, source))
    (explanation,) = done.results["explanations"]
    assert {x["operator"]: x["before"] for x in explanation["operators"]}["Tanh"] == 0
