"""Which files in an output folder we wrote. No other file there is ever replaced or removed.

The page and the results are known by their content. Files that are copied in, such as a bug report's, are
known by their hashes in a record.
"""

import contextlib
import filecmp
import json
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from harness import files
from harness.errors import InputError
from harness.report import markdown, support

RECORD = ".onnx-matrix-files.json"
_SIGNS = {
    "results.json": r'\A\s*\{\s*"format":\s*\d+,\s*"name":\s*".*?",\s*"job":',
    "watch.json": r'\A\s*\{\s*"format":\s*1,\s*"(tool|given|memories)":',
    "index.html": r" · onnx-matrix</title>",
    "results.csv": r"\Amodel,status,stage,message,signature,known,",
    "junit.xml": r'<testsuites (tests="\d+" failures="\d+" errors="\d+")( skipped="\d+")?>'
    r"<testsuite \1 skipped=",
    "summary.md": re.escape(markdown.MARK),
    "support.md": re.escape(support.MARK),
    "upstream.md": re.escape(markdown.MARK),
    "constraints.txt": r"\A# Written by onnx-matrix\.",
}
_BUG_FILES = ("model.onnx", "inputs.npz", "requirements.txt", "good.txt", "bad.txt", "repro.py", "README.md")
_READ_BY_THE_SCRIPT = {
    '"expected.npz"': ("expected.npz",),
    "from measure import": (
        "measure/**/*.py",
        "reference.zip",
        "original.zip",
        "good.zip",
        "*rounded*.zip",
        "nudged.zip",
        "seed?.zip",
    ),
}
_BUG_README = r"Run `(uv run|python) \S*repro\.py`"


def is_ours(path: Path) -> bool:
    """Whether it is a page, or results in one of their formats, that some release of ours wrote."""
    text = _text(path)
    if path.name == "summary.md" and markdown.MARK not in text:  # 0.1.0 wrote no mark.
        results = earlier_results(path.parent)
        title = markdown.text(results.get("name") or "onnx-matrix")
        return bool(results) and text.startswith(f"## {title}\n\n{markdown.text(results.get('verdict', ''))}")
    return bool(re.search(_SIGNS[path.name], text))


def earlier_results(out: Path) -> dict[str, Any]:
    """The content of the folder's results.json; nothing if that is not ours, or is damaged."""
    with contextlib.suppress(ValueError):
        return dict(json.loads(_text(out / "results.json"))) if is_ours(out / "results.json") else {}
    return {}


def written_to(out: Path) -> list[Path]:
    """The page, the results in their formats, and the files that we copied there."""
    known = [out / name for name in _SIGNS if is_ours(out / name)]
    return [*known, *[out / RECORD] * (out / RECORD).exists(), *_recorded(out, "")]


def refuse(out: Path, foreign: Iterable[Path]) -> None:
    if names := sorted(path.relative_to(out).as_posix() for path in foreign):
        raise InputError(
            f"--out {out}: the report would replace what onnx-matrix did not write: {', '.join(names[:8])}",
            "give --out a folder of its own, or move these files",
        )


def in_the_way(out: Path, name: str) -> list[Path]:
    """The files in a bug report's folder that are not ours, and that a new bug report would replace."""
    ours, recorded = _copied(out, name), _recorded(out, name)
    foreign = [path for path in _files(out / name) if path not in ours]
    if not ours and not recorded:  # The folder is the user's own.
        return foreign
    usual = {out / name / x for x in (*_BUG_FILES, "model/model.onnx", "good-model/model.onnx")}
    return [x for x in foreign if x in recorded or x in usual]


def copy(source: Path, out: Path, name: str) -> None:
    """Copy a file or a folder to `out/name`. A link to a file outside that folder is not followed."""
    inside = source.resolve()
    pairs = {
        out / name / path.relative_to(source): path
        for path in _files(source)
        if path.is_file() and path.resolve().is_relative_to(inside)
    }
    new = {x: path for x, path in pairs.items() if not (x.is_file() and filecmp.cmp(x, path, shallow=False))}
    ours = _copied(out, name) if new else set()
    refuse(out, (x for x in new if os.path.lexists(x) and x not in ours))
    _record(out, new)
    for target, path in new.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary = target.with_name(f".{uuid.uuid4().hex}.tmp")
        try:
            os.replace(shutil.copyfile(path, temporary), target)
        finally:
            temporary.unlink(missing_ok=True)


@contextlib.contextmanager
def replacing(out: Path, name: str, scratch: Path) -> Iterator[Path]:
    """Gives an empty folder to fill. Its files then take the place of those that we wrote to `out/name`."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        yield Path(folder)
        clear(out, name)
        copy(Path(folder), out, name)


def clear(out: Path, name: str) -> None:
    """Remove what an earlier job copied to `out/name`, so that it is not taken for this job's."""
    ours = _copied(out, name)
    if not _recorded(out, name):  # The folder is still known as ours if a user's file keeps it there.
        _record(out, {path: path for path in ours})
    remove(out / name, ours)


def remove(top: Path, paths: Iterable[Path]) -> None:
    """Remove the files, and the folders up to `top` that this leaves empty."""
    for path in paths:
        path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            for folder in (x for x in path.parents if x.is_relative_to(top)):
                folder.rmdir()


def _files(path: Path) -> list[Path]:
    return [x for x in (path, *path.rglob("*")) if os.path.lexists(x) and not x.is_dir()]


def _text(path: Path) -> str:
    return path.read_bytes().decode(errors="replace") if path.is_file() and not path.is_symlink() else ""


def _record(out: Path, sources: dict[Path, Path]) -> None:
    """`sources` has, for each file in `out`, a file with the content that it has or is about to get."""
    if hashes := {x.relative_to(out).as_posix(): files.file_digest(path) for x, path in sources.items()}:
        files.write_record(out / RECORD, (files.read_record(out / RECORD) or {}) | hashes)


def _recorded(out: Path, name: str) -> dict[Path, str]:
    record = files.read_record(out / RECORD) or {}
    # A folder may come from elsewhere, so only names that are found inside it count.
    return {out / x: record[x] for x in record if Path(x).is_relative_to(name) and ".." not in Path(x).parts}


def _copied(out: Path, name: str) -> set[Path]:
    """Our files in `out/name`, but for those that someone has changed since."""
    if recorded := _recorded(out, name):
        return {x for x, sha256 in recorded.items() if x.is_file() and files.file_digest(x) == sha256}
    return _unrecorded_bug_report(out / name)


def _unrecorded_bug_report(folder: Path) -> set[Path]:
    """0.1.0 kept no record, and a CI service may leave it behind, since it is a hidden file."""
    named = {x.get("bug_folder") for x in earlier_results(folder.parent).get("explanations", ())}
    readme = _text(folder / "README.md")
    if not (re.match(_BUG_README, readme) if readme else folder.name in named):
        return set()
    found = {folder / name for name in _BUG_FILES}
    script = _text(folder / "repro.py")
    found |= {
        x
        for sign, globs in _READ_BY_THE_SCRIPT.items()
        if sign in script
        for y in globs
        for x in folder.glob(y)
    }
    for name in re.findall(r"'((?:good-)?model/\w[\w.-]*)'", script):
        if (model := folder / name).is_file():  # It names the files that hold its external data.
            content = model.read_bytes()
            found |= {model, *(x for x in model.parent.iterdir() if os.fsencode(x.name) in content)}
    return {path for path in found if path.is_file()}
