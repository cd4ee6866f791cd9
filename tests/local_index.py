"""A package index on the loopback address, with wheels made on the spot."""

import base64
import contextlib
import hashlib
import io
import json
import tarfile
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

JSON = "application/vnd.pypi.simple.v1+json"


def wheel(name, version, source="", requires=(), tag="py3-none-any", module=None, more=None, urls=()):
    """Its file name and its bytes."""
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    metadata += "".join(f"Project-URL: {x}\n" for x in urls)
    files = {
        f"{module or name.replace('-', '_')}/__init__.py": f"__version__ = {version!r}\n{source}",
        f"{stem}.dist-info/METADATA": metadata + "".join(f"Requires-Dist: {x}\n" for x in requires),
        f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        **(more or {}),
    }
    contents = {name: text.encode() if isinstance(text, str) else text for name, text in files.items()}
    hashes = {
        name: base64.urlsafe_b64encode(hashlib.sha256(data).digest()) for name, data in contents.items()
    }
    rows = [
        f"{name},sha256={hashes[name].decode().rstrip('=')},{len(data)}\n" for name, data in contents.items()
    ]
    files[f"{stem}.dist-info/RECORD"] = "".join([*rows, f"{stem}.dist-info/RECORD,,\n"])
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path, text in files.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return f"{stem}-{tag}.whl", content.getvalue()


def source_tree(name, version, building="", **how):
    """By name, the text of each file. Its backend needs no package, and first runs the code `building`."""
    filename, content = wheel(name, version, **how)
    backend = f"{building}\ndef build_wheel(folder, *_):\n    name = {filename!r}\n"
    backend += f"    open(folder + '/' + name, 'wb').write({content!r})\n    return name\n"
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    return {"pyproject.toml": system, "backend.py": backend}


def sdist(name, version, **how):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for path, text in source_tree(name, version, **how).items():
            entry = tarfile.TarInfo(f"{name}-{version}/{path}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return f"{name}-{version}.tar.gz", content.getvalue()


class LocalIndex:
    def __init__(self, tls=None):
        """`tls` is a server's SSL context."""
        self._tls = tls
        self.absent = 404
        self.packages, self.files, self.posts = {}, {}, []
        self.refusals = []
        """Statuses to answer with, one a request, before behaving."""
        self.file_caching = self.page_caching = "no-store"
        self.login_page = set()
        """The packages for which it answers 200 with a login page."""
        self.stall, self.html_only, self.password = 0, False, None

    def publish(self, name, version, day="2024-01-01", yanked=False, source_only=False, **how):
        filename, content = (sdist if source_only else wheel)(name, version, **how)
        self.files[filename] = content
        entry = {"filename": filename, "url": f"/files/{filename}", "yanked": yanked, "size": len(content)}
        entry |= {
            "hashes": {"sha256": hashlib.sha256(content).hexdigest()},
            "upload-time": f"{day}T12:00:00Z",
        }
        others = [x for x in self.packages.get(name, []) if x["filename"] != filename]
        self.packages[name] = [*others, entry]
        return f"{self.root}/files/{filename}"

    def entries(self, name):
        return self.packages.get(name)

    def content(self, filename):
        return self.files[filename]

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.index = self
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        self.root = f"{'https' if self._tls else 'http'}://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.root}/simple"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 256  # uv opens many connections at once, and one that is dropped waits for seconds.


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), "Cache_Control": "no-store", **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            with contextlib.suppress(ConnectionError):  # uv hangs up once it has a wheel's metadata.
                self.wfile.write(body)

    def do_POST(self):
        self.server.index.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.answer(200 if self.path == "/hook" else 500)

    def do_GET(self):
        index = self.server.index
        if index.stall:
            return time.sleep(index.stall)
        if index.refusals:
            return self.answer(index.refusals.pop(0), Retry_After=0)
        wanted = "Basic " + base64.b64encode(f"user:{index.password}".encode()).decode()
        if index.password and self.headers["Authorization"] != wanted:
            return self.answer(401, WWW_Authenticate="Basic")
        kind, name = self.path.partition("?")[0].strip("/").split("/")
        if name in index.login_page:
            return self.answer(200, b'<form>Sign in</form><a href="/help">Help</a>', Content_Type="text/html")
        if kind == "files":
            if (name := unquote(name)) not in index.files:
                return self.answer(404)
            return self.answer(200, index.content(name), Cache_Control=index.file_caching)
        if (entries := index.entries(name)) is None:
            return self.answer(index.absent)
        if index.html_only:
            page = "".join(f'<a href="{x["url"]}">{x["filename"]}</a>' for x in entries)
            return self.answer(200, page.encode(), Content_Type="text/html")
        page = json.dumps({"meta": {"api-version": "1.1"}, "name": name, "files": entries})
        return self.answer(200, page.encode(), Content_Type=JSON, Cache_Control=index.page_caching)

    do_HEAD = do_GET
