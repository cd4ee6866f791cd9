"""The real index as it was on a fixed day, served from this machine.

No test then depends on a new release. Resolving needs no network once a page and a wheel have been fetched,
and installing is quicker, since the packages' own tests are left out: they are nine in ten of onnx's files.
"""

import io
import re
import uuid
import zipfile
from urllib.parse import urljoin

import platformdirs
from local_index import JSON, LocalIndex

from harness.index import config, web
from harness.once import Once
from harness.spec.releases import pythons_for

LAST_DAY = "2025-09-30"
_WHEELS = platformdirs.user_cache_path("onnx-matrix-tests")
_WITH_TESTS = ("numpy", "onnx", "sympy")
_TESTS = re.compile(r"^(onnx/backend/test|(numpy|sympy)/(\w+/)*tests)/.*\n?", re.MULTILINE)


class Mirror(LocalIndex):
    def __init__(self):
        super().__init__()
        self.page_caching, self.file_caching = "max-age=86400", "max-age=86400, immutable"
        self._real, self._fetched = config.discover(), Once()

    def entries(self, name):
        return self._fetched.get(name, lambda: self._list(name))

    def content(self, filename):
        return self._fetched.get(filename, lambda: self._download(filename)).read_bytes()

    def _list(self, name):
        with web.get(f"{self._real.default}/{name}/", self._real, JSON) as page:
            if page.status_code == 404:
                return None
            found = [x for x in page.json()["files"] if x["upload-time"][:10] <= LAST_DAY]
        found = [x for x in found if not x["filename"].endswith(".whl") or pythons_for(x["filename"])]
        self.files.update({x["filename"]: urljoin(page.url, x["url"]) for x in found})
        kept = "filename", "requires-python", "upload-time", "yanked"
        return [
            {key: x[key] for key in kept if key in x}
            | {"url": f"/files/{x['filename']}", "hashes": {} if name in _WITH_TESTS else x["hashes"]}
            for x in found
        ]

    def _download(self, filename):
        if not (path := _WHEELS / filename).exists():
            with web.get(self.files[filename], self._real) as answer:
                answer.raise_for_status()
                has_tests = filename.partition("-")[0] in _WITH_TESTS
                content = _without_tests(answer.content) if has_tests else answer.content
            _WHEELS.mkdir(parents=True, exist_ok=True)
            (partial := _WHEELS / uuid.uuid4().hex).write_bytes(content)
            partial.replace(path)
        return path


def _without_tests(wheel):
    smaller = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(wheel)) as source, zipfile.ZipFile(smaller, "w") as target:
        for path in (x for x in source.namelist() if not _TESTS.match(x)):
            content = source.read(path)
            target.writestr(path, _TESTS.sub("", content.decode()) if path.endswith("/RECORD") else content)
    return smaller.getvalue()
