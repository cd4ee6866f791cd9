import random
from collections import Counter

import pytest

from harness.engine.pipeline.timing import ratios
from harness.engine.pipeline.timing.ratios import Limit, Matchup, Rounds

LIMIT = Limit(1.10, 0.02)


def settled(times, seed=0, noise=0.02, spikes=0.1, matchups=None, load=lambda side: 1.0):
    """`times` has each side's true latency. A spike makes a sample up to twice as slow."""
    chance, taken = random.Random(seed), []

    def sample(side, only_load):
        taken.append((side, only_load))
        spike = chance.uniform(1, 2) if chance.random() < spikes else 1
        if times[side] is None:
            return None
        return {
            "latency_ms": times[side] * chance.lognormvariate(0, noise) * spike,
            "load_ms": load(side),
        }

    matchups = matchups or [Matchup(1, (0,))]
    Rounds(sample, lambda metric: LIMIT).settle(matchups)
    return matchups, taken


def statuses(times, **how):
    return Counter(settled(times, seed, **how)[0][0].ratios["latency_ms"][1].status for seed in range(300))


def test_equal_sides_give_no_alarm_and_are_seldom_undecided():
    found = statuses([1, 1])
    assert found["NG"] == 0
    assert found["N/A"] <= 15


def test_a_slowdown_of_a_quarter_is_found():
    found = statuses([1, 1.25])
    assert found["NG"] >= 297
    assert found["OK"] == 0


def test_heavy_noise_is_undecided_far_more_often_than_wrong():
    found = statuses([1, 1], noise=0.4)
    assert found["N/A"] > 150
    assert found["NG"] <= 4


@pytest.mark.parametrize(("times", "status"), [([0.005, 0.015], "OK"), ([0.05, 0.15], "NG"), ([3, 1], "OK")])
def test_only_a_rise_above_the_floor_counts(times, status):
    assert statuses(times).keys() == {status}


@pytest.mark.parametrize(("count", "expected"), [(10, (0, 9)), (20, (3, 16)), (40, (11, 28))])
def test_the_interval_is_of_order_statistics(count, expected):
    assert ratios.interval(list(range(count))[::-1]) == expected


def test_the_order_alternates_and_a_clear_case_ends_after_ten_rounds():
    _, taken = settled([1, 5], spikes=0)
    assert [side for side, _ in taken] == [0, 1, 1, 0] * 5


def test_a_machine_that_slows_down_steadily_gives_no_alarm():
    clock = iter(range(1000))
    matchup = Matchup(1, (0,))
    Rounds(lambda *_: {"latency_ms": 1.15 ** next(clock)}, lambda metric: LIMIT).settle([matchup])
    assert matchup.ratios["latency_ms"][1].status != "NG"


def test_the_baseline_is_the_best_side_and_only_open_questions_are_sampled_further():
    matchups = [Matchup(2, (0, 1)), Matchup(3, (0, 1, 2))]
    _, taken = settled([2, 1, 3, 1.1], matchups=matchups, spikes=0, noise=0.05, seed=1)
    assert [x.ratios["latency_ms"][0] for x in matchups] == [1, 1]
    counts = Counter(side for side, _ in taken)
    assert counts[0] == counts[2] == 10 < counts[1] == counts[3]


def test_a_model_is_not_run_again_while_only_its_load_time_is_open():
    chance = random.Random(0)
    _, taken = settled([1, 1], spikes=0, load=lambda side: chance.uniform(1, 3))
    assert {only_load for _, only_load in taken[:20]} == {False}
    assert {only_load for _, only_load in taken[20:]} == {True}


def test_a_side_that_fails_is_no_baseline():
    matchups, _ = settled([None, 1, 1], matchups=[Matchup(1, (0,)), Matchup(2, (0, 1))], spikes=0)
    assert not matchups[0].ratios
    assert matchups[1].ratios["latency_ms"][0] == 1


@pytest.mark.parametrize(("seconds", "rounds"), [(1, 40), (10, 20), (100, 10)])
def test_slow_samples_get_fewer_looks_and_stay_undecided(seconds, rounds):
    matchup, taken = Matchup(1, (0,)), []

    def sample(side, only_load):
        taken.append(side)
        return {"latency_ms": 1 + side * (taken.count(1) % 2)}

    Rounds(sample, lambda metric: LIMIT, clock=lambda: seconds * len(taken)).settle([matchup])
    ratio = matchup.ratios["latency_ms"][1]
    assert (ratio.status, ratio.rounds) == ("N/A", rounds)
