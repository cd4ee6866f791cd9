"""Nothing that a command writes stays: with overlays and without, as root and as an ordinary user."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import confined
import pytest

from harness.engine import copies
from harness.engine.survey import Survey
from harness.errors import InputError

NOBODY = 65534
GIT = "git -c user.name=test -c user.email=test@example.org"
USERS = pytest.mark.parametrize("user", [0, NOBODY], ids=["root", "ordinary"])
EVERY_WAY = pytest.mark.parametrize("way", list(confined.FORBIDDEN))
BY_THE_KERNEL = pytest.mark.parametrize("way", ["overlays", "landlock"])


class Machine:
    """A home folder with a repository, whose subfolder is the command's."""

    def __init__(self, home, way, user):
        self.home, self.folder, self.way, self.user = home, home / "repo/project", way, user
        for name in ("repo/project/a.txt", "repo/project/sub/b.txt", "repo/models/m.onnx", "env/lib.py"):
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text("mine")
        (self.folder / "link").symlink_to(home / "repo/models/m.onnx")
        os.link(home / "env/lib.py", self.folder / "hard")
        subprocess.run(
            f"git init -q && git add . && {GIT} commit -qm first", shell=True, cwd=home / "repo", check=True
        )
        subprocess.run(
            ["chown", "-hR", f"{user}:{user if os.getuid() == 0 else os.getgid()}", home], check=True
        )

    def contents(self):
        paths = (x for x in self.home.rglob("*") if x.is_file() and "a-cache" not in str(x))
        return {path: path.read_bytes() for path in paths}

    def run(self, *lines, shared=""):
        command = [sys.executable, confined.__file__, self.way, str(self.user), self.folder, shared, *lines]
        variables = {"HOME": str(self.home), "PATH": "/usr/bin:/bin"}
        done = subprocess.run(command, env=variables, capture_output=True, text=True, cwd="/")
        assert done.returncode == 0, done.stderr
        return list(map(json.loads, done.stdout.splitlines()))


@pytest.fixture
def machine(way, user, needs):
    needs(sys.platform == "linux" and (user or os.getuid() == 0), "root on Linux")
    user = os.getuid() or user
    needs(user == os.getuid() or os.path.exists("/usr/bin/python3"), "a Python that an ordinary user may run")
    home = Path(tempfile.mkdtemp(dir="/var/tmp"))
    yield Machine(home, way, user)
    shutil.rmtree(home)


@USERS
@EVERY_WAY
def test_every_execution_starts_from_the_same_files(machine):
    before = machine.contents()
    check = (
        "test $(cat a.txt sub/b.txt ../models/m.onnx) = mineminemine; for x in new ../build "
        "~/made ~/.cache/x; do test ! -e $x; done"
    )
    change = (
        "echo ours > a.txt; echo ours > hard; rm -r sub; mkdir -p ../build ~/.cache/x; "
        "echo made > new; echo > ~/made"
    )
    first, second = machine.run(f"{check}; {change}", check)
    assert (first["status"], second["status"]) == ("OK", "OK"), first
    assert first["written"] == {"a.txt": "ours\n", "hard": "ours\n", "new": "made\n"}
    assert first["mode"] == 0o700
    assert machine.contents() == before


@USERS
@BY_THE_KERNEL
def test_no_path_leads_a_write_to_the_real_files(machine, way):
    before, fixed = machine.contents(), f"/tmp/{machine.home.name}"
    escapes = "../models/m.onnx", "link", f"$(echo {machine.home}/repo)/project/a.txt", "~/env/lib.py", fixed
    results = machine.run(*(f"echo ours > {path}" for path in escapes), f"test ! -e {fixed}")
    assert machine.contents() == before
    assert results.pop()["status"] == "OK"
    assert {x["status"] for x in results} == {"OK" if way == "overlays" else "N/A"}
    assert way == "overlays" or all("test.share=" in x["messages"][0] for x in results)


@USERS
@EVERY_WAY
def test_git_reads_the_repository_and_changes_nothing(machine, way):
    before = machine.contents()
    reads, commits = machine.run("git log --format=%s", f"{GIT} commit --allow-empty -m second")
    assert reads["details"]["printed"] == "first\n"
    assert commits["status"] == ("OK" if way == "overlays" else "N/A")
    assert machine.contents() == before


@USERS
@EVERY_WAY
def test_what_is_shared_stays_and_a_socket_fits_into_the_temporary_folder(machine):
    manager = "python3 -c 'import multiprocessing; multiprocessing.Manager().list()'"
    results = machine.run("echo ours > sub/b.txt; echo ours > a.txt", manager, shared="sub")
    assert [x["status"] for x in results] == ["OK", "OK"]
    assert [(machine.folder / name).read_text() for name in ("sub/b.txt", "a.txt")] == ["ours\n", "mine"]


@USERS
@pytest.mark.parametrize("way", ["overlays"])
def test_a_servers_socket_is_reached_through_the_overlays(machine):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(path := str(machine.home / "server"))
        os.chmod(path, 0o777)
        server.listen()
        (result,) = machine.run(
            f"python3 -c \"import socket; socket.socket(socket.AF_UNIX).connect('{path}')\""
        )
    assert result["status"] == "OK"


@pytest.fixture
def folder(tmp_path):
    for name in ("project/a.txt", "project/sub/b.txt", "project/.venv/pyvenv.cfg", "data/c.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("mine")
    (tmp_path / "project/link").symlink_to(tmp_path / "project/a.txt")
    (tmp_path / "project/cache/job").mkdir(parents=True)
    return tmp_path / "project"


def survey_of(folder, *shared):
    survey = Survey(folder, [folder / name for name in shared], folder / "cache", lambda folder, names: ())
    survey.look()
    return survey


def copy_of(folder, *shared):
    return copies.untouched_copy(survey_of(folder, *shared), folder / "cache/job")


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
def test_a_copy_is_put_back_as_it_was(folder, tmp_path, change):
    before, untouched = contents(folder), copy_of(folder)
    with copies.lent(folder, untouched, tmp_path / "written") as copy:
        change(copy.folder)
    assert (contents(folder), (tmp_path / "data/c.txt").read_text()) == (before, "mine")
    (folder / "a.txt").write_text("edited while the job runs")
    with copies.lent(folder, untouched, tmp_path / "written") as copy:
        assert (contents(copy.folder), (copy.folder / "../data/c.txt").read_text()) == (before, "mine")


def test_environments_and_the_cache_are_not_copied(folder, tmp_path):
    with copies.lent(folder, copy_of(folder, "sub"), tmp_path / "written") as copy:
        assert [(copy.folder / x).is_symlink() for x in (".venv", "sub", "a.txt")] == [True, True, False]
        assert not os.path.lexists(copy.folder / "cache")


def test_a_folder_past_the_limit_of_a_copy_is_refused_with_its_largest_part(folder):
    with (folder / "sub/huge").open("wb") as file:
        file.truncate(copies.MOST_BYTES + 1)
    with pytest.raises(InputError, match=r"more than 5 GB. The largest parts are sub \(5.0 GB\)") as refusal:
        copy_of(folder)
    assert "test.share=sub" in refusal.value.hint
    assert (copy_of(folder, "sub") / "sub").is_symlink()


def test_the_state_changes_with_an_own_or_a_shared_file(folder):
    states = [survey_of(folder, "sub").state(), survey_of(folder, "sub").state()]
    for name in ("a.txt", "sub/b.txt"):
        (folder / name).write_text("edited")
        states.append(survey_of(folder, "sub").state())
    assert (states[0] == states[1], len(set(states))) == (True, 3)
