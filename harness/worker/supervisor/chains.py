"""Describe an exception together with those that it was raised from."""

from typing import List, Optional

_LONGEST_CHAIN = 20


def describe(error: BaseException) -> str:
    text = str(error).strip()
    return type(error).__name__ + (": " + text if text else "")


def chain(error: BaseException) -> List[BaseException]:
    """The exception, then the one that it was raised from or during, and so on."""
    found = [error]
    while len(found) < _LONGEST_CHAIN:
        inner = found[-1].__cause__ or found[-1].__context__
        if inner is None or any(inner is seen for seen in found):
            break
        found.append(inner)
    return found


def root_cause(error: BaseException) -> BaseException:
    """The innermost exception that the others only wrap."""
    for inner in chain(error)[1:]:
        if not _wraps(error, inner):
            break
        error = inner
    return error


def messages(error: BaseException) -> List[str]:
    """The root cause, then a line for each other exception of the chain."""
    root, others = root_cause(error), chain(error)
    at = [x is root for x in others].index(True)
    wrappers = ["Raised again as " + describe(x) for x in reversed(others[:at])]
    return [describe(root), *wrappers, *("Raised while handling " + describe(x) for x in others[at + 1 :])]


def _wraps(outer: BaseException, inner: BaseException) -> bool:
    """A fallback in an `except` block may fail for a reason of its own, and then wraps nothing."""
    text = str(inner).strip()
    if outer.__cause__ is inner or (len(text) > 10 and text in str(outer)):
        return True
    return not outer.__suppress_context__ and _raised_by_handler(outer, inner)


def _raised_by_handler(outer: BaseException, inner: BaseException) -> bool:
    last: Optional[object] = None
    traceback = outer.__traceback__
    while traceback:
        last, traceback = traceback.tb_frame, traceback.tb_next
    return inner.__traceback__ is not None and inner.__traceback__.tb_frame is last
