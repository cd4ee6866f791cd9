"""What users stored in format 1 opens, whole. Never write `stored/1` again: add a folder for a new format."""

import json
import shutil
from pathlib import Path

from harness.cache import Cache
from harness.engine.store import Store

STORED = Path(__file__).parents[1] / "stored" / "1"


def holds(new, old):
    """Whether `new` has all of `old`; it may have further fields."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_results_are_drawn_again_without_loss(tool):
    (path,) = STORED.glob("nights/*/results.json")
    assert holds(tool("report", path).results, json.loads(path.read_text()))


def test_a_nightly_goes_on_from_its_stored_nights(tool):
    shutil.copytree(STORED / "nights", tool.folder / "out" / "nights")
    done = tool("nightly", STORED / "matrix.yaml", "--cache-size", "9000GB")
    assert (done.code, done.out, len(done.results["history"])) == (0, "", 3)
    assert [(x["last_good"], x["first_bad"]) for x in done.findings] == [("0.4.30", "0.4.31")]


def test_a_step_record_is_read():
    (path,) = STORED.glob("cache/v1/steps/*/*.json")
    outcome = Store(Cache(STORED / "cache")).outcome(path.stem)
    assert (outcome.status, outcome.kind) == ("NG", "Fail")
