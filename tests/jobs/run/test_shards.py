"""Shards, and a real Dask cluster."""

import contextlib
import json
import socket
import subprocess
import sys

import graphs
import psutil
import pytest
from graphs import DATED, EXPORT, PINS
from helpers import SLEEPER, script, sleeper_pid, verdicts

pytestmark = pytest.mark.stand_ins


def test_merged_shards_equal_one_run_and_a_missing_one_is_named(tool):
    models = [graphs.chain(tool.folder), graphs.tanh(tool.folder)]
    whole = tool.run(models=models, packages=PINS | {"onnxsim": ["skip", "0.4.30", "0.4.31"]})
    shards = [tool("run", "matrix.yaml", "--shard", f"{n}/4", out=f"s{n}") for n in range(1, 5)]
    assert sorted(x["id"] for shard in shards for x in shard.cells) == sorted(x["id"] for x in whole.cells)
    merged = tool("report", "s3", "s1", "s4/results.json", "s2", out="merged")
    assert (merged.code, merged.cells, merged.findings) == (1, whole.cells, whole.findings)
    partial = tool("report", "s1", "s2", "s4", out="partial")
    assert (partial.code, partial.results["missing_shards"]) == (3, [3])
    assert "shard 3 is missing" in partial.err
    (tool.folder / "cut.json").write_text(json.dumps(shards[2].results | {"partial": True}))
    cut_short = tool("report", "s1", "s2", "cut.json", "s4", out="cut-short")
    assert (cut_short.code, "cut.json: this shard was interrupted" in cut_short.err) == (3, True)
    assert {x["model"] for x in tool("run", "matrix.yaml", "--shard", "1/2", out="half").cells} == {"chain"}


def workers_of_a_benchmark(tool, index, address):
    """The ids of all the processes that its samples descend from."""
    index.publish("lib", "1.0"), index.publish("lib", "2.0")
    source = (
        "import os\n"
        "pid = os.getpid() if 'MKL_NUM_THREADS' in os.environ else 0\n"
        "while pid:\n"
        f"    print(pid, file=open({str(tool.folder.with_suffix('.pids'))!r}, 'a'))\n"
        "    pid = int(open(f'/proc/{pid}/stat').read().rpartition(')')[2].split()[1])\n"
        "print(1)"
    )
    matrix = {"packages": {"lib": ">=1"}, "stages": "benchmark", "options": {"benchmark": {"figure": ".+"}}}
    tool.folder.with_suffix(".pids").touch()
    flags = "--scheduler", address, f"--option=test.share={tool.folder.with_suffix('.pids')}"
    done = tool("run", tool.write("timed.yaml", test=script(tool, source), **matrix), *flags, out="timed")
    assert [x.get("ratio") for x in done.cells] == [None, 1]
    return set(map(int, tool.folder.with_suffix(".pids").read_text().split()))


@pytest.mark.stand_ins(False)
@pytest.mark.all_repeats
def test_a_cluster_that_loses_a_worker_gives_a_local_runs_results(tool, index):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    models = [graphs.recipe(tool.folder, SLEEPER), graphs.chain(tool.folder, padding=2)]
    test = ["python", "-c", "import os; open(os.environ['ONNX_MATRIX_MODEL']); open('matrix.yaml')"]
    tool.write(models=models, packages=PINS | {"onnxsim": ["0.4.30", "0.4.31"]}, test=test)

    with contextlib.ExitStack() as stack:

        def dask(*words):
            command = [
                sys.executable,
                "-m",
                "dask",
                *words,
                "--host=127.0.0.1",
                "--no-dashboard",
                "--dashboard-address=127.0.0.1:0",
            ]
            child = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL, cwd=tool.folder))
            stack.callback(child.kill)
            return child

        dask("scheduler", f"--port={port}")
        workers = [
            dask("worker", address, "--no-nanny", "--nthreads=1", "--resources=memory=8e9") for _ in range(2)
        ]
        assert len(workers_of_a_benchmark(tool, index, address) & {x.pid for x in workers}) == 1
        with tool.start("run", "matrix.yaml", "--scheduler", address) as run:
            ancestors = {x.pid for x in psutil.Process(sleeper_pid(tool.folder)).parents()}
            (busy,) = [worker for worker in workers if worker.pid in ancestors]
            busy.kill()
            (tool.folder / "go").touch()
            _, errors = run.communicate(timeout=600)
    assert run.returncode == 1, errors
    on_cluster = verdicts(tool("report", "out", out="copy"))
    assert on_cluster == verdicts(tool.with_own_cache()("run", "matrix.yaml", out="local"))


def test_shards_of_different_model_files_blame_no_release(tool, index):
    index.publish("lib", "1.0"), index.publish("lib", "2.0")
    matrix = {"models": ["custom"], "packages": {"lib": ["1.0", "2.0"]}, **DATED}
    graphs.recipe(tool.folder, "pass", ["lib"])
    tool.run("--shard", "1/2", out="s1", **matrix)
    graphs.recipe(tool.folder, "assert False", ["lib"])
    tool.run("--shard", "2/2", out="s2", **matrix)
    merged = tool("report", "s1", "s2")
    assert (merged.code, "different files of the model custom" in merged.err) == (2, True)


def test_shards_agree_with_one_run_where_freeze_files_differ_in_an_unused_package(tool, index):
    for number, day in ((1, "2024-11-01"), (2, "2024-11-10")):
        index.publish("lib", f"{number}.0", day, requires=["dep"]), index.publish("dep", f"{number}.0", day)
        (tool.folder / f"{number}.txt").write_text(f"lib=={number}.0\nflask=={number + 1}.0.0\n")
    matrix = {
        "models": [graphs.recipe(tool.folder, "assert v(lib) < (2,)", ["lib"])],
        "environments": {"A": {"freeze": "1.txt"}, "B": {"freeze": "2.txt"}},
        **EXPORT,
    }
    whole = tool.run(**matrix)
    for n in (1, 2):
        tool.run("--shard", f"{n}/2", out=f"s{n}", **matrix)
    merged = tool("report", "s1", "s2", out="merged")
    assert [x["summary"] for x in merged.findings] == [x["summary"] for x in whole.findings]


def test_one_shard_of_one_exits_as_the_run(tool):
    ran = tool.run("--shard", "1/1", out="s1", models=[graphs.recipe(tool.folder, "assert False")], **DATED)
    assert (ran.code, tool("report", "s1").code) == (1, 1)
