"""Kills, damage and steps that misbehave."""

import os
import resource
import shutil
import signal
import time

import graphs
import psutil
import pytest
from graphs import PINS
from helpers import SLEEPER, gone, script, sleeper_pid, verdicts

EXPORT = {"packages": PINS, "stages": ["export"], "as_of": "2024-12-04"}


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_leaves_no_child_and_keeps_its_steps(tool, how):
    models = [graphs.recipe(tool.folder, name="fast"), graphs.recipe(tool.folder, SLEEPER, name="slow")]
    tool.run("--model", "fast", models=models, **EXPORT)
    with tool.start("run", "matrix.yaml") as run:
        sleeper_pid(tool.folder)
        children = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(how)
        out, _ = run.communicate()
    assert gone(children)
    if how == signal.SIGINT:
        assert (run.returncode, "1 cell: 1 OK. Partial" in out) == (130, True)
    (tool.folder / "go").touch()
    again = tool("run", "matrix.yaml")
    assert (again.statuses(), again.results["steps"], again.results["partial"]) == (
        ["OK", "OK"],
        {"executed": 1, "cached": 1},
        False,
    )


def test_kills_at_many_moments_and_two_runs_at_once_change_nothing(tool):
    tool.write(models=[graphs.chain(tool.folder)], packages=PINS | {"onnxsim": ["0.4.30", "0.4.31"]})
    undisturbed = verdicts(tool("run", "matrix.yaml"))
    tool.with_own_cache()
    for lines in (1, 2, 1, 2):
        with tool.start("run", "matrix.yaml") as run:
            for _ in range(lines):
                run.stderr.readline()
            time.sleep(0.1)
            run.kill()
    with tool.start("run", "matrix.yaml", out="other") as other:
        assert verdicts(tool("run", "matrix.yaml")) == undisturbed
        other.communicate()
    assert other.returncode == 1
    assert not [path for path in tool.cache.glob("*/jobs/*") if path.is_dir()]


