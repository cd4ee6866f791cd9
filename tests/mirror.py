"""The real index as it was on a fixed day, served from this machine.

No test then depends on a new release, and each page and each wheel is fetched only once.
The wheels that most environments have come without what nothing imports, which is most of their files.
"""

import hashlib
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
_WHEELS = platformdirs.user_cache_path("onnx-matrix-tests") / "wheels"
_COMMON = re.compile(r"(numpy-1\.26\.4|onnx-1\.1[67]\.0)-cp310-.*linux|sympy-1\.1(3\.3|4\.0)-")
_UNUSED = re.compile(
    r"^(onnx/(backend/)?test/|numpy/(distutils|f2py)/|(numpy|sympy)/(\w+/)*tests/|[^,\n]*\.(pyi|h|c|cc)\b).*\n?",
    re.M,
)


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
        for entry in (x for x in found if _COMMON.match(x["filename"])):
            entry["hashes"] = {"sha256": hashlib.sha256(self.content(entry["filename"])).hexdigest()}
        kept = "filename", "hashes", "requires-python", "upload-time", "yanked"
        return [{key: x[key] for key in kept if key in x} | {"url": f"/files/{x['filename']}"} for x in found]

    def _download(self, filename):
        if not (path := _WHEELS / filename).exists():
            with web.get(self.files[filename], self._real) as answer:
                answer.raise_for_status()
                content = _trimmed(answer.content) if _COMMON.match(filename) else answer.content
            _WHEELS.mkdir(parents=True, exist_ok=True)
            (partial := _WHEELS / uuid.uuid4().hex).write_bytes(content)
            partial.replace(path)
        return path


def _trimmed(wheel):
    smaller = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(wheel)) as source, zipfile.ZipFile(smaller, "w") as target:
        for path in (x for x in source.namelist() if not _UNUSED.match(x)):
            content = source.read(path)
            target.writestr(path, _UNUSED.sub("", content.decode()) if path.endswith("/RECORD") else content)
    return smaller.getvalue()
