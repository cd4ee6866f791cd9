"""Run uv with the user's index, and with nothing else of theirs that would change a resolution."""

import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import tomli_w

from harness import process
from harness.errors import MachineError, Unavailable
from harness.index.config import IndexConfig
from harness.redaction import redact
from harness.words import listed

BUILD_MINUTES = 10.0
_LOG_LINES = 60
_FAILED_BUILD = re.compile(r"Failed to (?:download and )?build\s+`([^`]+)`")
_NETWORK = re.compile("Failed to fetch: |Request failed after|network was disabled|connectivity is disabled")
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

    def run(
        self, *arguments: str | Path, cwd: Path | None = None, builds: Sequence[str] = (), **variables: str
    ) -> Reply:
        """uv may build the packages in `builds`. If that fails or takes too long, it is `Unavailable`."""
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
            command += [f"--no-binary={name}" for name in builds]
            is_short = builds and set(builds).isdisjoint(self.index.build)
            minutes = BUILD_MINUTES if is_short else 60
            try:
                done = process.run(command, timeout=minutes * 60, env=env, cwd=cwd)
            except subprocess.TimeoutExpired as expired:
                if builds:
                    cure = f"--build {builds[0]} allows an hour" if is_short else "give its wheel"
                    words = f"building {listed(builds)} took more than {minutes:g} minutes; {cure}"
                    raise Unavailable(
                        _with_log(words, (expired.stderr or b"").decode(errors="replace"))
                    ) from None
                raise MachineError(f"uv {arguments[0]} did not finish within an hour") from None
        lines = done.stderr.splitlines()
        warnings = "\n".join(line for line in lines if line.startswith("warning"))
        if done.returncode == 0:
            return Reply(True, done.stdout, warnings)
        if builds and (failed := _FAILED_BUILD.search(done.stderr)) and not _NETWORK.search(done.stderr):
            raise Unavailable(_with_log(f"{failed[1]} does not build; the report has the log", done.stderr))
        error = " ".join(filter(None, (line.strip() for line in lines if not line.startswith("warning"))))
        return Reply(False, redact(error) or f"uv ended with code {done.returncode}", warnings)


def _with_log(words: str, log: str) -> str:
    return redact("\n".join([words, *log.rstrip().splitlines()[-_LOG_LINES:]]))
