"""An environment of its own in which some files of one package have other contents."""

import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from harness import files
from harness.envs import installed, workers
from harness.envs.uv import Reply
from harness.envs.virtual import VirtualEnvironment
from harness.spec.overlay import Overlay

_SOME_TIME_IN_2001 = 10**9


@dataclass(frozen=True, kw_only=True)
class PatchedEnvironment(VirtualEnvironment):
    overlay: Overlay

    @classmethod
    def of(cls, base: VirtualEnvironment, overlay: Overlay) -> "PatchedEnvironment":
        values = {x.name: getattr(base, x.name) for x in fields(base)}
        own: dict[str, Any] = {
            "id": files.digest([base.id, overlay.digest])[:16],
            "title": f"a mixture of {overlay.package}'s files",
        }
        return cls(**values | own, overlay=overlay)

    def _install(self) -> Reply:
        reply = super()._install()
        if reply.succeeded:
            self.bytecode.share()  # The files that stay keep the compiled modules of their build.
            for name, content in self.overlay.contents:
                _replace(installed.site_of(self.folder), name, content)
        return reply

    def remove(self) -> None:
        """Where uv has to copy, each of them is as large as the environment that it is a variant of."""
        workers.close(self.id)
        (self.folder / "ready.json").unlink(missing_ok=True)
        files.remove_tree(self.folder)


def _replace(site: Path, name: str, content: bytes | None) -> None:
    """An installed file is a link into uv's cache, so it is never written to."""
    path = site / name
    path.unlink(missing_ok=True)
    if content is None:
        for folder in (x for x in path.parents if site in x.parents):  # An empty folder would still import.
            if folder.is_dir() and not any(folder.iterdir()):
                folder.rmdir()
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    # Python trusts a compiled module by its source's size and second, so the time follows from the content.
    seconds = _SOME_TIME_IN_2001 + int(files.file_digest(path)[:7], 16)
    os.utime(path, (seconds, seconds))
