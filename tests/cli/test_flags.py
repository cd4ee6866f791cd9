"""From the words of a command line to a request."""

import pytest

from harness.cli import flags
from harness.cli.main import COMMANDS


def parse(command, *words):
    return flags.parse(command, "", list(words))


def test_flags_may_stand_on_both_sides_of_the_model_and_the_test_keeps_its_own():
    words = "--good=a.txt", "m.onnx", "--with", "six", "--with", "idna", "--out", "o", "--", "pytest", "--all"
    request = parse("bisect", *words)
    assert (request.target, request.with_, request.command) == (
        "m.onnx",
        ("six", "idna"),
        ("pytest", "--all"),
    )
    assert (request.all, request.budget) == (False, 900)
    assert request.typed == "onnx-matrix bisect --good=a.txt m.onnx --with six --with idna -- pytest --all"


def test_amounts_are_read_with_their_units():
    usual, given = parse("nightly"), parse("nightly", "--cache-age", "1.5h", "--cache-size", "2 MB")
    assert (usual.matrix, usual.cache_age, usual.cache_size) == ("nightly", 30 * 86400, 50 * 10**9)
    assert (given.cache_age, given.cache_size) == (5400, 2 * 10**6)
    assert (parse("cache", "prune", "--max-size", "0").max_size, parse("run", "--shard", "2/3").shard) == (
        0,
        (2, 3),
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_its_help(command, capsys):
    with pytest.raises(SystemExit) as ended:
        parse(command, "--help")
    assert (ended.value.code, capsys.readouterr().out.split()[:3]) == (0, ["usage:", "onnx-matrix", command])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("bisekt", "did you mean bisect?"),
        ("run --shard 3/2", "--shard: expected I/N"),
        ("run --jobs 0", "--jobs: expected"),
        ("run --jbos 2", "did you mean --jobs?"),
        ("upgrade --form a.txt", "did you mean --from?"),
        ("upgrade m.onnx", "required: --from"),
        ("cache prune --older-than 3", "--older-than: expected a number with a unit"),
        ("run quick --option load=x", "expected STAGE.KEY=VALUE"),
        ("bisect reshape_chain", "a model needs --good and --bad"),
        ("bisect reshape_chain --good x --bad y", "not a pin, a date or a file"),
        ("report gone.json", "gone.json"),
        ("inspect gone.onnx", "gone.onnx"),
        ("run quick --model other", "has no such model"),
    ],
)
def test_bad_usage_exits_2_and_names_the_cause(tool, line, words):
    done = tool(*line.split())
    assert (done.code, done.err[:7], words in done.err) == (2, "error: ", True), done.err
