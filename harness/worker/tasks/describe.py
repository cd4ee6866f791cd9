"""Say what an environment that we did not build holds."""

import glob
import hashlib
import importlib
import json
import os
import platform
import sys
import sysconfig
from typing import Dict, List
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ..protocol import Task


def describe(task: Task) -> None:
    task.details.update(
        python=platform.python_version(),
        platform=sysconfig.get_platform(),
        packages=_installed(),
        fingerprint=_fingerprint() if task.options["fingerprint"] else "",
    )


def _installed() -> Dict[str, str]:
    """The first on the path wins, as it does on import."""
    found: Dict[str, str] = {}
    if sys.version_info >= (3, 8):
        for distribution in importlib.import_module("importlib.metadata").distributions():
            if distribution.metadata["Name"]:
                found.setdefault(distribution.metadata["Name"], distribution.version)
        return found
    for folder in filter(os.path.isdir, sys.path):
        for entry in sorted(os.listdir(folder)):
            stem, extension = os.path.splitext(entry)
            if extension in (".dist-info", ".egg-info") and "-" in stem:
                found.setdefault(stem.split("-")[0], stem.split("-")[1])
    return found


def _editable_sources() -> List[str]:
    """An editable install may be found through a hook, and not on the path."""
    found = []
    for top in sys.path:
        for record in sorted(glob.glob(os.path.join(glob.escape(top), "*.dist-info", "direct_url.json"))):
            with open(record, encoding="utf-8") as file:
                origin = json.load(file)
            if origin.get("dir_info", {}).get("editable"):
                found.append(url2pathname(urlsplit(origin["url"]).path))
    return found


def _fingerprint() -> str:
    """Changes when an installed file does, even if no version does."""
    hashed = hashlib.sha256()
    standard_library = os.path.dirname(os.__file__)
    for top in [*sys.path, *_editable_sources()]:
        if top == standard_library:
            continue
        for folder, folders, names in os.walk(top):
            folders[:] = sorted(name for name in folders if name.isidentifier() and name != "__pycache__")
            for name in sorted(names):
                path = os.path.join(folder, name)
                if (name.endswith((".py", ".pyd", ".dll", ".dylib")) or ".so" in name) and os.path.exists(
                    path
                ):
                    about = os.stat(path)
                    hashed.update(ascii((path, about.st_size, about.st_mtime)).encode())
    return hashed.hexdigest()
