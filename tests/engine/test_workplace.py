"""The copy of the user's folder in which a command runs."""

import os
import shutil
import subprocess

import pytest

from harness.engine import workplace
from harness.errors import InputError


@pytest.fixture
def folder(tmp_path):
    for name in ("project/a.txt", "project/sub/b.txt", "project/.venv/pyvenv.cfg", "data/c.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("mine")
    (tmp_path / "project/link").symlink_to(tmp_path / "project/a.txt")
    (tmp_path / "project/cache/job").mkdir(parents=True)
    return tmp_path / "project"


def snapshot_of(folder, *shared):
    parts = folder / "cache/job", folder / "cache", lambda folder, names: ()
    return workplace.take_snapshot(folder, [folder / x for x in shared], *parts)


def contents(folder):
    return {x: (folder / x).read_text() for x in ("a.txt", "sub/b.txt", "link")}, {*os.listdir(folder)} - {
        "cache"
    }


def with_the_same_size_and_time(copy):
    before = (copy / "a.txt").stat()
    (copy / "a.txt").write_text("ours")
    os.utime(copy / "a.txt", ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [
        lambda copy: (copy / "link").write_text("through the link"),
        lambda copy: (copy / "../project/sub/b.txt").write_text("by way of the parent"),
        lambda copy: (shutil.rmtree(copy / "sub"), (copy / "sub").symlink_to(copy / "../data")),
        lambda copy: ((copy / "a.txt").unlink(), (copy / "a.txt/inner").mkdir(parents=True)),
        lambda copy: (copy / "sub").rename(copy / "other"),
        lambda copy: shutil.rmtree(copy),
        with_the_same_size_and_time,
    ],
)
def test_every_execution_starts_from_the_folder_as_it_was(folder, tmp_path, change):
    before, snapshot = contents(folder), snapshot_of(folder)
    with workplace.lent(snapshot, tmp_path / "written") as copy:
        change(copy)
    assert (contents(folder), (tmp_path / "data/c.txt").read_text()) == (before, "mine")
    (folder / "a.txt").write_text("edited while the job runs")
    with workplace.lent(snapshot, tmp_path / "written") as copy:
        assert (contents(copy), (copy / "../data/c.txt").read_text()) == (before, "mine")


def test_written_files_are_handed_over_and_environments_are_not_copied(folder, tmp_path):
    with workplace.lent(snapshot_of(folder, "sub"), tmp_path / "written") as copy:
        (copy / "new").write_text("made")
        assert [(copy / x).is_symlink() for x in (".venv", "sub", "a.txt")] == [True, True, False]
        assert not os.path.lexists(copy / "cache")
    assert [(x.name, x.read_text()) for x in (tmp_path / "written").iterdir()] == [("new", "made")]


def test_git_works_in_the_copy_and_changes_nothing(folder, tmp_path):
    def git(*words, cwd):
        who = "-c", "user.name=test", "-c", "user.email=test@example.org"
        return subprocess.run(
            ["git", *who, *words], cwd=cwd, check=True, capture_output=True, text=True
        ).stdout

    git("init", cwd=folder), git("add", "a.txt", cwd=folder), git("commit", "-m", "first", cwd=folder)
    before = git("log", cwd=folder), git("count-objects", cwd=folder)
    with workplace.lent(snapshot_of(folder), tmp_path / "written") as copy:
        assert (git("log", cwd=copy), git("rev-parse", "--show-toplevel", cwd=copy)) == (
            before[0],
            f"{copy}\n",
        )
        git("commit", "--allow-empty", "-m", "second", cwd=copy)
    assert (git("log", cwd=folder), git("count-objects", cwd=folder)) == before


def test_a_folder_past_the_limit_is_refused_with_its_largest_part(folder):
    with (folder / "sub/huge").open("wb") as file:
        file.truncate(workplace.MOST_BYTES + 1)
    with pytest.raises(InputError, match=r"more than 5 GB. The largest parts are sub \(5.0 GB\)") as refusal:
        snapshot_of(folder)
    assert "test.share=sub" in refusal.value.hint
    assert snapshot_of(folder, "sub").linked


def test_the_state_changes_with_a_copied_or_a_shared_file(folder):
    states = [snapshot_of(folder, "sub").state, snapshot_of(folder, "sub").state]
    for name in ("a.txt", "sub/b.txt"):
        (folder / name).write_text("edited")
        states.append(snapshot_of(folder, "sub").state)
    assert (states[0] == states[1], len(set(states))) == (True, 3)
