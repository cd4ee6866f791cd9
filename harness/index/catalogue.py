"""Releases by package, asking the index only where what is stored could be out of date."""

import datetime
import sysconfig
from dataclasses import replace

from packaging.version import Version
from pydantic import TypeAdapter

from harness import files
from harness.cache import Cache
from harness.errors import MachineError
from harness.index.config import IndexConfig
from harness.once import Once
from harness.spec.releases import Release, by_number
from harness.stages import tensorrt

_LAST_UPLOAD = datetime.timedelta(days=30)  # By then a release has all the wheels that it will get.
_RELEASES = TypeAdapter(list[Release])
StoredReleases = tuple[datetime.date, dict[Version, Release]]


def today() -> datetime.date:
    return datetime.datetime.now(datetime.timezone.utc).date()


class Index:
    def __init__(self, config: IndexConfig, cache: Cache, offline: bool) -> None:
        self.config = config
        self.offline = offline
        self._folder = cache.folder("index") / files.digest([config.identity, sysconfig.get_platform()])[:16]
        self._stored: Once[StoredReleases | None] = Once()
        self._fetched: Once[dict[Version, Release]] = Once()

    def releases(self, package: str, until: datetime.date | None = None) -> list[Release]:
        """Oldest first; complete up to the day `until`, or to this moment. Empty for an unknown package."""
        stored = self._read(package)
        if stored and (self.offline or (until and until < stored[0] and stored[1])):
            return list(stored[1].values())
        return list(self._fetch(package).values())

    def release(self, package: str, version: str) -> Release | None:
        """What `==version` matches."""
        if stored := self._read(package):
            fetched, found = stored[0], _matching(stored[1], version)
            is_final = found and (fetched == today() or (found.day and found.day + _LAST_UPLOAD < fetched))
            if is_final or self.offline:
                return found
        return _matching(self._fetch(package), version)

    def last_seen(self, package: str) -> list[Release]:
        """The stored list, however old it is. The index is asked only if none is stored."""
        return self.releases(package, datetime.date.min)

    def _read(self, package: str) -> StoredReleases | None:
        def read() -> StoredReleases | None:
            record = files.read_record(self._folder / f"{package}.json")
            # Earlier releases of ours stored no hashes, and nothing about sdists.
            if not record or not (self.offline or all("hashes" in x for x in record["releases"])):
                return None
            found = self._with_builds(package, _RELEASES.validate_python(record["releases"]))
            return datetime.date.fromisoformat(record["fetched"]), found

        return self._stored.get(package, read)

    def _fetch(self, package: str) -> dict[Version, Release]:
        def fetch() -> dict[Version, Release]:
            if self.offline:
                raise MachineError(
                    f"the releases of {package} are not in the cache", "run once without --offline"
                )
            from harness.index import listing  # With its libraries, it takes a while to import.

            releases = [self._with_parts(package, x) for x in listing.fetch(package, self.config)]
            record = {"fetched": str(today()), "releases": _RELEASES.dump_python(releases, mode="json")}
            files.write_record(self._folder / f"{package}.json", record)
            self._stored.forget(package)
            return self._with_builds(package, releases)

        return self._fetched.get(package, fetch)

    def _with_builds(self, package: str, releases: list[Release]) -> dict[Version, Release]:
        """A package that has compiled wheels may take hours to build, so it is built only on request."""
        is_stub = tensorrt.has_stubs(package) or tensorrt.is_part(package)
        is_pure_python = not is_stub and not any(x.compiled for x in releases)
        if is_pure_python or package in self.config.build:
            releases = [replace(x, wheels=dict.fromkeys(x.from_source, x.day) | x.wheels) for x in releases]
        else:
            releases = [replace(x, from_source=()) for x in releases]
        return {Version(x.version): x for x in releases}

    def _with_parts(self, package: str, release: Release) -> Release:
        if release.wheels or not tensorrt.has_stubs(package):
            return release
        version = Version(release.version)
        stem = tensorrt.wheel_stem(package, version)
        bindings = self._fetch(f"{stem}-bindings")
        # A post-release may mend only the stub, as 8.6.1.post1 does.
        mended = Version(version.base_version) if version.is_postrelease else version
        part = bindings.get(version) or bindings.get(mended)
        if not part or not part.wheels:
            return release
        parts = f"{stem}-bindings", f"{stem}-libs"
        return replace(release, wheels=part.wheels, parts=parts, parts_version=part.version)


def _matching(releases: dict[Version, Release], version: str) -> Release | None:
    wanted = Version(version)
    if wanted.local:
        return releases.get(wanted)
    builds = (x for key, x in releases.items() if (Version(key.public) if key.local else key) == wanted)
    return next(iter(by_number(builds)), None)
