"""HTTP, with patience for a busy server and none for a silent one."""

import contextlib
import os
from collections.abc import Iterator
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter, Retry

from harness.errors import MachineError
from harness.index.config import IndexConfig
from harness.redaction import redact


@contextlib.contextmanager
def get(url: str, config: IndexConfig, accept: str = "*/*") -> Iterator[requests.Response]:
    """A response of any status. A fault of the network, while reading too, is a `MachineError`."""
    retry = Retry(
        total=4,
        connect=1,
        read=1,
        backoff_factor=0.3,
        status_forcelist=(429, 500, 502, 503, 504),
        raise_on_status=False,
        retry_after_max=15,
    )
    variables = {**os.environ, **config.variables}
    parts = urlsplit(url)
    insecure = {parts.hostname, parts.netloc} & set(variables.get("UV_INSECURE_HOST", "").split())
    timeout = variables.get("UV_HTTP_TIMEOUT", "")
    try:
        with requests.Session() as session:
            session.mount(f"{parts.scheme}://", HTTPAdapter(max_retries=retry))
            with session.get(
                url,
                headers={"Accept": accept},
                timeout=int(timeout) if timeout.isdigit() else 30,
                verify=False if insecure else variables.get("SSL_CERT_FILE", True),
                stream=True,
            ) as response:
                yield response
    except requests.RequestException as error:
        text = str(error).lower()
        causes = {
            "timed out": "it does not answer",
            "refused": "the connection was refused",
            "certificate": "its certificate is not trusted",
            "resolve": "its name is not known",
        }
        cause = next((words for sign, words in causes.items() if sign in text), type(error).__name__)
        hint = "check the network and the index's address; --offline runs what is cached"
        raise MachineError(f"cannot reach {redact(url)}: {cause}", hint) from None
