"""Where uv can read an index, so can we. Each test asks both, with the same configuration."""

import os
import ssl
import subprocess
import sys

import pytest
import trustme
import uv
from local_index import LocalIndex, wheel

from harness.envs.uv import Uv
from harness.errors import MachineError
from harness.index import config, listing


@pytest.fixture
def configure(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("UV_", "SSL_"))]:
        monkeypatch.delenv(name)

    def write(text="", **variables):
        (tmp_path / "uv.toml").write_text(text)
        own = {
            "UV_CONFIG_FILE": "uv.toml",
            "UV_CREDENTIALS_DIR": "auth",
            "NETRC": "netrc",
            "UV_CACHE_DIR": "uv",
        }
        for name, value in ({x: tmp_path / place for x, place in own.items()} | variables).items():
            monkeypatch.setenv(name, str(value))

    return write


def seen(folder):
    """The version of lib that we list, and whether uv resolves to it."""
    found = config.discover()
    (release,) = listing.fetch("lib", found)
    (folder / "wanted.in").write_text("lib")
    reply = Uv(found, offline=False).run(
        "pip", "compile", "wanted.in", f"--python={sys.executable}", cwd=folder
    )
    assert f"lib=={release.version}" in reply.output
    return release.version


@pytest.mark.filterwarnings("ignore:Unverified HTTPS request")
@pytest.mark.parametrize("trust", ["SSL_CERT_FILE", "SSL_CERT_DIR", "UV_INSECURE_HOST"])
def test_certificates_of_the_server_and_the_client(tmp_path, configure, trust):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_OPTIONAL if trust == "UV_INSECURE_HOST" else ssl.CERT_REQUIRED
    (folder := tmp_path / "certificates").mkdir()
    authority.cert_pem.write_to_path(folder / "ours.crt")
    authority.issue_cert("client.test").private_key_and_cert_chain_pem.write_to_path(tmp_path / "client.pem")
    places = {"SSL_CERT_FILE": folder / "ours.crt", "SSL_CERT_DIR": folder, "UV_INSECURE_HOST": "127.0.0.1"}
    with LocalIndex(tls) as index:
        index.publish("lib", "1.0")
        configure(UV_DEFAULT_INDEX=index.url, SSL_CLIENT_CERT=tmp_path / "client.pem")
        with pytest.raises(MachineError, match="certificate is not trusted"):
            seen(tmp_path)
        configure(**{trust: places[trust]})
        assert seen(tmp_path) == "1.0"


@pytest.mark.parametrize("store", ["uv auth", "keyring", "keyring with a user", "netrc"])
def test_stored_credentials(tmp_path, configure, store):
    with LocalIndex() as index:
        index.publish("lib", "1.0")
        index.password = "of-the-store"
        if store != "keyring":  # uv would take either of two entries for one URL.
            configure(UV_DEFAULT_INDEX=index.url.replace("://", "://user@") if "user" in store else index.url)
        if store == "uv auth":
            login = ["auth", "login", index.url, "--username=user", f"--password={index.password}"]
            subprocess.run([uv.find_uv_bin(), *login], check=True)
        elif store == "netrc":
            (tmp_path / "netrc").write_text(f"machine 127.0.0.1 login user password {index.password}")
        else:
            (tmp_path / "keyring").write_text(
                f'#!/bin/sh\n[ "$3" = user ] || echo user\necho {index.password}'
            )
            (tmp_path / "keyring").chmod(0o755)
            text = "keyring-provider = 'subprocess'"
            if store == "keyring":  # Without a user's name, uv asks the keyring only for such an index.
                text += f"\n[[index]]\nurl = '{index.url}'\nauthenticate = 'always'\ndefault = true"
            configure(text, PATH=f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
        assert seen(tmp_path) == "1.0"


def test_a_status_that_the_configuration_ignores(tmp_path, configure):
    with LocalIndex() as first, LocalIndex() as default:
        first.absent = 401
        default.publish("lib", "1.0")
        configure(table := f"[[index]]\nurl = '{first.url}'\n", UV_DEFAULT_INDEX=default.url)
        with pytest.raises(MachineError, match="wants a password"):
            seen(tmp_path)
        for text in (f"{table}ignore-error-codes = [401]", f"index-strategy = 'unsafe-best-match'\n{table}"):
            configure(text)
            assert seen(tmp_path) == "1.0"


def test_a_flat_index(tmp_path, configure):
    (tmp_path / "wheels").mkdir()
    for filename, content in (wheel("lib", "1.0"), wheel("lib-other", "2.0")):
        (tmp_path / "wheels" / filename).write_bytes(content)
    configure("[[index]]\nurl = 'wheels'\nformat = 'flat'\ndefault = true")
    assert seen(tmp_path) == "1.0"
