"""The address of a commit as pip writes it: `git+URL@REF`, perhaps with `#subdirectory=FOLDER`."""

import re
from urllib.parse import urlsplit


def address(repository: str, ref: str, subdirectory: str = "") -> str:
    repository = re.sub(r"^(\w+@[\w.-]+):", r"ssh://\1/", repository.removeprefix("git+"))
    return f"git+{repository}" + f"@{ref}" * bool(ref) + f"#subdirectory={subdirectory}" * bool(subdirectory)


def split(location: str) -> tuple[str, str, str]:
    """The repository, the ref and the subdirectory."""
    url, _, fragment = location.removeprefix("git+").partition("#")
    ref = urlsplit(url).path.partition("@")[2]
    inside = re.search(r"subdirectory=([^&]+)", fragment)
    return url.removesuffix(f"@{ref}"), ref, inside[1] if inside else ""


def is_commit(ref: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{7,64}", ref))
