"""From two planted wheels to files and hunks. A function of the mixed files stands for the user's test."""

import shutil
import subprocess
from types import SimpleNamespace

import pytest

from harness.checks.signatures import Failure, signature
from harness.diagnosis.source import narrowing, patches, suspects
from harness.diagnosis.source.suspects import Suspects
from harness.diagnosis.source.trials import Trials, is_the_very_same
from harness.parts.files import Wheel
from harness.parts.hunks import Hunk, changed_functions


class Subject:
    def __init__(self, files):
        self.files = files

    def with_overlay(self, overlay):
        return Subject({k: v for k, v in {**self.files, **dict(overlay.contents)}.items() if v is not None})


class Planted(Trials):
    def __init__(self, folder, good, bad, is_good, most=1000):
        def wheel(label, files):
            for name, content in files.items():
                (folder / label / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / label / name).write_bytes(content)
            return Wheel("lib", label, {x: folder / label / x for x in files}, Subject(files))

        self.good, self.bad, self.engine = wheel("1", good), wheel("2", bad), SimpleNamespace(say=str)
        self.decide, self.most, self.seen = is_good, most, {}

    def is_good(self, cell):
        key = frozenset(cell.files.items())
        if key not in self.seen and self.runs < self.most:
            self.runs, self.seen[key] = self.runs + 1, self.decide(cell.files)
        self.was_cut_short |= key not in self.seen
        return self.seen.get(key)

    def is_steady(self, cell):
        return True


@pytest.fixture(autouse=True)
def everything_runs(monkeypatch):
    """The worst case: the trace clears no file."""

    def trace(trials, names):
        trials.runs += 1
        changed = {x: changed_functions(x, trials.good.read(x), trials.bad.read(x)) for x in names}
        times = {(x, f): at for at, x in enumerate(names, 1) for f in ("<module>", *changed[x])}
        return Suspects(changed, times, "")

    monkeypatch.setattr(suspects, "trace", trace)


def modules(value, count=60):
    source = "def first():\n    return {0}\n\n\nclass Box:\n    def second(self):\n"
    source += "        x = {0}\n        pass\n        return {0}\n"
    return {f"lib/m{n:02}.py": source.format(value).encode() for n in range(count)}


def has_fault(files, number):
    return b"x = 2" in files[f"lib/m{number:02}.py"]


@pytest.mark.parametrize("guilty", [0, 1, 17, 30, 58, 59])
def test_one_hunk_of_one_file_in_ten_runs(tmp_path, guilty):
    trials = Planted(tmp_path, modules(1), modules(2), lambda files: not has_fault(files, guilty))
    found, name = narrowing.narrow(trials), f"lib/m{guilty:02}.py"
    assert (found.base, found.runs <= 10, [x.functions for x in found.hunks]) == (
        trials.bad,
        True,
        [("Box.second",)],
    )
    assert found.contents == {name: modules(2)[name].replace(b"x = 2", b"x = 1")}


def test_three_files_that_each_break_it_in_forty_runs(tmp_path):
    trials = Planted(
        tmp_path, modules(1), modules(2), lambda files: not any(has_fault(files, x) for x in (3, 31, 50))
    )
    found = narrowing.narrow(trials)
    assert (sorted(found.files), found.runs <= 40) == (["lib/m03.py", "lib/m31.py", "lib/m50.py"], True)


def test_where_nothing_can_be_put_back_the_other_direction_is_shown(tmp_path):
    def is_good(files):
        is_mixed = files["lib/core.so"] == b"2" and files != bad
        return None if is_mixed else not has_fault(files, 2)

    good, bad = modules(1, 5) | {"lib/core.so": b"1"}, modules(2, 5) | {"lib/core.so": b"2"}
    found = narrowing.narrow(trials := Planted(tmp_path, good, bad, is_good))
    assert (found.base, found.files) == (trials.good, ["lib/m02.py"])


@pytest.mark.parametrize(
    ("only_good", "only_bad", "is_good", "guilty"),
    [
        ({"lib/t.json": b"{}"}, {}, lambda files: "lib/t.json" in files, ["lib/t.json"]),
        ({}, {"lib/plugin.py": b""}, lambda files: "lib/plugin.py" not in files, ["lib/plugin.py"]),
        (
            {"lib/a.py": b"import helper\n", "lib/helper.py": b""},
            {"lib/a.py": b"pass\n"},
            lambda files: b"helper" in files["lib/a.py"] and ("lib/helper.py" in files or None),
            ["lib/a.py", "lib/helper.py"],
        ),
    ],
)
def test_removed_added_and_data_files(tmp_path, only_good, only_bad, is_good, guilty):
    found = narrowing.narrow(Planted(tmp_path, modules(1, 5) | only_good, modules(2, 5) | only_bad, is_good))
    assert sorted(found.contents) == guilty


