"""Each session sets itself up, then calls the command or a tool."""

import hashlib
import os
from pathlib import Path

import nox

nox.options.default_venv_backend = "uv|virtualenv"
nox.options.reuse_venv = "yes"

ROOT = Path(__file__).parent
SWITCHES = ("--dry-run", "--json", "--offline")
# One process more than CI has cores, since many tests wait for a download or a time limit.
SHARING = ("--numprocesses=3", "--dist=loadgroup", "--no-loadscope-reorder")
# Without compiled modules every start would take a second longer.
ENV = {"PYTHONDONTWRITEBYTECODE": None}


def install(session: nox.Session, tools: bool = False) -> None:
    """From the lock file, and only when it or the project's definition has changed."""
    definition = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "requirements.lock"))
    wanted = hashlib.sha256(definition + os.fsencode(ROOT)).hexdigest()
    stamp = Path(session.virtualenv.location, "installed.txt")
    if not stamp.exists() or stamp.read_text() != wanted:
        group = nox.project.dependency_groups(nox.project.load_toml("pyproject.toml"), "dev") if tools else ()
        session.install("--constraint=requirements.lock", "-e", ".[dask]" if tools else ".", *group)
        stamp.write_text(wanted)


def onnx_matrix(session: nox.Session, *arguments: str) -> None:
    install(session)
    session.run("onnx-matrix", *arguments, *session.posargs, env=ENV)


@nox.session(default=False)
def matrix(session: nox.Session) -> None:
    """Run a matrix; without one, matrices/rcnn.yaml."""
    words = session.posargs
    takes_value = [
        "",
        *(x if x.startswith("--") and "=" not in x and x not in SWITCHES else "" for x in words),
    ]
    named = any(not word.startswith("-") and not flag for flag, word in zip(takes_value, words, strict=False))
    onnx_matrix(session, "run", *([] if named else ["matrices/rcnn.yaml"]))


@nox.session(default=False)
def bisect(session: nox.Session) -> None:
    """Find the package and the release between a good state and a bad one."""
    onnx_matrix(session, "bisect")


@nox.session(default=False)
def nightly(session: nox.Session) -> None:
    """Run one night. nox turns every failure into exit code 1, so cron should call the command."""
    onnx_matrix(session, "nightly")


@nox.session
def lint(session: nox.Session) -> None:
    """ruff on all code, strict mypy on the source, and the direction of imports."""
    install(session, tools=True)
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports", "--no-cache")


@nox.session
def tests(session: nox.Session) -> None:
    """The test suite; `-- -m "not rcnn"` leaves out the tests that need torch."""
    install(session, tools=True)
    session.run("pytest", *SHARING, *session.posargs, env=ENV)


@nox.session(default=False, venv_backend="uv", reuse_venv=False)
def lowest(session: nox.Session) -> None:
    """The tests that need no environment or browser, on the lowest declared release of each dependency.

    The searches use no dependency, so their tests are left out.
    """
    session.install("--resolution=lowest-direct", "--only-binary=:all:", "-e", ".[dask]")
    # An installed release stays as it is, unless one of these tools cannot work with it.
    session.install("hypothesis", "jsonschema", "playwright", "pytest", "pytest-xdist", "trustme")
    quick = "-m", "not environments and not browser", "--numprocesses=2"
    session.run(
        "pytest", *quick, "--ignore=tests/search", "--ignore=tests/regressions", *session.posargs, env=ENV
    )


@nox.session(default=False)
def bench(session: nox.Session) -> None:
    """Time the tool beside a hand-written noxfile and tox.ini."""
    install(session, tools=True)
    session.run("python", "-m", "benchmarks.run", *session.posargs, env=ENV)


@nox.session(default=False)
def regenerate(session: nox.Session) -> None:
    """Write the lock file and the JSON Schema again."""
    install(session)
    how = "--universal", "--python-version=3.10", "--no-header", "--no-annotate", "--quiet"
    session.run(
        "uv",
        "pip",
        "compile",
        "pyproject.toml",
        "--extra=dask",
        "--group=dev",
        *how,
        "-o",
        "requirements.lock",
    )
    code = "import json; from harness.spec import schema; print(json.dumps(schema.json_schema(), indent=1))"
    (ROOT / "docs" / "matrix.schema.json").write_text(str(session.run("python", "-c", code, silent=True)))
