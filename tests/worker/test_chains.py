import pytest

from harness.worker.supervisor import chains


def fail():
    raise ValueError("the axis is out of range")


def explicit():
    try:
        fail()
    except ValueError as error:
        raise RuntimeError("the export failed") from error


def implicit():
    try:
        fail()
    except ValueError:
        raise RuntimeError("the export failed")  # noqa: B904


def quoted():
    try:
        fail()
    except ValueError as error:
        raise RuntimeError(f"the export failed: {error}") from None


def fallback():
    try:
        {}["cache"]
    except KeyError:
        fail()


def messages(function):
    with pytest.raises((RuntimeError, ValueError)) as caught:
        function()
    return chains.messages(caught.value)


@pytest.mark.parametrize("wrapper", [explicit, implicit, quoted])
def test_the_root_cause_comes_first_and_its_wrapper_after_it(wrapper):
    root, outer = messages(wrapper)
    assert root == "ValueError: the axis is out of range"
    assert outer.startswith("Raised again as RuntimeError: the export failed")


def test_an_exception_that_was_handled_is_not_the_cause_of_what_the_fallback_raises():
    assert messages(fallback) == [
        "ValueError: the axis is out of range",
        "Raised while handling KeyError: 'cache'",
    ]
