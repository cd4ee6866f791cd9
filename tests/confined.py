"""Run shell lines as onnx-matrix runs a user's command, on a machine that forbids some things.

Usage: confined.py WAY USER FOLDER SHARED LINE... It prints each line's result as JSON. A seccomp filter
takes away what the way does without, as Docker's does.
"""

import ctypes
import errno
import json
import os
import platform
import struct
import sys
from pathlib import Path

from harness import files
from harness.cache import Cache
from harness.engine import workplace
from harness.envs.base import WorkerCall
from harness.envs.existing import ExistingEnvironment
from harness.results.format import EnvironmentInfo

UNSHARE, LANDLOCK = {"x86_64": 272}.get(platform.machine(), 97), 444
FORBIDDEN = {"overlays": [], "landlock": [UNSHARE], "nothing": [UNSHARE, LANDLOCK]}


def forbid(calls):
    load_number, jump_if_equal, end, refuse, allow = 0x20, 0x15, 0x06, 0x50000 | errno.EPERM, 0x7FFF0000
    steps = [x for call in calls for x in ((jump_if_equal, 0, 1, call), (end, 0, 0, refuse))]
    steps = [(load_number, 0, 0, 0), *steps, (end, 0, 0, allow)]
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl, word = ctypes.CDLL(None).prctl, ctypes.c_long
    assert prctl(38, word(1), word(0), word(0), word(0)) == 0
    assert prctl(22, word(2), struct.pack("HP", len(steps), ctypes.addressof(program))) == 0


def become(user):
    """It takes an interpreter that the user may run."""
    if user != os.getuid():
        os.setgroups([])
        os.setgid(user)
        os.setuid(user)
        sys.executable = "/usr/bin/python3"


def main(way, user, folder, shared, *lines):
    forbid(FORBIDDEN[way])
    become(int(user))
    folder, cache = Path(folder), Cache(Path.home() / f"a-cache-with-a-long-name-{'x' * 40}")
    info = EnvironmentInfo(kind="interpreter", python="3", platform="", packages={}, location=sys.executable)
    environment = ExistingEnvironment("it", info)
    with cache.lease() as scratch:
        shares = [folder / shared] if shared else []
        snapshot = workplace.take_snapshot(folder, shares, False, scratch, cache, lambda folder, names: ())
        assert snapshot.way == way
        for number, line in enumerate(lines):
            options = {"command": ["sh", "-ec", line], "folder": str(folder), "cells": None, "only": []}
            call = WorkerCall(
                scratch / str(number),
                "command",
                "test",
                {},
                options | {"python_path": [], "is_image": False},
                60,
            )
            with workplace.prepared(call, snapshot, environment, cache) as placed:
                environment.run(placed)
            result = json.loads((call.work / "result.json").read_text())
            written = {
                x.name: x.read_text() for x in (call.work / "out" / "written").rglob("*") if x.is_file()
            }
            print(json.dumps(result | {"written": written, "mode": scratch.stat().st_mode & 0o777}))
            files.remove_tree(call.work)
            assert not call.work.exists()


if __name__ == "__main__":
    main(*sys.argv[1:])
