"""Get a folder out of a release's source distribution."""

import io
import re
import tarfile
from pathlib import Path
from urllib.parse import urljoin

from harness.index import config, web


def download(project: str, version: str, part: str, folder: Path) -> None:
    """`part` lies in `folder` afterwards, under the same path."""
    index, stem = config.discover(), re.sub("[-_]", "[-_]", project)
    with web.get(f"{index.default.rstrip('/')}/{project}/", index, accept="text/html") as page:
        (link,) = re.findall(rf'(?i)href="([^"#]*{stem}-{version}\.tar\.gz)', page.text)
    with (
        web.get(urljoin(page.url, link), index) as sdist,
        tarfile.open(fileobj=io.BytesIO(sdist.content)) as archive,
    ):
        for member in archive:
            path = Path(*Path(member.name).parts[1:])
            if path.is_relative_to(part) and ".." not in path.parts and (file := archive.extractfile(member)):
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(file.read())
