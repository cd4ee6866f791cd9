"""The commit, in seeded histories of a real repository. The package's own code is the test."""

import random
import subprocess
from types import SimpleNamespace

import pytest

from harness.cache import Cache
from harness.diagnosis.source.commits import CommitSearch
from harness.diagnosis.source.history import End
from harness.index.repository import Repository
from harness.parts.files import Wheel

CHANGES = {
    "move": {
        "lib/core.py": "exec(files['lib/moved.py'])",
        "lib/moved.py": "area = 'slow' if not FAST else 'slow'",
    },
    "add an opt-in fast path": {"lib/moved.py": "area = 'wrong' if FAST else 'slow'"},
    "turn it on": {"lib/flags.py": "FAST = True"},
}


class Subject:
    named_builds = ()

    def __init__(self, files):
        self.files = files

    def with_overlay(self, overlay):
        return Subject({k: v for k, v in {**self.files, **dict(overlay.contents)}.items() if v is not None})


def is_good(cell):
    names = {"files": cell.files}
    exec(cell.files["lib/flags.py"] + b"\n" + cell.files["lib/core.py"], names)
    return names["area"] == "slow"


def git(folder, *words):
    who = "-c", "user.name=test", "-c", "user.email=test@example.org"
    return subprocess.run(
        ["git", *who, *words], cwd=folder, check=True, capture_output=True, text=True
    ).stdout.strip()


def history(folder, seed):
    """Gives both ends, each with its wheel, and the commit at which the package first fails."""
    draw, steps = random.Random(seed), list(CHANGES)
    if draw.random() < 0.5:
        steps[1:] = steps[:0:-1]
    for number in range(draw.randint(0, 6)):
        steps.insert(draw.randint(0, len(steps)), f"other {number}")
    files = {"lib/__init__.py": "", "lib/flags.py": "FAST = False", "lib/core.py": "area = 'slow'"}
    (repository := folder / "repository").mkdir()
    git(repository, "init")
    states = []
    for step in ("begin", *steps):
        files = files | CHANGES.get(step, {"lib/other.py": repr(step)})
        for place in (repository / "src", folder / step):
            (place / "lib").mkdir(parents=True, exist_ok=True)
            for name, text in files.items():
                (place / name).write_text(text)
        git(repository, "add", ".")
        git(repository, "commit", "-m", step)
        subject, commit = (
            Subject({x: text.encode() for x, text in files.items()}),
            git(repository, "rev-parse", "HEAD"),
        )
        states.append((End(commit, step), Wheel("lib", step, {x: folder / step / x for x in files}, subject)))
    return states[0], states[-1], next(end.commit for end, wheel in states if not is_good(wheel.subject))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("guilty", ["lib/core.py", "lib/flags.py"])
def test_the_whole_package_fails_at_the_commit_and_passes_at_its_parent(tmp_path, seed, guilty):
    (good, old), (bad, new), first = history(tmp_path, seed)
    engine = SimpleNamespace(say=str)
    trials = SimpleNamespace(good=old, bad=new, engine=engine, is_good=is_good, is_steady=bool)
    repository = Repository.at(str(tmp_path / "repository"), Cache(tmp_path / "cache"), offline=False)
    (found,) = CommitSearch(
        trials, repository, SimpleNamespace(files=[guilty]), good, bad, good.commit
    ).find()
    assert found.hash == first


def test_the_users_settings_of_git_change_nothing(tmp_path, monkeypatch):
    (good, _), (bad, _), _ = history(tmp_path, 0)
    settings = "[safe]\nbareRepository = explicit\n[clone]\ndefaultRemoteName = up\n[log]\nfollow = true\n"
    (tmp_path / "config").write_text(settings)
    expected = git(tmp_path / "repository", "rev-list", "--reverse", "HEAD", "--", "src/lib/moved.py").split()
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    repository = Repository.at(str(tmp_path / "repository"), Cache(tmp_path / "cache"), offline=False)
    commits = repository.log(f"{good.commit}..{bad.commit}", paths=["src/lib/moved.py"])
    assert [x.hash for x in commits] == expected
    assert repository.content(repository.tree(bad.commit)["src/lib/flags.py"]) == b"FAST = True"
