import json
import shlex

import pytest

from harness import redaction
from harness.redaction import is_secret, redact, redact_command

KEY = "-----BEGIN KEY-----\nMIIEhunter2AAAA\nb3Bl'hunter2\\é\nAb==\n-----END KEY-----"


@pytest.fixture(autouse=True)
def nothing_remembered(monkeypatch):
    monkeypatch.setattr(redaction, "_remembered", set())


@pytest.mark.parametrize(
    "printed", [str, repr, json.dumps, lambda x: repr(x.encode()), lambda x: repr([repr(x)])]
)
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("AWS_SECRET_ACCESS_KEY", "/hunter2/K7MDENG+bPx"),
        ("DEPLOY_KEY", KEY.replace("'", "").replace("\\", "")),
        ("MINIO_ACCESSKEY", "hunter2"),
        ("GH_PAT", "hunter2"),
        ("MYSQL_PWD", "hunter2"),
        ("STORAGE", "AccountName=me;AccountKey=hunter2+/==;EndpointSuffix=example.org"),
        ("DATABASE", "Server=db;Uid=me;Pwd={a;hunter2}"),
        ("DATABASE", "host=db password='a hunter2'"),
        ("DATABASE", "jdbc:postgresql://db/x?user=me&password=hunter2"),
        ("CACHE", "redis://:p@hunter2@db:6379"),
        ("DB_DSN", "me:hunter2@tcp(db)/x"),
    ],
)
def test_a_variables_secret_is_masked_however_it_is_printed(monkeypatch, name, value, printed):
    monkeypatch.setenv(name, value)
    assert "hunter2" not in redact(f"failed with {printed(value)}.")


def test_a_key_is_masked_with_its_short_lines_and_its_escapes(monkeypatch):
    monkeypatch.setenv("DEPLOY_KEY", KEY)
    assert redact(f"KeyError({KEY!r})") == 'KeyError("****")'
    from_a_file = "-----BEGIN RSA PRIVATE KEY-----\nMIIEother\n-----END RSA PRIVATE KEY-----"
    assert "other" not in redact(repr(from_a_file))


def test_what_is_no_secret_stays(tmp_path):
    ordinary = {
        "PWD": "/gone",
        "MAX_TOKENS": "1000000",
        "TOKENIZER": "bert-base",
        "GIT_AUTHOR_NAME": "Somebody",
        "HF_TOKEN_PATH": "/gone/token",
        "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path),
    }
    assert [name for name, value in ordinary.items() if is_secret(name, value)] == []
    command = "python x.py --max-tokens 100000 --output-key logits --skip-pass fuse_bn --no-auth model.onnx"
    words = [*command.split(), "tokens==1.0", "x --token $HF_TOKEN"]
    assert redact_command(words) == words


@pytest.mark.parametrize(
    "command",
    [
        "python x.py --token {} --fast",
        "python x.py --hf_token={}",
        "python x.py --verbose --api-key {}",
        "env DB_PASS={} pytest",
        "sh -c 'TOKEN={} python x.py'",
        "sh -c 'python a.py && python x.py -v --password {}; true'",
        "curl -H 'Authorization: Bearer {}'",
    ],
)
def test_a_commands_secret_is_masked_in_it_and_in_its_output(command):
    assert redact_command(shlex.split(command.format("abc"))) == shlex.split(command.format("****"))
    redact_command(shlex.split(command.format("hunter2")))
    assert redact("denied: hunter2") == "denied: ****"


@pytest.mark.parametrize(
    "piece", ["https://example.org:x/a,", "://", "://a:", "password={", "password='", "a=", "--a '", "@", "-"]
)
def test_a_huge_line_is_masked_to_its_end(piece):
    """With a pattern that takes quadratic time, this would run for hours."""
    line = piece * 200_000 + " https://me:hunter2@example.org/?sig=hunter2"
    assert redact_command([line])[0].endswith(" https://****@example.org/?****")
