"""What the tests of several modules share."""

import time

import psutil

from harness.cache import Cache
from harness.envs.interpreters import Interpreters
from harness.envs.uv import Uv
from harness.index import config

SLEEPER = "(HERE / 'pid').write_text(str(os.getpid()))\nwhile not (HERE / 'go').exists(): time.sleep(0.05)"


def python_of(tool, version):
    return Interpreters(Uv(config.discover(), False), Cache(tool.cache)).installed(version)


def night(tool, *flags, **matrix):
    # The limit keeps a night from pruning the cache that other tests share.
    return tool("nightly", tool.write(**matrix), "--cache-size", "9000GB", *flags)


def ends(finding):
    """The kind, the package, and the older and the newer release of the boundary."""
    older, newer = finding["last_good"] or finding["last_bad"], finding["first_bad"] or finding["first_good"]
    return finding["kind"], finding["package"], older, newer


def pinned(done):
    return (done.folder / "constraints.txt").read_text().splitlines()


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def sleeper_pid(folder):
    return int(wait_for(lambda: (folder / "pid").exists() and (folder / "pid").read_text()))


def gone(processes):
    def ended(process):
        try:
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return wait_for(lambda: all(map(ended, processes)))


def verdicts(done):
    return [(x["versions"], x["status"], x["message"]) for x in done.cells], done.findings


def script(tool, source):
    """Write the user's script, and give the command that runs it."""
    (tool.folder / "check.py").write_text(source)
    return ["python", "check.py"]
