"""What follows the answer: the fix, the cause and a cure, in that order and within the budget."""

import pytest
from helpers import ends, script

CHECK = "import lib, maker\nassert lib.N < 3 or maker.N > 1, 'too large'"
GOOD, BAD = "lib==1,maker==1,unused==1", "lib==5,maker==1,unused==1"


@pytest.fixture(autouse=True)
def releases(index):
    for name in ("lib", "maker", "unused", "needed"):
        for number in range(1, 7):
            index.publish(name, str(number), source=f"N = {number}", requires=["needed"] * (name == "lib"))


def test_a_cure_is_looked_for_in_what_the_script_imports_and_one_is_enough(tool):
    done = tool("bisect", "--good", GOOD, "--bad", BAD, "--python=3.10", "--", *script(tool, CHECK))
    (finding,) = done.findings
    assert [way["versions"] for way in finding["ways_out"] if way["reason"] == "cure"] == [{"maker": "2"}]
    assert "cure: the bad side with unused" not in done.err
    assert "cure: the bad side with needed" not in done.err


def test_with_no_budget_the_gate_stops_at_its_verdict_and_a_larger_one_goes_on(tool):
    def gate(budget, *more):
        flags = "--from", GOOD, "--to", BAD, "--python=3.10", "--budget", budget, *more
        return tool(
            "upgrade", *flags, "--", *script(tool, CHECK) if budget == "0" else ("python", "check.py")
        )

    first = gate("0")
    assert first.code == 1
    assert "Broken, not yet confirmed: AssertionError: too large" in first.err
    assert {cell["versions"]["lib"] for cell in first.cells} == {"1", "5"}
    assert "a larger --budget goes on" in first.words
    second = gate("600")
    assert ends(second.findings[0]) == ("introduced", "lib", "2", "3")
    assert second.results["steps"]["cached"] >= 2
    assert gate("601").results["steps"]["cached"] == 0


def test_a_function_that_the_error_names_is_found_among_many_that_went(tool, index):
    functions = [f"def helper_{n}():\n    return {n}\n\n\n" for n in range(9)]
    index.publish("wide", "1", source="".join(functions))
    index.publish("wide", "2", source=functions[0])
    command = script(tool, "import wide\nwide.helper_5()")
    done = tool("bisect", "--good=wide==1", "--bad=wide==2", "--python=3.10", "--explain", "--", *command)
    assert done.findings[0]["source"]["functions"] == ["helper_5"]
