"""An environment that is a container image, under Docker or Podman."""

import contextlib
import functools
import os
import re
import socket
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import docker
import psutil
import requests
from docker.errors import APIError, DockerException, ImageNotFound
from docker.types import DeviceRequest

from harness import files, process
from harness.cache import Cache
from harness.envs import existing
from harness.envs.base import WORKER, Exit, Say, WorkerCall
from harness.errors import MachineError, Unavailable
from harness.redaction import redact
from harness.results.format import EnvironmentInfo
from harness.worker.protocol import GPU_ADVICE
from harness.worker.supervisor.logs import CappedLog

_OWNER = "onnx-matrix.owner"
_ENGINE_ERRORS = (DockerException, requests.RequestException, OSError)


@dataclass(frozen=True)
class ContainerEnvironment:
    id: str
    info: EnvironmentInfo
    image_id: str
    python: str
    gpu: bool

    def ensure(self, say: Say) -> None:
        pass

    def run(self, call: WorkerCall) -> Exit:
        try:
            return _run(self.image_id, self.python, self.gpu, call)
        except _ENGINE_ERRORS as error:
            raise MachineError(f"the container engine failed: {redact(str(error))}") from None

    def discard_if_damaged(self, since: float, bad_bytecode: bool = False) -> bool:
        return False


def open_image(
    name: str, gpu: bool, cache: Cache, scratch: Path, pull: bool, say: Say
) -> ContainerEnvironment:
    image_id = _image_id(name, pull, say)
    stored = cache.folder("index") / "images" / f"{files.digest(image_id)[:32]}.json"
    if not (record := files.remembered(stored, lambda: _describe(image_id, scratch))):
        raise Unavailable(f"the image {name} does not start Python 3.6 or later; put a python3 on its PATH")
    info = EnvironmentInfo(kind="image", location=f"{name} ({image_id})", image=name, **record["found"])
    return ContainerEnvironment(files.digest([image_id, gpu])[:16], info, image_id, record["command"], gpu)


def _describe(image_id: str, scratch: Path) -> dict[str, Any] | None:
    for python in ("python3", "python"):
        with contextlib.suppress(*_ENGINE_ERRORS):
            if found := existing.describe(functools.partial(_run, image_id, python, False), scratch, False):
                del found["fingerprint"]
                return {"command": python, "found": found}
    return None


@functools.cache
def _engine() -> Any:
    sockets = [f"{os.environ.get('XDG_RUNTIME_DIR', '')}/podman/podman.sock", "/run/podman/podman.sock"]
    others = [] if "DOCKER_HOST" in os.environ else [f"unix://{x}" for x in sockets if os.path.exists(x)]
    for address in (None, *others):
        with contextlib.suppress(*_ENGINE_ERRORS):
            client = docker.DockerClient(address) if address else docker.from_env()
            _remove_orphans(client)
            return client
    raise Unavailable(
        "no container engine answers; start Docker, or `podman system service` and set DOCKER_HOST "
        "to its socket"
    )


def _owner(pid: int) -> str:
    return f"{socket.gethostname()} {pid} {psutil.Process(pid).create_time():.0f}"


def _remove_orphans(client: Any) -> None:
    """Containers whose job on this machine was killed before it could remove them."""
    for container in client.api.containers(all=True, filters={"label": _OWNER}):
        host, pid, started = container["Labels"][_OWNER].split()
        with contextlib.suppress(psutil.Error):
            if abs(psutil.Process(int(pid)).create_time() - float(started)) < 3:
                continue
        if host == socket.gethostname():
            with contextlib.suppress(APIError):
                client.api.remove_container(container["Id"], force=True)


def _image_id(name: str, pull: bool, say: Say) -> str:
    client = _engine()
    try:
        with contextlib.suppress(ImageNotFound):
            return str(client.images.get(name).id)
        if not pull:
            raise Unavailable(f"the image {name} is not on this machine; `docker pull {name}` fetches it")
        for words in pull_progress(client.api.pull(name, stream=True, decode=True)):
            process.check_cancelled()
            say(f"pulling {name}: {words}")
        return str(client.images.get(name).id)
    except _ENGINE_ERRORS as error:
        cause = redact(str(getattr(error, "explanation", None) or error)).strip()[:300]
        raise Unavailable(f"the image {name} cannot be pulled; try `docker pull {name}`: {cause}") from None


def pull_progress(events: Iterator[dict[str, Any]], every: float = 2) -> Iterator[str]:
    layers: dict[str, tuple[int, int]] = {}
    last = -every
    for event in events:
        if "error" in event:
            raise DockerException(event["error"])
        detail = event.get("progressDetail") or {}
        if detail.get("total") and event.get("status") == "Downloading":
            layers[event["id"]] = detail.get("current", 0), detail["total"]
        if time.monotonic() - last >= every:
            last = time.monotonic()
            done, total = (sum(layer[side] for layer in layers.values()) >> 20 for side in (0, 1))
            yield f"{done} of {total} MB" if layers else str(event.get("status", "starting"))


