"""Say why an import failed, and what to do about it."""

import os
import traceback
from typing import Optional

from . import chains


def missing_module(error: BaseException) -> Optional[str]:
    """The module's name, if the error only says that a whole module is not installed."""
    root = chains.root_cause(error)
    name = root.name if isinstance(root, ModuleNotFoundError) and isinstance(error, ImportError) else None
    return name if name and "." not in name else None


def advice(error: BaseException, in_recipe: bool) -> str:
    name = missing_module(error)
    if not name:
        return "try another release of it or of its dependencies, which `bisect` can find"
    place = "the recipe's REQUIREMENTS" if in_recipe else "`install` or --with"
    wanted = "setuptools<81" if name == "pkg_resources" else f"the requirement that has {name}"
    importer = _importing_package(chains.root_cause(error))
    cause = f"{importer} imports {name} without declaring it" if importer else f"{name} is not installed"
    return f"{cause}; add {wanted} to {place}"


def _importing_package(error: BaseException) -> str:
    files = [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
    parts = next((x for x in reversed(files) if "importlib" not in x), "").split(os.sep)
    return os.path.splitext(parts[parts.index("site-packages") + 1])[0] if "site-packages" in parts else ""
