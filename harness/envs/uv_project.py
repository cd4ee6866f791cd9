"""Have uv lock a project anew, with the project's own settings, and without changing its uv.lock."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from harness import process
from harness.errors import Unavailable
from harness.redaction import redact

_SECONDS = 3600
_WOULD_STOP_IT = ("VIRTUAL_ENV", "UV_FROZEN", "UV_LOCKED", "UV_PROJECT", "UV_WORKING_DIR")


def locked(project: Path, lock: Path, arguments: Sequence[str], scratch: Path) -> Path:
    """The new lock file, which begins as a copy of `lock`. Raises `Unavailable` with uv's reason."""
    from uv import find_uv_bin

    folder = _mirror(project.resolve(), Path(tempfile.mkdtemp(dir=scratch)))
    (folder / "uv.lock").unlink(missing_ok=True)
    shutil.copyfile(lock, folder / "uv.lock")
    variables = {name: value for name, value in os.environ.items() if name not in _WOULD_STOP_IT}
    # The user's own uv writes a file that it can read again.
    command = [shutil.which("uv") or find_uv_bin(), "lock", "--color=never", "--no-progress", *arguments]
    done = process.run(command, timeout=_SECONDS, env=variables, cwd=folder)
    if done.returncode:
        raise Unavailable(redact(" ".join(done.stderr.split()))[-1000:])
    return folder / "uv.lock"


def _mirror(project: Path, root: Path) -> Path:
    """New folders down to the project's, with links to all else, so that a path such as ../lib still
    works.
    """
    for folder in (*reversed(project.parents), project):
        place = root / folder.relative_to(folder.anchor)
        if place.is_symlink():
            place.unlink()
        place.mkdir(exist_ok=True)
        for name in os.listdir(folder) if os.access(folder, os.R_OK) else ():
            (place / name).symlink_to(folder / name)
    return place
