"""The pure searches, against a linear scan."""

import math

from hypothesis import given
from hypothesis import strategies as st

from harness.search import halving, subsets
from harness.search.halving import OK


def search(truth, width=1):
    return halving.narrow(
        {0: OK, len(truth) - 1: truth[-1]}, lambda chosen: [truth[at] for at in chosen], width
    )


@given(st.integers(0, 60), st.integers(0, 60), st.sets(st.integers(1, 120), max_size=30))
def test_one_boundary_is_found_within_the_bound(good, bad, gaps):
    truth = [OK, *(None if at in gaps else OK if at <= good else "S" for at in range(1, good + bad + 1)), "S"]
    known = search(truth)
    assert max(at for at in known if known[at] == OK) == max(at for at, x in enumerate(truth) if x == OK)
    assert min(at for at in known if known[at] == "S") == truth.index("S")
    testable = len(truth) - truth.count(None)
    assert sum(verdict is not None for verdict in known.values()) <= math.ceil(math.log2(testable)) + 4


@given(st.lists(st.sampled_from([OK, None, "S", "T", "U"]), max_size=50), st.integers(1, 4))
def test_in_any_history_what_is_claimed_is_a_true_boundary(middle, width):
    truth = [OK, *middle, "S"]
    known = search(truth, width)
    last_good = max(at for at in known if known[at] == OK)
    tested = [at for at, verdict in enumerate(truth) if verdict and at >= last_good]
    assert tested[1] in known
    for verdict in {known[at] for at in known if at > last_good} - {None}:
        first = min(at for at in known if at > last_good and known[at] == verdict)
        assert tested[tested.index(first) - 1] in known


@given(st.integers(1, 80), st.data())
def test_the_smallest_set_is_the_planted_one(count, data):
    planted, probes = data.draw(st.sets(st.integers(0, count - 1), min_size=1, max_size=3)), []

    def is_enough(chosen):
        probes.append(chosen)
        return planted <= set(chosen)

    assert set(subsets.smallest(range(count), is_enough)) == planted
    assert len(probes) <= len(planted) * (math.ceil(math.log2(count)) + 2)
    assert set(subsets.shrink(range(count), is_enough)) == planted


def test_shrinking_stops_with_the_best_so_far():
    budget = iter([True] * 3)
    kept = subsets.shrink(range(64), lambda chosen: 63 in chosen, lambda: next(budget, False))
    assert 63 in kept
    assert 1 < len(kept) < 64
