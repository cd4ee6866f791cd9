"""Run uv with the user's index, and with nothing else of theirs that would change a resolution."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness import process
from harness.errors import MachineError
from harness.index.config import IndexConfig
from harness.redaction import redact

_KEPT = re.compile(
    r"UV_(CACHE_DIR|NO_CACHE|LINK_MODE|HTTP_\w+|NATIVE_TLS|SYSTEM_CERTS|KEYRING_PROVIDER|INSECURE_HOST"
    r"|CONCURRENT_\w+|PYTHON_(INSTALL_\w+|DOWNLOADS\w*)|CREDENTIALS_DIR|LOCK_TIMEOUT)"
)


@dataclass(frozen=True)
class Uv:
    index: IndexConfig
    offline: bool

    def run(self, *arguments: str | Path, cwd: Path | None = None, **variables: str) -> tuple[bool, str]:
        """Whether it succeeded, and its output: on failure the error, without credentials."""
        from uv import find_uv_bin

        env = {
            name: value
            for name, value in os.environ.items()
            if _KEPT.fullmatch(name) or not name.startswith(("UV_", "PYTHON", "VIRTUAL_ENV", "CONDA_"))
        }
        env |= self.index.for_uv() | variables
        command = [find_uv_bin(), "--no-config", "--color=never", "--no-progress"]
        command += [*(["--offline"] if self.offline else []), *map(str, arguments)]
        try:
            done = process.run(command, timeout=3600, env=env, cwd=cwd)
        except subprocess.TimeoutExpired:
            raise MachineError(f"uv {arguments[0]} did not finish within an hour") from None
        if done.returncode == 0:
            return True, done.stdout
        lines = [line.strip() for line in done.stderr.splitlines() if not line.startswith("warning")]
        return False, redact(" ".join(filter(None, lines))) or f"uv ended with code {done.returncode}"
