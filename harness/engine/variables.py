"""Decide which environment variables a stored outcome depends on. Only hashes are ever stored."""

import re
from collections.abc import Iterable, Mapping

from harness import files, redaction
from harness.envs import workers
from harness.results.format import EnvironmentInfo
from harness.stages import registry

Variables = Mapping[str, str]

# What shells, terminals, schedulers and CI services set anew each time.
_BOOKKEEPING = re.compile(
    r"_|SHLVL|(OLD)?PWD|HOSTNAME|COLUMNS|LINES|STY|WINDOW(ID)?|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID"
    r"|(SSH|TMUX|TERM|XDG_SESSION|DBUS|GITHUB|RUNNER|ACTIONS|SLURM|DASK|NOX|ONNX_MATRIX)(_.*)?"
    r"|CI_.*|PYTEST_(CURRENT_TEST|VERSION|XDIST_.*)"
)
# What differs between a login shell and cron. Libraries ask for these to find folders and to colour output.
_OF_THE_LOGIN = re.compile(
    r"PATH|HOME|TMP|TEMP|TMPDIR|TZ|USER(NAME)?|LOGNAME|LNAME|SHELL|LANG(UAGE)?|(LC|XDG|CONDA|SSL_CERT)_.*"
    r"|.*_(CA_BUNDLE|PROXY|COLOU?RS?)|COLORTERM|DISPLAY|EDITOR|PAGER|MAIL(TO)?",
    re.IGNORECASE,
)


_SECRET = "a secret with the hash "


def current() -> dict[str, str]:
    """The variables that a step gets on this machine. A value that has a secret in it is given as a hash."""
    return {
        name: _SECRET + files.digest(value)
        if redaction.is_secret(name, value) or redaction.redact(value) != value
        else value
        for name, value in workers.variables(keep_python_path=False).items()
        if not _BOOKKEEPING.fullmatch(name)
    }


def fingerprint(variables: Variables) -> str:
    """It is published with the results, so of a secret only its presence counts."""
    return files.digest({name: "set" if x.startswith(_SECRET) else x for name, x in variables.items()})[:12]


def worth_noting(asked: Iterable[str]) -> list[str]:
    """Of the variables that a step asked for, those that it has to run again for when they change."""
    return sorted(x for x in asked if not _BOOKKEEPING.fullmatch(x) and not _OF_THE_LOGIN.fullmatch(x))


def read_by(variables: Variables, asked: Iterable[str], info: EnvironmentInfo) -> str:
    """A hash of the variables that a step's Python asked for, or that its tools' compiled code reads."""
    tools = (tool for stage in registry.STAGES.values() for tool in stage.tools)
    prefixes = tuple(x for tool in tools if info.packages.keys() & tool.packages for x in tool.variables)
    names = set(asked)
    return files.digest({x: value for x, value in variables.items() if x in names or x.startswith(prefixes)})[
        :12
    ]