def truncate(paths):
    for path in paths:
        path.chmod(0o644)
        os.truncate(path, path.stat().st_size // 2)


def test_the_store_heals(tool):
    tool.with_own_cache().write(
        models=[graphs.chain(tool.folder), graphs.tanh(tool.folder)],
        packages=PINS | {"onnxsim": "0.4.31"},
        as_of="2024-12-04",
    )
    first = verdicts(tool("run", "matrix.yaml"))
    assert [status for _, status, _ in first[0]] == ["NG", "OK"]
    root = tool.cache / "v1"

    def forget(word):
        for record in root.glob("steps/*/*.json"):
            if word in record.read_text():
                record.unlink()

    damages = [
        lambda: truncate([*root.glob("steps/*/*"), *root.glob("resolutions/*"), *root.glob("index/*/*")]),
        lambda: truncate(root.glob("artefacts/*/*")),
        lambda: [shutil.rmtree(x) for x in root.glob("environments/*/lib/*/site-packages/onnxruntime/capi")],
        lambda: [(x / "bin" / "python").unlink() for x in root.glob("environments/*/") if x.is_dir()],
        lambda: tool("cache", "prune", "--max-size", "0"),
    ]
    for damage in damages:
        damage()
        forget('"onnxruntime"')
        assert verdicts(tool("run", "matrix.yaml")) == first
    assert "artefacts" in tool("cache", "info").out
    tool("cache", "prune", "--older-than", "0")
    assert not list(root.glob("artefacts/*"))
    assert tool("run", "matrix.yaml").results["steps"]["executed"] == 0


def test_pruning_spares_what_a_running_job_uses(tool):
    tool.with_own_cache().write(models=[graphs.recipe(tool.folder, SLEEPER)], **EXPORT)
    with tool.start("run", "matrix.yaml") as run:
        sleeper_pid(tool.folder)
        assert "Removed 0 entries" in tool("cache", "prune", "--max-size", "0").out
        (tool.folder / "go").touch()
        run.communicate()
    assert run.returncode == 0


def test_a_limit_on_file_sizes_exits_3_and_stores_no_verdict(tool):
    tool.run(models=[graphs.recipe(tool.folder, name="warm")], **EXPORT)
    tool.write(
        models=[graphs.recipe(tool.folder, "pathlib.Path(path).write_bytes(bytes(4 << 20))")], **EXPORT
    )
    full = tool(
        "run", "matrix.yaml", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
    )
    assert full.code == 3
    assert tool("run", "matrix.yaml").statuses() == ["OK"]


def test_half_a_compiled_module_is_no_verdict(tool):
    model = graphs.recipe(tool.folder, "import onnx.version_converter")
    tool.with_own_cache().run(models=[model], **EXPORT)
    (compiled,) = tool.cache.glob("v1/bytecode/*/version_converter.*")
    truncate([compiled])
    shutil.rmtree(tool.cache / "v1" / "steps")
    assert tool("run", "matrix.yaml").statuses() == ["OK"]


def test_steps_that_hang_fork_flood_or_eat_memory(tool):
    bodies = {
        "hangs": "time.sleep(600)",
        "forks": (
            "if os.fork() == 0:\n    os.setsid(); (HERE / 'pid').write_text(str(os.getpid())); "
            "time.sleep(600)\ntime.sleep(0.5)"
        ),
        "floods": "for _ in range(600): print('x' * 100_000)\nprint('the end')",
        "eats": "held = [b'x' * (50 << 20) for _ in range(40)]; time.sleep(600)",
        "exits": "os._exit(0)",
        "aborts": "os.abort()",
    }
    models = [{"recipe": graphs.recipe(tool.folder, body, name=name)} for name, body in bodies.items()]
    models[0]["options"] = {"export": {"timeout": 6}}
    done = tool.run(models=models, **EXPORT, options={"export": {"memory": 0.5}})
    assert [(cell["status"], cell["message"]) for cell in done.cells] == [
        ("NG", "timed out after 6 s"),
        ("OK", ""),
        ("OK", ""),
        ("NG", "ran out of memory: it took more than the limit of 0.5 GB"),
        ("NG", "process exited with code 0 in mid-stage"),
        ("NG", "process killed by SIGABRT"),
    ]
    assert not psutil.pid_exists(sleeper_pid(tool.folder))
    log = (done.folder / "logs" / f"{done.cells[2]['stages'][0]['step']}.log").read_text()
    assert (len(log) < 9 << 20, log[-8:]) == (True, "the end\n")


def test_a_step_starved_by_its_neighbour_is_tried_again_alone(tool):
    neighbour = (
        "(HERE / 'busy').touch()\nwhile not (HERE / 'starved').exists(): "
        "time.sleep(0.05)\ntime.sleep(1)\n(HERE / 'busy').unlink()"
    )
    starved = """
        while not (HERE / 'busy').exists() and not (HERE / 'starved').exists(): time.sleep(0.05)
        if (HERE / 'busy').exists():
            (HERE / 'starved').touch()
            raise MemoryError
    """
    models = [graphs.recipe(tool.folder, neighbour, name="neighbour"), graphs.recipe(tool.folder, starved)]
    assert tool.run("--jobs", "2", models=models, **EXPORT).statuses() == ["OK", "OK"]


def test_a_kill_from_outside_is_no_verdict_and_is_not_stored(tool):
    model = graphs.recipe(tool.folder, "if not (HERE / 'go').exists(): os.kill(os.getpid(), signal.SIGKILL)")
    assert tool.run(models=[model], **EXPORT).statuses() == ["N/A"]
    (tool.folder / "go").touch()
    assert tool("run", "matrix.yaml").statuses() == ["OK"]


def test_a_recipes_failed_download_is_no_verdict_and_is_not_stored(tool):
    model = graphs.recipe(
        tool.folder, "if not (HERE / 'go').exists(): raise RuntimeError from ConnectionResetError()"
    )
    assert tool.run(models=[model], **EXPORT).statuses() == ["N/A"]
    (tool.folder / "go").touch()
    assert tool("run", "matrix.yaml").statuses() == ["OK"]


def test_a_step_that_ctrl_c_reaches_first_is_na_and_not_stored(tool):
    body = "if not (HERE / 'go').exists(): raise KeyboardInterrupt"
    done = tool.run(models=[graphs.recipe(tool.folder, body)], **EXPORT)
    assert (done.statuses(), done.cells[0]["message"]) == (["N/A"], "the step was interrupted; run it again")
    (tool.folder / "go").touch()
    assert tool("run", "matrix.yaml").statuses() == ["OK"]


def test_a_scripts_own_words_about_a_large_file_are_a_failure_like_any_other(tool):
    done = tool.run(test=script(tool, "raise OSError(27, 'File too large')"))
    assert (done.code, done.statuses()) == (1, ["NG"])


@pytest.mark.all_repeats
def test_a_failure_that_depends_on_an_address_is_not_blamed_on_a_release(tool, index):
    """The bad release fails wherever an address is the one that its first execution had."""
    source = f"""
import pathlib
def load(path): pass
class checker:
    def check_model(*_, **__):
        first = pathlib.Path({str(tool.folder / "address")!r})
        if __version__ == "91":
            first.exists() or first.write_text(str(id(load)))
            assert first.read_text() != str(id(load))
"""
    index.publish("onnx", "90", source=source), index.publish("onnx", "91", source=source)
    matrix = {"models": [graphs.tanh(tool.folder)], "stages": ["check"], "packages": {"onnx": ["90", "91"]}}
    done = tool.run("--jobs=1", **matrix)
    assert [(x["kind"], x["package"]) for x in done.findings] == [("flaky", None)]
