"""Compute each value once, however many threads ask for it."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Generic, TypeVar

T = TypeVar("T")


class Once(Generic[T]):
    """Later callers wait for the first, and share its value or its exception."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._futures: dict[Hashable, Future[T]] = {}

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._lock:
            first = key not in self._futures
            if first:
                self._futures[key] = Future()
            future = self._futures[key]
        if first:
            try:
                future.set_result(compute())
            except BaseException as error:
                future.set_exception(error)
        error_seen = future.exception()
        if error_seen is not None:
            # Without this the traceback grows by a few frames for every caller.
            raise error_seen if first else error_seen.with_traceback(None)
        return future.result()

    def put(self, key: Hashable, value: T) -> None:
        future: Future[T] = Future()
        future.set_result(value)
        with self._lock:
            self._futures[key] = future

    def forget(self, key: Hashable) -> None:
        with self._lock:
            self._futures.pop(key, None)
