"""Keep credentials out of all text that is stored or shown."""

import functools
import os
import re
from urllib.parse import unquote

_SECRET_NAME = re.compile(
    r"TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|WEBHOOK|(?:^|_)(?:API_?)?KEY(?:_|$)|_PASS$"
)
_USERINFO = re.compile(r"(?<=://)(?:[^\s:/@]+:(?!\d+/)[^\s@]+|[^/\s'\"]+)@")
_QUERY = re.compile(r"(https?://[^\s?#'\"]+)\?[^\s#'\")]+")
_SHORTEST = 6  # Masking anything shorter would blank out ordinary words and numbers.
_remembered: set[str] = set()


def _secrets_in(url: str) -> set[str]:
    found = set()
    for userinfo in _USERINFO.findall(url):
        user, _, password = userinfo[:-1].partition(":")
        found |= {password or user, unquote(password or user)}
    return found


def remember(url: str) -> None:
    """Mask this URL's password wherever it turns up, also outside the URL."""
    _remembered.update(_secrets_in(url))


def is_secret(name: str, value: str) -> bool:
    """Whether an environment variable holds a credential, and not just the path of one."""
    return bool(_SECRET_NAME.search(name.upper())) and not value.startswith("/")


def redact(text: str) -> str:
    if not text:
        return text
    text = _QUERY.sub(r"\1?****", _USERINFO.sub("****@", text))
    for secret in _secrets(tuple(os.environ.items()), frozenset(_remembered)):
        text = text.replace(secret, "****")
    return text


@functools.lru_cache(maxsize=1)
def _secrets(variables: tuple[tuple[str, str], ...], remembered: frozenset[str]) -> list[str]:
    """The longest first."""
    secrets = set(remembered)
    for name, value in variables:
        if is_secret(name, value):
            secrets.add(value)
        elif "://" in value:
            secrets |= _secrets_in(value)
    return sorted((x for x in secrets if len(x) >= _SHORTEST), key=len, reverse=True)
