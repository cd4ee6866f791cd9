"""Bring a fork's wheel into the cache, so that uv sees a checked file and never a credential."""

import shutil
import sysconfig
import tempfile
from pathlib import Path

from harness import files
from harness.cache import Cache
from harness.envs.uv import Uv
from harness.errors import MachineError, Unavailable
from harness.index import listing
from harness.once import Once
from harness.redaction import redact
from harness.spec import pins
from harness.spec.pins import Pin
from harness.spec.releases import minor


def check_fits(pin: Pin, python: str) -> None:
    fits = listing.pythons_for(pin.filename)
    if not fits:
        raise Unavailable(
            f"{pin.filename} is a wheel for another platform; give one built for {sysconfig.get_platform()}"
        )
    if minor(python) not in fits:
        raise Unavailable(
            f"{pin.filename} is a wheel for Python {fits[0]}, not {minor(python)}; "
            f'set python: "{fits[0]}", or give a wheel for {minor(python)}'
        )


class Wheels:
    def __init__(self, uv: Uv, cache: Cache) -> None:
        self._uv = uv
        self._cache = cache
        self._folder = cache.folder("wheels")
        self._fetched: Once[Path] = Once()

    def path(self, pin: Pin) -> Path:
        """Its folder is named by its sha256."""
        return self._fetched.get((pin.wheel, pin.sha256), lambda: self._obtain(pin))

    def _obtain(self, pin: Pin) -> Path:
        by_url = self._cache.folder("index") / "wheels" / f"{files.digest(pin.wheel)}.json"
        # Without a stated hash, the file behind a URL may have changed since.
        sha256 = pin.sha256 or (self._uv.offline and (files.read_record(by_url) or {}).get("sha256"))
        if sha256 and self._cache.claim(self._folder / sha256):
            kept = self._folder / sha256 / pin.filename
            if kept.is_file() and files.file_digest(kept) == sha256:
                return kept
        self._folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            fresh = Path(folder, pin.filename)
            if pins.is_url(pin.wheel):
                self._download(pin, fresh)
            else:
                shutil.copyfile(pin.wheel, fresh)
            actual = files.file_digest(fresh)
            pins.check_sha256(pin.sha256, actual, pin.filename, pin.where)
            (self._folder / actual).mkdir(exist_ok=True)
            files.write_record(by_url, {"sha256": actual})
            return fresh.replace(self._folder / actual / pin.filename)

    def _download(self, pin: Pin, target: Path) -> None:
        from harness.index import web

        cure = "download it, and give its path"
        if self._uv.offline:
            raise Unavailable(f"{pin.filename} is not in the cache; run once without --offline")
        try:
            with web.get(pin.wheel, self._uv.index) as response, target.open("wb") as file:
                if response.status_code != 200:
                    raise Unavailable(f"{redact(pin.wheel)} answers HTTP {response.status_code}; {cure}")
                file.writelines(response.iter_content(1 << 20))
        except MachineError as error:  # One fork's host is not the index: the other cells can go on.
            raise Unavailable(f"{error}; {cure}") from None
