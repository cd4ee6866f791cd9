"""A package's releases, from the files that the indexes list."""

import datetime

from packaging.version import Version

from harness.index import pages
from harness.index.config import IndexConfig
from harness.index.pages import ListedFile
from harness.spec import pins
from harness.spec.releases import Release, admitted, pythons_for


def fetch(package: str, config: IndexConfig) -> list[Release]:
    by_version: dict[Version, list[ListedFile]] = {}
    hashes: dict[Version, tuple[str, ...]] = {}
    refusal = None
    for source in config.sources:
        try:
            files = pages.files_of(package, source, config)
        except pages.Refused as error:
            if not config.merged:
                raise
            refusal, files = error, []  # Where uv looks in all indexes, it does without one that refuses it.
        for file in files:
            if version := pins.version_in(file.name):
                by_version.setdefault(version, []).append(file)
        # uv takes a release from the first index that has it, so only that one's hashes count.
        hashes |= {
            x: tuple(f.sha256[:16] for f in by_version[x] if f.sha256) for x in by_version.keys() - hashes
        }
        if files and not config.merged:
            break
    if refusal and not by_version:
        raise refusal
    return [_release(version, by_version[version], hashes[version]) for version in sorted(by_version)]


def _release(version: Version, files: list[ListedFile], hashes: tuple[str, ...]) -> Release:
    files = sorted(files, key=lambda file: file.day or datetime.date.max)
    wheels = {x: file.day for file in reversed(files) for x in pythons_for(file.name, file.requires_python)}
    sdists = {
        f"3.{n}" for x in files if x.name.endswith((".tar.gz", ".zip")) for n in admitted(x.requires_python)
    }
    return Release(
        str(version),
        files[0].day,
        all(file.yanked for file in files),
        version.is_prerelease,
        wheels,
        from_source=tuple(sorted(sdists - wheels.keys())),
        compiled=any(x.name.endswith(".whl") and not x.name.endswith("-any.whl") for x in files),
        hashes=hashes,
    )
