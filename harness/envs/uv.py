"""Run uv with the user's index, and with nothing else of theirs that would change a resolution."""

import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import tomli_w

from harness import process
from harness.errors import MachineError
from harness.index.config import IndexConfig
from harness.redaction import redact

_KEPT = re.compile(
    r"UV_(CACHE_DIR|NO_CACHE|LINK_MODE|HTTP_\w+|NATIVE_TLS|SYSTEM_CERTS|KEYRING_PROVIDER|INSECURE_HOST"
    r"|CONCURRENT_\w+|PYTHON_(INSTALL_\w+|DOWNLOADS\w*)|CREDENTIALS_DIR|LOCK_TIMEOUT)"
)


class Reply(NamedTuple):
    succeeded: bool
    output: str
    """On failure it is the error, without credentials."""
    warnings: str


@dataclass(frozen=True)
class Uv:
    index: IndexConfig
    offline: bool

    def run(self, *arguments: str | Path, cwd: Path | None = None, **variables: str) -> Reply:
        from uv import find_uv_bin

        env = {
            name: value
            for name, value in os.environ.items()
            if _KEPT.fullmatch(name) or not name.startswith(("UV_", "PYTHON", "VIRTUAL_ENV", "CONDA_"))
        }
        settings, for_the_index = self.index.for_uv()
        env |= for_the_index | variables
        if "native-auth" in os.environ.get("UV_PREVIEW_FEATURES", ""):  # The system keeps uv's credentials.
            env["UV_PREVIEW_FEATURES"] = "native-auth"
        with tempfile.TemporaryDirectory() as folder:
            own = Path(folder, "uv.toml")  # uv reads no other file if it is given one.
            own.write_text(tomli_w.dumps(settings), encoding="utf-8")
            command = [find_uv_bin(), f"--config-file={own}", "--color=never", "--no-progress"]
            command += [*(["--offline"] if self.offline else []), *map(str, arguments)]
            try:
                done = process.run(command, timeout=3600, env=env, cwd=cwd)
            except subprocess.TimeoutExpired:
                raise MachineError(f"uv {arguments[0]} did not finish within an hour") from None
        lines = done.stderr.splitlines()
        warnings = "\n".join(line for line in lines if line.startswith("warning"))
        if done.returncode == 0:
            return Reply(True, done.stdout, warnings)
        error = " ".join(filter(None, (line.strip() for line in lines if not line.startswith("warning"))))
        return Reply(False, redact(error) or f"uv ended with code {done.returncode}", warnings)
