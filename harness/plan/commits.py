"""Ask a git repository for the commit of a branch or a tag."""

import os
import subprocess

from harness import process
from harness.errors import MachineError
from harness.redaction import redact
from harness.spec.git import address, is_commit, split


def at_commit(location: str, where: str) -> str:
    """The address with the commit that its branch or tag has now, so that a label names one build."""
    repository, ref, subdirectory = split(location)
    if is_commit(ref):
        return location
    command = ["git", "ls-remote", "--", repository, ref or "HEAD", f"{ref or 'HEAD'}^{{}}"]
    try:
        done = process.run(command, timeout=60, env={**os.environ, "GIT_TERMINAL_PROMPT": "0"})
    except (OSError, subprocess.TimeoutExpired) as error:
        raise MachineError(redact(f"{where}: git could not ask {repository}: {error}")) from None
    commits = {name: commit for commit, name in map(str.split, done.stdout.splitlines())}
    for name in (f"refs/tags/{ref}^{{}}", f"refs/tags/{ref}", f"refs/heads/{ref}", ref or "HEAD"):
        if name in commits:
            return address(repository, commits[name], subdirectory)
    cause = done.stderr.strip() or "it has no such branch or tag"
    raise MachineError(redact(f"{where}: git cannot find {ref or 'HEAD'} in {repository}: {cause}"))
