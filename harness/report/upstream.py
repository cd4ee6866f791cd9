"""What a report says of a finding's package: links, and how to apply a patch."""

import re
import shlex

from harness.results.format import StoredFinding

_WEB_ADDRESS = re.compile(r"https?://[\w./:%~+=&?#-]+")
_SITE_PACKAGES = """$(python -c 'import sysconfig; print(sysconfig.get_path("platlib"))')"""


def links(finding: StoredFinding) -> dict[str, str]:
    """By title. Results may come from elsewhere, so only a plain web address becomes a link."""
    source, package = finding.source, finding.links
    found = {
        "Commit" if source and source.commit else "Comparison": source and source.link,
        "Pull request": source and source.pull_request,
        "Repository": package and package.repository,
        "Release notes": package and package.release_notes,
    }
    return {
        title: url for title, url in found.items() if isinstance(url, str) and _WEB_ADDRESS.fullmatch(url)
    }


def patch_command(finding: StoredFinding, folder: str = "") -> str:
    """It is for the user's own environment, while that is active."""
    if not finding.source or not finding.source.patch:
        return ""
    path = f"{folder}/{finding.source.patch}" if folder else finding.source.patch
    pin = shlex.quote(f"{finding.package}=={finding.source.patch_for}")
    first = f"pip install {pin} && " if finding.source.must_install else ""
    return f'{first}patch -p1 -d "{_SITE_PACKAGES}" < {shlex.quote(path)}'
