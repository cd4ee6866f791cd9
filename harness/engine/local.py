"""Run steps on this machine, within its cores and its memory."""

import contextlib
import heapq
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

from harness import process
from harness.engine import variables
from harness.engine.execution import Order, execute
from harness.engine.store import Outcome
from harness.engine.variables import Variables
from harness.envs import host
from harness.envs.base import Say

T = TypeVar("T")


class Scheduler(Protocol):
    def run(self, order: Order, priority: int, title: str) -> Outcome:
        """Lower priorities go first."""

    def run_alone(self, work: Callable[[], T], orders: Sequence[Order], title: str) -> T:
        """Call `work`, which executes these orders one by one, on one machine that runs no other step."""

    def gpus(self) -> str:
        """The GPUs and drivers that steps may run on."""

    def variables(self) -> Variables:
        """The environment variables that every step gets."""

    def close(self) -> None: ...


@dataclass(eq=False)
class _Reservation:
    memory: int
    gpu: bool = False
    serial: bool = False
    alone: bool = False
    shared: bool = False


class LocalScheduler:
    def __init__(self, jobs: int, say: Say) -> None:
        self._jobs = jobs
        self._say = say
        self._memory = int(0.8 * process.usable_memory())
        self._lock = threading.Lock()
        self._waiting: list[tuple[int, int, threading.Condition]] = []
        self._tickets = itertools.count()
        self._running: list[_Reservation] = []

    def run(self, order: Order, priority: int, title: str) -> Outcome:
        step = order.step
        step.environment.ensure(self._say)
        needs = _Reservation(step.memory_estimate, bool(step.device), step.is_serial)
        with self._reserved(needs, priority):
            self._say(title)
            outcome = execute(order)
        if outcome.starved and (needs.shared or outcome.status == "N/A"):
            with self._reserved(replace(needs, alone=True), priority):
                self._say(f"{title}, again and alone")
                outcome = execute(order)
        return outcome

    def run_alone(self, work: Callable[[], T], orders: Sequence[Order], title: str) -> T:
        for order in orders:
            order.step.environment.ensure(self._say)
        with self._reserved(_Reservation(0, alone=True), 0):
            self._say(title)
            return work()

    def gpus(self) -> str:
        return host.gpu()

    def variables(self) -> Variables:
        return variables.current()

    def close(self) -> None:
        pass

    def _fits(self, wanted: _Reservation) -> bool:
        everyone = [wanted, *self._running]
        return len(everyone) == 1 or (
            len(everyone) <= self._jobs
            and sum(other.memory for other in everyone) <= self._memory
            and sum(other.gpu for other in everyone) <= 1
            and sum(other.serial for other in everyone) <= 1
            and not any(other.alone for other in everyone)
        )

    @contextlib.contextmanager
    def _reserved(self, wanted: _Reservation, priority: int) -> Iterator[None]:
        with self._lock:
            ticket = priority, next(self._tickets), (turn := threading.Condition(self._lock))
            heapq.heappush(self._waiting, ticket)
            turn.wait_for(lambda: self._waiting[0] is ticket and self._fits(wanted))
            heapq.heappop(self._waiting)
            self._running.append(wanted)
            for other in self._running:
                other.shared |= len(self._running) > 1
            self._wake_the_next()
        try:
            process.check_cancelled()
            yield
        finally:
            with self._lock:
                self._running.remove(wanted)
                self._wake_the_next()

    def _wake_the_next(self) -> None:
        if self._waiting and len(self._running) < self._jobs:
            self._waiting[0][2].notify()
