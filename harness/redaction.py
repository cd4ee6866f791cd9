"""Keep credentials out of all text that is stored or shown. Every pattern here takes linear time."""

import functools
import json
import os
import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

_MASK = "****"
_SECRET_NAME = re.compile(
    r"TOKEN(?!I[SZ])|SECRET|PASSW|PASSPHRASE|CREDENTIAL|WEBHOOK|AUTHORIZATION|CONN(ECTION)?_?STR"
    r"|KEY(_|$)|_PWD$|(^|_)(PASS|PAT|PW|AUTH|DSN|JWT|SAS|BEARER|COOKIE|CREDS)$"
)
# A script's options also name graph passes, a model's outputs, and a tokenizer's own tokens.
_ORDINARY_OPTION = re.compile(
    r"(?!.*(API|ACCESS|SECRET|PRIVATE|ACCOUNT|AUTH|LICEN[CS]E|DB|USER|ADMIN)).*(_KEY|PASS)|"
    r"(BOS|EOS|PAD|UNK|SEP|CLS|MASK)_TOKEN|NO_.*"
)
_USERINFO = re.compile(
    r"(?<=://)(?!git@)(?:[^\s:/@]+:(?!\d+/)(?:(?!://)[^\s@])+@(?:[^/\s'\"]*@)?|[^/\s'\"]+@)"
)
_QUERY = re.compile(r"(https?://[^\s?#'\"]+)(\?[^\s#'\")]+)?")
# The secret part of a connection string, and of an HTTP header.
_FIELD = re.compile(
    r"(?i)((?:\b(?:password|AccountKey|SharedAccess(?:Key|Signature))|; ?pwd)="
    r"|\b(?:Authorization: (?:Bearer|Basic|Token)|X-Api-Key:|Private-Token:) )"
    r"(\{[^{}\n]*\}|'[^'\n]*'|\"[^\"\n]*\"|[^\s;&'\"]+)"
)
_PRIVATE_KEY = re.compile(r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)[A-Za-z0-9+/=\s\\]+")
# `--NAME VALUE`, `--NAME=VALUE` or `NAME=VALUE`, inside a word that a shell is to run.
_IN_A_SCRIPT = re.compile(r"(?<![^\s;&|(])(--?\w[\w-]*[ =]|\w+=)('[^']*'|\"[^\"]*\"|[^\s;&|'\"-][^\s;&|]*)")
_SHORTEST = 6  # Masking anything shorter would blank out ordinary words and numbers.
_remembered: set[str] = set()


def _secrets_in(text: str) -> set[str]:
    found = {value.strip("{}'\"") for _, value in _FIELD.findall(text)}
    for userinfo in _USERINFO.findall(text):
        user, _, password = userinfo[:-1].partition(":")
        found |= {password or user, unquote(password or user)}
    return found


def remember(url: str) -> None:
    """Mask this URL's password wherever it turns up, also outside the URL."""
    _remembered.update(_secrets_in(url))


def is_secret(name: str, value: str) -> bool:
    """Whether a variable or an option holds a credential, and not the path of one or a count of tokens."""
    name = name.upper()
    is_count = value.isdigit() and "TOKEN" in name and (not name.endswith("TOKEN") or len(value) < _SHORTEST)
    is_path = name.endswith(("_FILE", "_PATH", "_DIR")) or ("/" in value and os.path.exists(value))
    return bool(_SECRET_NAME.search(name)) and not is_count and not is_path


def redact(text: str) -> str:
    if not text:
        return text
    for secret in _secrets(tuple(os.environ.items()), frozenset(_remembered)):
        text = text.replace(secret, _MASK)
    text = _QUERY.sub(lambda x: f"{x[1]}?{_MASK}" if x[2] else x[0], _USERINFO.sub(f"{_MASK}@", text))
    return _PRIVATE_KEY.sub(rf"\1{_MASK}", _FIELD.sub(rf"\1{_MASK}", text))


def redact_command(words: Iterable[str]) -> list[str]:
    """The words without the values of options such as `--token`. From now on `redact` masks those too."""
    masked, previous = [], ""
    for word in words:
        remember(word)
        if re.fullmatch(r"--?\w[\w-]*", previous) and not word.startswith("--") and _hide(previous, word):
            masked.append(_MASK)
        elif (pair := re.fullmatch(r"([\w.-]+=)(.+)", word, re.DOTALL)) and _is_one_value(pair[1], pair[2]):
            masked.append(pair[1] + _MASK)
        else:
            masked.append(
                _IN_A_SCRIPT.sub(lambda x: x[1] + _MASK if _hide(x[1], x[2].strip("'\"")) else x[0], word)
            )
        previous = word
    return list(map(redact, masked))


def _is_one_value(name: str, value: str) -> bool:
    """`TOKEN=abc python check.py` is a script, but `--password=a b` is an option and its value."""
    return (name.startswith("-") or " " not in value) and _hide(name, value)


def _hide(option: str, value: str) -> bool:
    """Whether the option's value is a secret. If so, it is remembered."""
    name = option.strip("-= ").replace("-", "_").upper()
    is_ordinary = _ORDINARY_OPTION.fullmatch(name) and not option.isupper()
    # `$TOKEN` only names a variable, and `tokens==1.0` is a pin.
    if is_ordinary or re.fullmatch(r"\$\{?[A-Z_]+\}?|=\d.*", value) or not is_secret(name, value):
        return False
    _remembered.add(value)
    return True


@functools.lru_cache(maxsize=1)
def _secrets(variables: tuple[tuple[str, str], ...], remembered: frozenset[str]) -> list[str]:
    """Every spelling of every secret, the longest first."""
    secrets = {*remembered, *(value for name, value in variables if is_secret(name, value))}
    secrets |= {x for _, value in variables for x in _secrets_in(value)}
    # A key of several lines may be printed a line at a time, indented, or with its line ends escaped.
    secrets |= {line.strip() for secret in secrets for line in re.split(r"\n|\\n", secret)}
    spellings = {x for secret in secrets if len(secret) >= _SHORTEST for x in _spellings(secret)}
    return sorted(spellings, key=len, reverse=True)


def _spellings(secret: str) -> tuple[str, ...]:
    raw = os.fsencode(secret)
    return secret, repr(secret)[1:-1], repr(raw)[2:-1], json.dumps(secret)[1:-1], quote(raw, safe="")
