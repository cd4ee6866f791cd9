"""Bring the user's files into the store, so that they cannot change under a running step."""

import contextlib
import shutil
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from harness import files
from harness.engine.steps import Steps
from harness.engine.store import MODEL, ORT_MODEL, Artefact
from harness.errors import InputError
from harness.once import Once
from harness.spec import samples
from harness.spec.matrix import Model, is_ort

Fill = Callable[[Path], Mapping[str, Path]]
"""Writes what it makes into a folder, and names the files to be copied there."""


class UserFiles:
    def __init__(self, steps: Steps, scratch: Path) -> None:
        self._steps = steps
        self._scratch = scratch
        self._folder = steps.store.cache.folder("index") / "files"
        self._imported: Once[Artefact] = Once()

    def model(self, path: Path, where: str) -> Artefact:
        if is_ort(path):
            return self._import(
                ("model", str(path)), ORT_MODEL, lambda _: {ORT_MODEL: _checked_ort(path, where)}, where
            )

        def gather(_: Path) -> dict[str, Path]:
            # A new model needs inputs. Their worker imports onnx too, which takes most of a second.
            self._steps.expect_own("prepare")
            from harness.graph import reading

            data = reading.external_files(reading.read_model(path, where), path, where)
            if MODEL in data:
                raise InputError(
                    f"{where}: {path.name} keeps external data in a file named {MODEL}", "rename it"
                )
            return {MODEL: path, **data}

        return self._import(("model", str(path)), MODEL, gather, where)

    def file(self, path: Path, where: str) -> Artefact:
        entry = "file" + path.suffix
        return self._import(("file", str(path)), entry, lambda _: {entry: path}, where)

    def sample(self, path: Path, where: str) -> Artefact:
        """A file of tensors, or a folder of such files."""
        if not path.is_dir():
            return self.file(path, where)
        inside = {f"sample/{file.name}": file for file in samples.files_of(path)}
        return self._import(("sample", str(path), *inside), "sample", lambda _: inside, where)

    def recipe(self, model: Model) -> Artefact:
        assert model.recipe is not None
        return self.code(model.recipe.sources, model.where)

    def code(self, paths: tuple[Path, ...], where: str) -> Artefact:
        """A Python file, with those beside it that it imports."""
        sources = {path.relative_to(paths[0].parent).as_posix(): path for path in paths}
        return self._import(("recipe", *map(str, paths)), paths[0].name, lambda _: sources, where)

    def part(self, whole: Artefact, model: Model) -> Artefact:
        """What lies between the tensors of `model.between`."""

        def cut(folder: Path) -> dict[str, Path]:
            from harness.graph import cutting, reading

            assert model.between is not None
            path = self._steps.path(whole)
            cutter = cutting.Cutter(reading.read_model(path, model.where))
            part = cutter.between(*model.between, f"{model.where}: between")
            (folder / MODEL).write_bytes(part.SerializeToString())
            return reading.external_files(part, path, model.where)

        return self._import(("part", whole.digest, str(model.between)), MODEL, cut, model.where)

    def _import(self, key: tuple[str, ...], entry: str, fill: Fill, where: str) -> Artefact:
        stored = self._folder / f"{files.digest(key)[:32]}.json"

        def bring() -> dict[str, Any]:
            with tempfile.TemporaryDirectory(dir=self._scratch) as temporary:
                folder = Path(temporary, "files")
                folder.mkdir()
                wanted = fill(folder)
                marks = {str(source): _mark(source) for source in wanted.values()}
                for name, source in wanted.items():
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    try:
                        shutil.copyfile(source, folder / name)
                    except (FileNotFoundError, PermissionError) as error:
                        raise InputError(f"{where}: {source} cannot be read: {error.strerror}") from None
                record = {"marks": marks, "artefact": self._steps.store.put(folder)}
            files.write_record(stored, record)
            return record

        def remake() -> None:
            bring()
            self._imported.forget(key)

        def look_up() -> Artefact:
            record = files.read_record(stored)
            if not record or any(_mark(Path(path)) != mark for path, mark in record["marks"].items()):
                record = bring()
            return Artefact(entry=entry, remake=remake, **record["artefact"])

        return self._imported.get(key, look_up)


def _checked_ort(path: Path, where: str) -> Path:
    with contextlib.suppress(OSError), path.open("rb") as file:  # Copying it will say why it cannot be read.
        start = file.read(23)
        if start.startswith(b"version https://git-lfs"):
            raise InputError(f"{where}: {path.name} is a Git LFS pointer, not a model", "run `git lfs pull`")
        if start[4:8] != b"ORTM":
            raise InputError(f"{where}: {path.name} is not in onnxruntime's .ort format")
    return path


def _mark(path: Path) -> list[int]:
    """Changes whenever the content can have: unlike the time of modification, ctime cannot be set back."""
    try:
        about = path.stat()
    except OSError:
        return []
    return [about.st_size, about.st_mtime_ns, about.st_ctime_ns, about.st_ino]
