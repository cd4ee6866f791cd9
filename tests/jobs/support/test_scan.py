"""Which releases `support` tries, and what it claims of the others."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet

from harness.jobs.support import bounds, scan

SIXTY = [f"1.{minor}.{patch}" for minor in range(20) for patch in range(3)]


def scanned(releases, status_of):
    measured, wanted = {}, scan.first_choice(releases)
    while wanted:
        measured |= {release: status_of(release) for release in wanted}
        wanted = scan.next_choice(releases, measured)
    return measured, scan.specifier(releases, scan.working(releases, measured))


@given(st.lists(st.sampled_from(["OK", "OK", "NG", "N/A"]), min_size=60, max_size=60))
def test_no_release_that_failed_or_could_not_be_tested_is_admitted(statuses):
    measured, specifier = scanned(SIXTY, dict(zip(SIXTY, statuses, strict=True)).get)
    passed = [release for release in SIXTY if measured.get(release) == "OK"]
    admitted = list(SpecifierSet(specifier).filter(SIXTY)) if specifier else []
    assert [release for release in admitted if release in measured] == passed
    assert admitted[:1] == passed[:1]


@given(st.integers(1, 20), st.integers(3, 15), st.integers(3, 15))
def test_three_edges_among_sixty_releases_are_found_in_thirty_runs(first, working, broken):
    works = SIXTY[first : first + working] + SIXTY[first + working + broken :]
    measured, specifier = scanned(SIXTY, lambda release: "OK" if release in works else "NG")
    assert list(SpecifierSet(specifier).filter(SIXTY)) == works
    assert len(measured) <= 30


@pytest.mark.parametrize(
    ("declared", "words"),
    [(">=1.0", "The lower bound is too low"), (">=1.2,<1.9", "The cap in"), (">=1.2", None)],
)
def test_a_declared_range_is_set_against_what_was_measured(declared, words):
    measured, _ = scanned(SIXTY, lambda release: "NG" if release in SIXTY[:6] else "OK")
    faults = list(bounds.faults(SpecifierSet(declared), SIXTY, scan.working(SIXTY, measured), measured))
    assert [fault[: len(words)] for fault in faults] == ([words] if words else [])
