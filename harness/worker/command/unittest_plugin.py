"""Have unittest's runner go to its end and write down how each test ended, with ids like pytest's.

It is copied out, beside `events.py`.
"""

import os
import re
import sys
import time
from typing import TYPE_CHECKING, Any, Callable, Iterator

if TYPE_CHECKING or __package__:
    from . import events
else:
    import onnx_matrix_events as events

NAME = "onnx_matrix_unittest"
_FAILED, _NO_TESTS = 1, 5


def watch(unittest: Any) -> None:
    run = unittest.TextTestRunner.run

    def reporting(runner: Any, suite: Any) -> Any:
        if events.FOLDER not in os.environ:
            return run(runner, suite)
        session, make_result = events.RunnerSession(), runner._makeResult
        if session.only:
            suite = unittest.TestSuite(test for test in _tests(suite) if session.wants(_id_of(test)))
        runner.failfast, runner._makeResult = False, lambda: _Listener(session).attach(make_result())
        session.mark(events.BEGIN)
        session.write("session", value=sys.prefix)
        folder = os.environ.pop(events.FOLDER)  # A runner that a test starts must not report as well.
        try:
            result = run(runner, suite)
        finally:
            os.environ[events.FOLDER] = folder
            session.mark(events.END)
        session.write(
            "finished", value=_FAILED if not result.wasSuccessful() else 0 if result.testsRun else _NO_TESTS
        )
        return result

    unittest.TextTestRunner.run = reporting


def _tests(suite: Any) -> Iterator[Any]:
    for item in suite if hasattr(suite, "__iter__") else ():
        yield from _tests(item)
    if not hasattr(suite, "__iter__"):
        yield suite


def _file_of(module: str) -> str:
    main = getattr(sys.modules["__main__"], "__file__", "") if module == "__main__" else ""
    return os.path.basename(main) or module.replace(".", "/") + ".py"


def _id_of(test: Any) -> str:
    kind = type(test)
    if kind.__module__ == "unittest.loader":  # It stands for a module that failed or was skipped on import.
        return _file_of(test._testMethodName)
    fixture = re.fullmatch(r"(?:setUp|tearDown)(Class|Module) \((.*)\)", test.id())
    if fixture and fixture.group(1) == "Class":
        module, _, name = fixture.group(2).rpartition(".")
        return _file_of(module) + "::" + name
    if fixture:
        return _file_of(fixture.group(2))
    name, module = str(test.id()), kind.__module__ + "."
    name = name[len(module) :] if name.startswith(module) else name
    return _file_of(kind.__module__) + "::" + name.replace(".", "::")


class _Listener:
    """Each of its methods is called before the result's own of that name."""

    def __init__(self, session: Any) -> None:
        self._session, self._started = session, 0.0

    def attach(self, result: Any) -> Any:
        def both(ours: Callable[..., None], theirs: Callable[..., None]) -> Callable[..., None]:
            def call(*arguments: Any) -> None:
                ours(*arguments)
                theirs(*arguments)

            return call

        listeners = {
            "startTest": self._start,
            "stopTest": self._stop,
            "addSuccess": lambda test: self._write("passed", test),
            "addError": self._fail,
            "addFailure": self._fail,
            "addSubTest": lambda _, test, error: (
                self._fail(test, error) if error else self._write("passed", test)
            ),
            "addSkip": lambda test, why: self._write(
                "left out", test, events.with_reason("the test is skipped", why)
            ),
            "addExpectedFailure": lambda test, _: self._write(
                "left out", test, "the test is now expected to fail"
            ),
            "addUnexpectedSuccess": lambda test: self._write(
                "failed", test, "Failed: it was expected to fail"
            ),
        }
        for name, listener in listeners.items():
            setattr(result, name, both(listener, getattr(result, name)))  # type: ignore[arg-type]
        return result

    def _write(self, event: str, test: Any, value: Any = None) -> str:
        if hasattr(test, "test_case"):
            message = test._message if type(test._message) is not object else None
            name = self._session.subtest(_id_of(test.test_case), events.described(message, test.params))
        else:
            name = _id_of(test)
        self._session.write(event, name, value)
        return str(name)

    def _start(self, test: Any) -> None:
        self._started = time.perf_counter()
        self._write("began", test)

    def _stop(self, test: Any) -> None:
        self._write("seconds", test, time.perf_counter() - self._started)
        self._write("ended", test)

    def _fail(self, test: Any, error: Any) -> None:
        name = self._write("failed", test, f"{error[0].__name__}: {error[1]}")
        self._session.write("traceback", name, events.traceback_of(error[1]))