@pytest.mark.parametrize(
    ("mixtures_run", "ending"), [(True, narrowing.Elsewhere), (False, narrowing.Inconclusive)]
)
def test_no_file_is_named_for_compiled_code(tmp_path, mixtures_run, ending):
    good, bad = modules(1, 5) | {"lib/core.so": b"1"}, modules(2, 5) | {"lib/core.so": b"2"}
    found = narrowing.narrow(
        Planted(tmp_path, good, bad, lambda files: files["lib/core.so"] == b"1" if mixtures_run else None)
    )
    assert isinstance(found, ending)


def test_a_search_that_ran_out_of_time_clears_no_file(tmp_path):
    trials = Planted(tmp_path, modules(1), modules(2), lambda files: not has_fault(files, 59), most=1)
    assert narrowing.narrow(trials) == narrowing.OutOfTime()


@pytest.mark.parametrize("most", range(3, 12))
def test_the_best_so_far_was_seen_to_cure(tmp_path, most):
    trials = Planted(tmp_path, modules(1), modules(2), lambda files: not has_fault(files, 59), most)
    found = narrowing.narrow(trials)
    assert trials.seen[frozenset((modules(2) | found.contents).items())] is True
    assert found.is_finished != trials.was_cut_short


@pytest.mark.parametrize("program", [["patch", "-p1", "--binary"], ["git", "apply"]])
def test_a_patch_applies(tmp_path, program):
    before = {
        "lib/a.py": b"a\r\nb\x0c\r\n",
        "lib/b.py": b"no end",
        "lib/gone.py": b"x\n",
        "lib/new/__init__.py": None,
    }
    after = {
        "lib/a.py": b"a\r\nc\r\n",
        "lib/b.py": b"\xff end\n",
        "lib/gone.py": None,
        "lib/new/__init__.py": b"",
    }
    (tmp_path / "lib").mkdir()
    for name, content in ((x, content) for x, content in before.items() if content):
        (tmp_path / name).write_bytes(content)
    subprocess.run(
        [shutil.which(program[0]), *program[1:]],
        input=patches.unified(before, after),
        cwd=tmp_path,
        check=True,
    )
    assert {x: (tmp_path / x).read_bytes() if (tmp_path / x).exists() else None for x in after} == after


def test_of_the_functions_in_one_hunk_the_last_to_run_is_named():
    weighed = Suspects(
        {"a.py": {"A.run", "B.run", "B.name"}}, {("a.py", "A.run"): 2, ("a.py", "B.name"): 1}, ""
    )
    assert weighed.functions_of(Hunk("a.py", range(9), range(0), ("A.run", "B.run", "B.name"))) == ["A.run"]


def test_a_mixture_that_lacks_another_key_fails_for_a_reason_of_its_own():
    first, again, other = (
        Failure("test", "KeyError", signature("test", "KeyError", x), x)
        for x in ("KeyError: 'transA'", "KeyError: 'transA'", "KeyError: 'alpha'")
    )
    assert (is_the_very_same(first, again), is_the_very_same(first, other)) == (True, False)


def test_a_single_function_is_put_back_where_the_old_file_does_not_fit_the_new_library(tmp_path):
    source = "ABI = {0}\n\n\ndef load():\n    return {0}\n\n\ndef predict():\n    return -{0}\n"
    good, bad = ({"lib/basic.py": source.format(n).encode(), "lib/core.so": b"%d" % n} for n in (1, 2))

    def is_good(files):
        fits = b"ABI = " + files["lib/core.so"] in files["lib/basic.py"]
        return b"return -1" in files["lib/basic.py"] if fits else None

    found = narrowing.narrow(Planted(tmp_path, good, bad, is_good))
    assert found.functions == ["predict"]
    assert found.base.label == "2"


@pytest.mark.parametrize("needs_more", [False, True])
def test_a_method_that_was_removed_is_found_although_neither_file_fits_the_other_library(
    tmp_path, needs_more
):
    text = "ABI = {}\n\n\nclass Box:\n    def first(self):\n        return 1\n{}".format
    good = {"lib/box.py": text(1, "\n    def gone(self):\n        return 2\n").encode(), "lib/_c.so": b"1"}
    bad = {"lib/box.py": text(2, "").encode(), "lib/_c.so": b"2"}

    def is_good(files):
        if b"ABI = " + files["lib/_c.so"] not in files["lib/box.py"]:
            return None
        has_it = b"def gone" in files["lib/box.py"]
        return None if has_it and needs_more and files["lib/_c.so"] == b"2" else has_it

    trials = Planted(tmp_path, good, bad, is_good)
    found = narrowing.narrow(trials)
    assert found.functions == ["Box.gone"]
    assert found.base is (trials.good if needs_more else trials.bad)
