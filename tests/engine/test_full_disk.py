"""A cache on a small file system of its own, mounted where only the test's processes see it."""

import errno
import os
import shutil
import subprocess
from pathlib import Path

import graphs
import pytest

EXPORT = {"packages": graphs.PINS, "stages": ["export"], "as_of": "2024-12-04"}

# As a library's compiled code may: it loses the error, clears up, and fails in words of its own.
HIDES_THE_CAUSE = """
    try:
        with open('scratch', 'wb') as file: file.write(bytes(12 << 20))
    except OSError:
        os.remove('scratch')
        sys.exit('the model cannot be parsed')
"""


@pytest.fixture
def disk(tool, needs):
    """Gives a function that leaves so many bytes free, or all of them."""
    needs(shutil.which("unshare") and shutil.which("nsenter"), "unshare and nsenter")
    tool.with_own_cache().cache.mkdir()
    script = 'mount -t tmpfs -o size=400m none "$0" && echo mounted && exec cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, tool.cache]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        needs(holder.stdout.readline(), "the right to mount a tmpfs in a namespace")
        tool.prefix = ["nsenter", f"--target={holder.pid}", "-U", "-m", "--preserve-credentials"]
        tool.prefix.append(f"--wd={tool.folder}")
        ballast = Path(f"/proc/{holder.pid}/root{tool.cache}/ballast")

        def leave(room=None):
            with ballast.open("wb", buffering=0) as file:
                if room is not None:
                    with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
                        file.writelines(bytes(1 << 20) for _ in range(401))
                    file.truncate(file.tell() - room)

        yield leave


def test_modules_that_were_compiled_as_the_disk_filled_are_not_kept(tool, disk):
    def compiled():
        command = [*tool.prefix, "find", tool.cache / "v1" / "bytecode", "-name", "*.pyc"]
        return subprocess.run(command, capture_output=True, check=True).stdout

    tool.run(test=["python", "-c", "pass"])
    assert compiled()
    disk(8 << 20)
    full = tool.run(
        test=["python", "-c", "import sys; open(sys.prefix + '/flood', 'wb').write(bytes(9 << 20))"]
    )
    assert full.code == 3
    assert compiled() == b"", full.err


def test_a_full_disk_exits_3_and_stores_no_verdict(tool, disk):
    tool.write(models=[graphs.recipe(tool.folder, HIDES_THE_CAUSE)], **EXPORT)
    for room in (0, 64 << 10, 8 << 20):  # While planning, resolving and installing.
        disk(room)
        done = tool("run", "matrix.yaml")
        assert (done.code, "No space left" in done.err) == (3, True), done.err
    disk()
    assert tool.run(models=[graphs.recipe(tool.folder, name="warm")], **EXPORT).statuses() == ["OK"]

    tool.write(models=["custom"], **EXPORT)
    for room in (0, 64 << 10, 8 << 20):  # The last is enough for all but the step.
        disk(room)
        assert tool("run", "matrix.yaml").code == 3
    disk()
    assert tool("run", "matrix.yaml").statuses() == ["OK"]
