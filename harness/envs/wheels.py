"""Bring a fork's wheel into the cache, so that uv sees a checked file and never a credential."""

import os
import shutil
import sysconfig
import tempfile
from pathlib import Path

from harness import files
from harness.cache import Cache
from harness.envs.uv import Uv
from harness.errors import MachineError, Unavailable
from harness.once import Once
from harness.redaction import redact
from harness.spec import pins
from harness.spec.pins import LocatedPin
from harness.spec.releases import minor, pythons_for


def check_fits(pin: LocatedPin, python: str) -> None:
    _check_is_there(pin)
    if pin.is_source:
        return
    fits = pythons_for(pin.filename)
    if not fits:
        raise Unavailable(
            f"{pin.filename} is a wheel for another platform; "
            f"give one built for {sysconfig.get_platform()}, or a version"
        )
    if minor(python) not in fits:
        raise Unavailable(
            f"{pin.filename} is a wheel for Python {fits[0]}, not {minor(python)}; "
            f'set python: "{fits[0]}", or give a wheel for {minor(python)}'
        )


def _check_is_there(pin: LocatedPin) -> None:
    if not (pin.is_git or pins.is_url(pin.location) or os.path.isfile(pins.local_path(pin.location))):
        cause = "is installed only for a test" if os.path.isdir(pin.location) else "is not on this machine"
        raise Unavailable(
            f"{pin.package} comes from {pin.location}, which {cause}; give its wheel, or a version"
        )


class Wheels:
    def __init__(self, uv: Uv, cache: Cache) -> None:
        self._uv = uv
        self._cache = cache
        self._folder = cache.folder("wheels")
        self._fetched: Once[Path] = Once()

    def url(self, pin: LocatedPin) -> str:
        """Where uv finds it. A file's folder is named by its sha256."""
        if pin.is_git:
            return pin.location
        _check_is_there(pin)
        path = self._fetched.get((pin.location, pin.sha256), lambda: self._obtain(pin))
        return path.as_uri() + "".join(pin.location.partition("#")[1:])

    def _obtain(self, pin: LocatedPin) -> Path:
        by_url = self._cache.folder("index") / "wheels" / f"{files.digest(pin.location)}.json"
        # Without a stated hash, the file behind a URL may have changed since.
        sha256 = pin.sha256 or (self._uv.offline and (files.read_record(by_url) or {}).get("sha256"))
        if sha256 and self._cache.claim(self._folder / sha256):
            kept = self._folder / sha256 / pin.filename
            if kept.is_file() and files.file_digest(kept) == sha256:
                return kept
        self._folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            fresh = Path(folder, pin.filename)
            if pins.is_url(pin.location):
                self._download(pin, fresh)
            else:
                shutil.copyfile(pins.local_path(pin.location), fresh)
            actual = files.file_digest(fresh)
            pins.check_sha256(pin.sha256, actual, pin.filename, pin.where)
            (self._folder / actual).mkdir(exist_ok=True)
            files.write_record(by_url, {"sha256": actual})
            return fresh.replace(self._folder / actual / pin.filename)

    def _download(self, pin: LocatedPin, target: Path) -> None:
        from harness.index import web

        cure = "download it, and give its path"
        if self._uv.offline:
            raise Unavailable(f"{pin.filename} is not in the cache; run once without --offline")
        try:
            with web.get(pin.location, self._uv.index) as response, target.open("wb") as file:
                if response.status_code != 200:
                    raise Unavailable(f"{redact(pin.location)} answers HTTP {response.status_code}; {cure}")
                file.writelines(response.iter_content(1 << 20))
        except MachineError as error:  # One fork's host is not the index: the other cells can go on.
            raise Unavailable(f"{error}; {cure}") from None
