"""Trust the certificates that uv trusts, and show a server the one that uv shows."""

import contextlib
import functools
import os
import ssl
from collections.abc import Mapping
from pathlib import Path

import certifi
import truststore

from harness.errors import MachineError


def context(variables: Mapping[str, str], verify: bool) -> ssl.SSLContext:
    switches = (variables.get(name, "").lower() for name in ("UV_SYSTEM_CERTS", "UV_NATIVE_TLS"))
    system = any(switch in ("1", "true", "yes", "on") for switch in switches)
    bundles = tuple(
        filter(None, map(variables.get, ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")))
    )
    return _context(
        verify, system, bundles, variables.get("SSL_CERT_DIR", ""), variables.get("SSL_CLIENT_CERT")
    )


@functools.cache
def _context(
    verify: bool, system: bool, bundles: tuple[str, ...], folders: str, client: str | None
) -> ssl.SSLContext:
    made = (truststore.SSLContext if system and verify else ssl.SSLContext)(ssl.PROTOCOL_TLS_CLIENT)
    if verify:
        inside = [str(x) for folder in folders.split(os.pathsep) if folder for x in Path(folder).glob("*")]
        for path in {os.path.realpath(x) for x in [*bundles, *inside] or [certifi.where()]}:
            with contextlib.suppress(OSError):  # uv too passes over a file that holds no certificate.
                made.load_verify_locations(path)
    else:
        made.check_hostname, made.verify_mode = False, ssl.CERT_NONE
    if client:
        try:
            made.load_cert_chain(client, password="")
        except OSError as error:
            hint = "give a PEM file with the certificate and then its key, not encrypted"
            raise MachineError(f"the client certificate {client} cannot be read: {error}", hint) from None
    return made
