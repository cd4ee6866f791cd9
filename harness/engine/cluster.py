"""Run steps on a Dask cluster whose machines see the cache under the same path."""

import asyncio
import concurrent.futures
import contextlib
import functools
import logging
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from harness import process
from harness.engine import variables
from harness.engine.execution import Order
from harness.engine.local import LocalScheduler
from harness.engine.store import Outcome
from harness.engine.variables import Variables
from harness.envs import host
from harness.envs.base import Say
from harness.errors import InputError, MachineError
from harness.redaction import redact

T = TypeVar("T")

_WAIT_FOR_WORKERS = 60
_lock = threading.Lock()


class DaskScheduler:
    def __init__(self, address: str, say: Say) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError("--scheduler needs Dask", "install onnx-matrix[dask]") from None
        self._distributed: Any = distributed
        self._address = address
        self._say = say
        self._one_test = threading.Lock()
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        try:
            self._client = self._distributed.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise MachineError(f"cannot reach the Dask scheduler {redact(address)}: {error}") from None
        self._offered = [worker["resources"] for worker in self._workers()]
        self._gpus = "; ".join(sorted(filter(None, set(self._client.run(host.gpu).values()))))

    def _workers(self) -> list[dict[str, Any]]:
        try:
            if not self._client.nthreads():
                self._say(f"waiting up to {_WAIT_FOR_WORKERS} s for a Dask worker")
            self._client.wait_for_workers(1, timeout=_WAIT_FOR_WORKERS)
            return list(self._client.scheduler_info(n_workers=-1)["workers"].values())
        except (OSError, asyncio.TimeoutError) as error:
            raise MachineError(
                f"the Dask cluster at {redact(self._address)} has no worker: {error}"
            ) from None

    def run(self, order: Order, priority: int, title: str) -> Outcome:
        with self._one_test if order.step.is_serial else contextlib.nullcontext():
            process.check_cancelled()
            return self._submit(lambda machine: machine.run(order, 0, ""), order, priority, title)

    def run_alone(self, work: Callable[[], T], orders: Sequence[Order], title: str) -> T:
        largest = max(orders, key=lambda order: order.step.memory_estimate)
        return self._submit(lambda machine: machine.run_alone(work, orders, ""), largest, 0, title)

    def _submit(self, call: Callable[[LocalScheduler], T], order: Order, priority: int, title: str) -> T:
        """Make the call on a worker that has the memory and the GPU that the order needs."""
        # Asking for a resource that no worker declares would wait for ever.
        wanted = {"memory": order.step.memory_estimate, "GPU": int(bool(order.step.device))}
        able = [offer for offer in self._offered if offer.get("GPU")] if order.step.device else []
        most = {name: max(offer.get(name, 0) for offer in able or self._offered) for name in wanted}
        resources = {name: amount for name in wanted if (amount := min(wanted[name], most[name]))}
        self._say(title)
        future = self._client.submit(
            _on_worker, call, order, priority=-priority, resources=resources, pure=False
        )
        with process.stoppable(future.cancel):
            while True:
                try:
                    outcome: T = future.result(timeout=5)
                except asyncio.TimeoutError:
                    self._workers()
                except (self._distributed.KilledWorker, concurrent.futures.CancelledError) as error:
                    raise MachineError(f"the Dask cluster lost the step {title}: {error}") from None
                else:
                    return outcome

    def gpus(self) -> str:
        return self._gpus

    def variables(self) -> Variables:
        """The variables on which all the workers agree."""
        first, *others = self._client.run(variables.current).values()
        return {name: value for name, value in first.items() if all(x.get(name) == value for x in others)}

    def close(self) -> None:
        self._client.close()


@functools.cache
def _machine() -> LocalScheduler:
    return LocalScheduler(process.usable_cores(), lambda _: None)


def _on_worker(call: Callable[[LocalScheduler], T], order: Order) -> T:
    if not order.scratch.is_dir():
        hint = "mount it on every machine, at the same path"
        raise MachineError(f"a Dask worker does not see the cache {order.store.cache.root}", hint)
    with _lock:
        scheduler = _machine()
    return call(scheduler)
