"""HTTP requests, with retries for a busy server and a time limit for a silent one."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import Any

import requests
from requests.adapters import HTTPAdapter, Retry
from requests.auth import HTTPBasicAuth

from harness.errors import MachineError
from harness.index import certificates, credentials
from harness.index.config import IndexConfig, PackageIndex, split_credentials
from harness.redaction import redact


class _Adapter(HTTPAdapter):
    """It takes its certificates from uv's variables, and not from those of requests."""

    def __init__(self, variables: Mapping[str, str], retry: Retry) -> None:
        super().__init__(max_retries=retry)
        self._variables = variables

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, _ = super().build_connection_pool_key_attributes(request, True)
        if host["scheme"] != "https":
            return host, {}
        insecure = {
            x.rpartition("://")[2].strip("/") for x in self._variables.get("UV_INSECURE_HOST", "").split()
        }
        trusted = {"*", host["host"], f"{host['host']}:{host['port'] or 443}"} & insecure
        context = certificates.context(self._variables, verify=not trusted)
        return host, {"ssl_context": context, "cert_reqs": context.verify_mode}

    def cert_verify(self, conn: Any, url: Any, verify: Any, cert: Any) -> None:
        pass


@contextlib.contextmanager
def get(
    url: str, config: IndexConfig, accept: str = "*/*", source: PackageIndex | None = None
) -> Iterator[requests.Response]:
    """A response of any status. A fault of the network, while reading too, is a `MachineError`."""
    retry = Retry(
        total=4,
        other=1,
        connect=1,
        read=1,
        backoff_factor=0.3,
        status_forcelist=(429, 500, 502, 503, 504),
        raise_on_status=False,
        retry_after_max=15,
    )
    variables = {**os.environ, **config.variables}
    timeout = variables.get("UV_HTTP_TIMEOUT", "")
    how: dict[str, Any] = {"timeout": int(timeout) if timeout.isdigit() else 30, "stream": True}
    try:
        with requests.Session() as session:
            session.headers["Accept"] = accept
            for scheme in ("http://", "https://"):
                session.mount(scheme, _Adapter(variables, retry))
            use_keyring = variables.get("UV_KEYRING_PROVIDER") == "subprocess"
            with _signed_in(session, url, source or PackageIndex(url), use_keyring, how) as response:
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


def _signed_in(
    session: requests.Session, url: str, source: PackageIndex, use_keyring: bool, how: dict[str, Any]
) -> requests.Response:
    """Like uv, look for stored credentials only once the server refuses, unless it is known to want some."""
    bare, user, password = split_credentials(url)
    if password:
        return session.get(bare, auth=HTTPBasicAuth(user.encode(), password.encode()), **how)
    if source.authenticate == "never":
        return session.get(bare, auth=lambda request: request, **how)
    in_netrc = requests.utils.get_netrc_auth(bare)
    wanted = bool(user) or source.authenticate == "always"
    first = None
    if in_netrc or not wanted:
        first = session.get(bare, **how)
        # A 404 is the usual answer of an extra index, but some hide a private package behind one.
        if in_netrc or first.status_code not in (401, 403, 404):
            return first
    header = credentials.authorization(split_credentials(source.url)[0], user, use_keyring and wanted)
    if not header:
        return session.get(url, **how) if first is None else first
    if first is not None:
        first.close()
    return session.get(bare, headers={"Authorization": header}, **how)
