"""No release is blamed for a flaky step, and no step is repeated without need."""

import random
from dataclasses import replace

import pytest
from tables import Table

from benchmarks.planted import commands

MODELS = tuple(f"m{n}" for n in range(6))


def broken_in_1(a, *_):
    return "S" if a else "OK"


def test_a_single_pair_is_executed_twelve_times_and_then_never_again():
    table = Table((2,), broken_in_1)
    (finding,) = table.run().findings
    assert (finding.counts, table.loads) == ({"a 1.0": {"OK": 6}, "a 1.1": {"NG": 6}}, 12)
    assert (table.run().findings, table.loads) == ([finding], 12)


def test_the_good_side_is_repeated_only_up_to_the_failing_stage():
    table = Table((2,), broken_in_1)
    table.run()
    assert sum(" run " in key for key in table.executions) == 1


@pytest.mark.parametrize(("shape", "models"), [((2,), MODELS), ((2, 3), MODELS[:2]), ((2, 6), MODELS[:1])])
def test_twelve_separate_executions_need_no_repeat(shape, models):
    table = Table(shape, broken_in_1, models)
    (finding,) = table.run().findings
    assert (finding.kind, finding.counts, table.loads) == (
        "introduced",
        {"a 1.0": {"OK": 6}, "a 1.1": {"NG": 6}},
        12,
    )


def test_cells_that_share_an_execution_count_once():
    table = Table((2, 6), broken_in_1)
    done = commands.run(table, replace(table.matrix(), install=(("a", ""),)))
    assert (len(done.asked), done.findings[0].counts["a 1.1"], table.loads) == (12, {"NG": 6}, 12)


def test_models_that_were_picked_because_they_fit_are_repeated():
    """Six of thirty models fail once under 1.1. That is what chance does, and no evidence."""
    models = tuple(f"m{n}" for n in range(30))
    unlucky = lambda key: key.split()[0] in MODELS and key.endswith(" 0")  # noqa: E731
    table = Table((2,), lambda a: "S" if a and unlucky(table.executing) else "OK", models)
    (finding,) = table.run().findings
    assert (finding.kind, finding.models) == ("flaky", list(MODELS))
    assert finding.counts["a 1.1"] == {"NG": 6, "OK": 6 * 19}


def test_repeats_that_the_machine_cut_short_confirm_nothing():
    table = Table((2,), lambda a: broken_in_1(a) if table.executing.endswith(" 0") else "N/A")
    (finding,) = table.run().findings
    assert (finding.kind, finding.package, finding.unconfirmed) == ("ambiguous", None, True)


def test_outcomes_under_different_variables_are_no_pair():
    table = Table((3,), lambda a: "OK" if table.variables == "with the flag" else "S")
    table.variables = "with the flag"
    table.run(a=[0, 1])
    table.variables = "without it"
    done = table.run()
    assert ([x.result.status for x in done.asked], [x.kind for x in done.findings]) == (
        ["NG"] * 3,
        ["never_worked"],
    )


def test_a_real_boundary_survives_a_change_of_variables():
    table = Table((3,), lambda a: "S" if a == 2 else "OK")
    table.run(a=[0, 1])
    table.variables = "cron"
    (finding,) = table.run().findings
    assert (finding.last_good, finding.first_bad) == ("1.1", "1.2")
    assert [x.variables for x in table.executions.values()].count("one shell") == 2  # 1.0's load and run


@pytest.mark.parametrize("command", [commands.run, commands.bisect])
def test_a_step_that_fails_at_any_rate_is_not_blamed_on_a_release(command):
    draw, kinds = random.Random(0), []
    for _ in range(60):
        rate = draw.uniform(0.1, 0.9)
        table = Table((8,), lambda a: "S" if draw.random() < rate else "OK")  # noqa: B023
        kinds += [x.kind for x in command(table, table.matrix(a=[0, 3, 7])).findings]
    assert set(kinds) == {"flaky", "never_worked"}
