"""Find the installed packages whose upgrade might cure a failure that one package causes."""

import re
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from harness.envs.installed import distributions


def related(folder: Path, package: str, log: str) -> list[str]:
    """Those in the log's tracebacks, then those that depend on the package, then its own dependencies."""
    installed = {canonicalize_name(x.name): x for x in distributions(folder)}
    needs = {name: set(map(_name, found.requires or ())) for name, found in installed.items()}
    seen = {x.replace("\\", "/") for x in re.findall(r"site-packages[\\/]([\w\\/.-]+\.py)", log)}
    in_traceback = [name for name, x in installed.items() if not seen.isdisjoint(map(str, x.files or ()))]
    dependents = [name for name in installed if package in needs[name]]
    found = [*sorted(in_traceback), *sorted(dependents), *sorted(needs.get(canonicalize_name(package), ()))]
    return [name for name in dict.fromkeys(found) if name in installed and name != package]


def _name(text: str) -> str:
    """Empty for what only an extra needs."""
    try:
        parsed = Requirement(text)
    except InvalidRequirement:
        return ""
    return "" if "extra" in str(parsed.marker) else canonicalize_name(parsed.name)
