"""Against a real Docker or Podman service, with images built here."""

import io
import os
import signal
import subprocess
import tarfile

import docker
import graphs
import pytest
import uv
from graphs import PINS
from helpers import script, wait_for

from harness.envs import containers

pytestmark = pytest.mark.xdist_group("containers")  # They look at all of the engine's containers.
BASE = os.environ.get("ONNX_MATRIX_TEST_IMAGE", "python:3.11-slim")
# Run on import inside the image: a model that is loaded with these optimisers off misbehaves.
TRAPS = """
import getpass, os, socket, time
_Session = InferenceSession
def InferenceSession(path, *more, disabled_optimizers=(), **how):
    if "hang" in disabled_optimizers: time.sleep(600)
    if "abort" in disabled_optimizers: os.abort()
    if "look" in disabled_optimizers:
        interfaces = [name for _, name in socket.if_nameindex()]
        os.getuid = lambda: 54321  # An id that the image has no name for.
        raise RuntimeError((interfaces, os.statvfs(path).f_flag & os.ST_RDONLY, getpass.getuser()))
    return _Session(path, *more, **how)
"""


@pytest.fixture(scope="module")
def engine(needs):
    try:
        client = docker.from_env()
        client.ping()
    except docker.errors.DockerException:
        client = None
    return needs(client, "a container engine: start Docker, or set DOCKER_HOST to Podman's service")


@pytest.fixture(scope="module")
def images(engine, tmp_path_factory):
    names = []
    for version in ("1.15.1", "1.20.0", "1.20.1"):
        site = tmp_path_factory.mktemp("site")
        install = [
            uv.find_uv_bin(),
            "pip",
            "install",
            "-q",
            "--link-mode=copy",
            "--python-version=3.11",
            "--no-deps",
        ]
        subprocess.run([*install, "--target", site, f"onnxruntime=={version}", "numpy==1.26.4"], check=True)
        with (site / "onnxruntime" / "__init__.py").open("a") as file:
            file.write(TRAPS)
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            tar.add(site, "site")
        if not engine.images.list(BASE):
            engine.images.pull(BASE)
        container = engine.containers.create(
            BASE, ["true"], environment={"PYTHONPATH": "/opt/site"}, network_mode="none"
        )
        container.put_archive("/opt", archive.getvalue())
        container.commit("localhost/onnx-matrix-test", version)
        container.remove()
        names.append(f"localhost/onnx-matrix-test:{version}")
    yield names
    for name in names:
        engine.images.remove(name, force=True)


def ours(engine):
    return engine.api.containers(all=True, filters={"label": "onnx-matrix.owner"})


def test_images_are_an_axis_like_any_other(tool, engine, images):
    axis = [{"image": name} for name in (*images[:2], "localhost:1/absent:1")]
    done = tool.run(models=[graphs.padded_pool(tool.folder)], packages=PINS | {"onnxruntime": axis})
    assert done.statuses("onnxruntime") == {"1.15.1": "OK", "1.20.0": "NG", "localhost:1/absent:1": "N/A"}
    assert "docker pull" in done.cells[2]["message"]
    assert (done.findings[0]["last_good"], done.findings[0]["first_bad"]) == tuple(images[:2])
    assert "sha256:" in done.results["environments"][done.cells[0]["environments"]["load"]]["location"]
    assert ours(engine) == []


def test_the_users_test_runs_in_the_image_and_in_a_copy_of_their_folder(tool, images):
    source = "import onnxruntime as ort\nopen(ort.__version__, 'w')\nassert ort.__version__ < '1.2'"
    axis = [{"image": name} for name in images[:2]]
    done = tool.run(test=script(tool, source), packages={"onnxruntime": axis})
    assert (done.statuses(), done.findings[0]["first_bad"]) == (["OK", "NG"], images[1])
    assert not (tool.folder / "1.15.1").exists()


def test_bisect_goes_along_images(tool, images):
    graphs.reciprocal(tool.folder)
    ends = "--good", f"onnxruntime=image:{images[0]}", "--bad", f"onnxruntime=image:{images[2]}"
    done = tool("bisect", "reciprocal.onnx", *ends, "--between", images[1], "--stages", "load")
    (finding,) = done.findings
    assert (finding["last_good"], finding["first_bad"], finding["message"]) == (
        *images[:2],
        "process killed by SIGSEGV",
    )


def trapped(tool, image, *traps, **limits):
    path = graphs.tanh(tool.folder)["path"]
    models = [
        {"path": path, "name": x, "options": {"load": {"disabled_optimizers": [x], **limits}}} for x in traps
    ]
    return tool.write(models=models, packages={"onnxruntime": {"image": image}}, stages=["load"])


def test_no_network_read_only_inputs_true_signals_and_no_leftovers(tool, engine, images):
    done = tool("run", trapped(tool, images[0], "look", "abort", "hang", timeout=8), "--jobs", "1")
    assert [cell["message"] for cell in done.cells] == [
        "RuntimeError: (['lo'], 1, 'onnx-matrix')",
        "process killed by SIGABRT",
        "timed out after 8 s",
    ]
    assert ours(engine) == []


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_leaves_no_container_or_the_next_removes_it(tool, engine, images, how):
    tool("run", trapped(tool, images[0], "nothing"))
    with tool.start("run", trapped(tool, images[0], "hang")) as run:
        wait_for(lambda: any(x["State"] == "running" for x in ours(engine)))
        run.send_signal(how)
        run.communicate(timeout=120)
    if how == signal.SIGKILL:
        tool("run", trapped(tool, images[0], "nothing"))
    assert ours(engine) == []


def test_without_an_engine_an_image_is_na(tool):
    tool.env["DOCKER_HOST"] = f"unix://{tool.folder}/absent"
    done = tool.run(
        models=[graphs.tanh(tool.folder)], packages=PINS | {"onnxruntime": ["1.20.1", {"image": "any"}]}
    )
    assert (done.code, done.statuses()) == (0, ["OK", "N/A"])
    assert "start Docker" in done.cells[1]["message"]


@pytest.mark.parametrize(
    ("name", "version", "driver", "advice"),
    [
        ("Engine", "28.1.1", "", "container toolkit"),
        ("Podman Engine", "4.9.3", "cdi", "5.4 and later"),
        ("Podman Engine", "5.10.0-dev", "cdi", "nvidia-ctk cdi generate"),
    ],
)
def test_each_engine_is_asked_for_a_gpu_in_its_own_way(name, version, driver, advice):
    request, cure = containers.gpu_request({"Components": [{"Name": name, "Version": version}]})
    assert (request.driver, advice in cure) == (driver, True)
    assert (request.device_ids, request.count) == ((["nvidia.com/gpu=all"], 0) if driver else ([], -1))
