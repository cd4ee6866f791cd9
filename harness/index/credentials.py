"""Look for a server's credentials where uv does, once its URL and ~/.netrc have none that work."""

import base64
import contextlib
import functools
import json
import os
import subprocess
from urllib.parse import quote, urlsplit

from uv import find_uv_bin

from harness import process, redaction

_SECONDS = 60


@functools.cache
def authorization(url: str, user: str, use_keyring: bool) -> str | None:
    """The value of the Authorization header. `url` holds no credentials, and `user` may be empty."""
    return _from_uv(url, user) or (_from_keyring(url, user) if use_keyring else None)


def _output_of(command: list[str], given: bytes = b"") -> str:
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        done = process.run(command, timeout=_SECONDS, env=os.environ, given=given)
        return done.stdout if done.returncode == 0 else ""
    return ""


def _from_uv(url: str, user: str) -> str | None:
    """What `uv auth login` has stored."""
    uri = url.replace("://", f"://{quote(user, safe='')}@", 1) if user else url
    command = [find_uv_bin(), "--no-config", "auth", "helper", "--protocol=bazel", "get"]
    try:
        return str(
            json.loads(_output_of(command, json.dumps({"uri": uri}).encode()))["headers"]["Authorization"][0]
        )
    except (ValueError, LookupError):
        return None


def _from_keyring(url: str, user: str) -> str | None:
    parts = urlsplit(url)
    for service in (url, parts.netloc, f"{parts.scheme}://{parts.netloc}"):
        lines = _output_of(
            ["keyring", "get", service, *([user] if user else ["--mode", "creds"])]
        ).splitlines()
        pair = [user, *lines] if user else lines
        if len(pair) >= 2:
            redaction.remember(f"https://user:{quote(pair[1], safe='')}@{parts.netloc}")
            return "Basic " + base64.b64encode(f"{pair[0]}:{pair[1]}".encode()).decode()
    return None