@functools.cache
def _is_rootless() -> bool:
    """Under such an engine, the container's root already is the user."""
    return any("rootless" in option for option in _engine().info().get("SecurityOptions") or [])


def _settings(image_id: str, python: str, call: WorkerCall) -> dict[str, Any]:
    folders = {path.parent: f"/onnx-matrix/in{n}" for n, path in enumerate(call.inputs.values())}
    call.write(lambda path: f"{folders[path.parent]}/{path.name}")
    volumes = {str(folder): {"bind": place, "mode": "ro"} for folder, place in folders.items()}
    if place := call.place:  # They keep their own paths, so that links stay right.
        volumes |= {str(path): {"bind": str(path), "mode": "ro"} for path in place.linked}
        volumes |= {str(path): {"bind": str(path), "mode": "rw"} for path in (place.folder, *place.shared)}
    volumes[str(WORKER)] = {"bind": "/onnx-matrix/worker", "mode": "ro"}
    volumes[str(call.work)] = {"bind": "/onnx-matrix/work", "mode": "rw"}
    return {
        "image": image_id,
        "entrypoint": [python, "-B", "/onnx-matrix/worker/boot.py"],
        "command": ["once", "/onnx-matrix/work"],
        "volumes": volumes,
        "network_mode": "none",
        "user": "0" if _is_rootless() or os.name == "nt" else f"{os.getuid()}:{os.getgid()}",
        "environment": {
            "HOME": "/tmp",
            "USER": "onnx-matrix",  # The image has no name for our user id, and torch asks for one.
            "PYTHONHASHSEED": "0",
            "PYTHONUNBUFFERED": "1",
            "PYTHONIOENCODING": "utf-8",
        },
        "init": True,  # As process 1, a step would turn its own abort into a segmentation fault.
        "labels": {_OWNER: _owner(os.getpid())},
        "security_opt": ["label=disable"],
        "mem_limit": call.memory,
        "memswap_limit": call.memory,
    }


def _run(image_id: str, python: str, gpu: bool, call: WorkerCall) -> Exit:
    client = _engine()
    settings = _settings(image_id, python, call)
    if gpu:
        request, cure = gpu_request(client.version())
        settings["environment"][GPU_ADVICE] = cure
        # An engine refuses a GPU that it lacks, and some steps need none. The worker checks either way.
        with contextlib.suppress(APIError):
            return _attend(client, call, device_requests=[request], **settings)
    return _attend(client, call, **settings)


def gpu_request(engine: dict[str, Any]) -> tuple[DeviceRequest, str]:
    """How to ask an engine of this version for all GPUs, and what to tell the user if none arrives."""
    podman = next((x["Version"] for x in engine.get("Components") or [] if "Podman" in x["Name"]), None)
    if not podman:
        return DeviceRequest(count=-1, capabilities=[["gpu"]]), "Docker needs NVIDIA's container toolkit"
    # Podman gives a GPU only through CDI, and before 5.4 its Docker API drops every device request.
    request = DeviceRequest(driver="cdi", device_ids=["nvidia.com/gpu=all"])
    if [int(number) for number in re.findall(r"\d+", podman)[:2]] < [5, 4]:
        return request, f"Podman {podman} cannot pass a GPU through its Docker API, but 5.4 and later can"
    return request, "Podman needs the file that `nvidia-ctk cdi generate` writes"


def _attend(client: Any, call: WorkerCall, **settings: Any) -> Exit:
    process.commands.debug(
        "in %s: %s", settings["image"], " ".join(settings["entrypoint"] + settings["command"])
    )
    container = client.containers.create(**settings)
    log = CappedLog(str(call.work / "log.txt"))

    def copy_log() -> None:
        with contextlib.suppress(*_ENGINE_ERRORS, ValueError):
            for chunk in container.logs(stream=True, follow=True):
                log.write(chunk)

    copier = threading.Thread(target=copy_log, daemon=True)
    try:
        container.start()
        copier.start()
        # `wait` cannot be interrupted, and on a time-out it leaves the container running.
        deadline = time.monotonic() + call.timeout
        while (state := client.api.inspect_container(container.id)["State"])["Status"] not in (
            "exited",
            "dead",
        ):
            if time.monotonic() > deadline:
                return Exit(-9, "timeout")
            process.cancelled.wait(0.1)
            process.check_cancelled()
        copier.join(10)
    finally:
        with contextlib.suppress(*_ENGINE_ERRORS):
            container.kill()
        with contextlib.suppress(*_ENGINE_ERRORS):
            container.remove(force=True)
        log.close()
    code = int(state["ExitCode"])
    # Podman does not always set OOMKilled.
    out_of_memory = code == 137 and (state.get("OOMKilled") or call.memory)
    return Exit(128 - code if 128 < code < 160 else code, "memory" if out_of_memory else None)
