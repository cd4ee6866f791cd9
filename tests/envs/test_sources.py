"""Where packages come from: sdists, commits and lock files' own indexes, and never a stranger's package."""

import contextlib
import hashlib
import re
import subprocess

import graphs
import pytest
from helpers import ends, script
from local_index import LocalIndex, source_tree

from harness.cache import Cache
from harness.engine.engine import Settings, open_engine
from harness.envs import uv
from harness.errors import MachineError, Unavailable
from harness.plan import freezes
from harness.plan.axes import Lookup
from harness.spec.freeze import read_freeze
from harness.spec.pins import ReleasePin
from harness.spec.setup import Needs

COMPILED = {"tag": "cp310-cp310-win_arm64"}


@pytest.fixture
def served(monkeypatch):
    with LocalIndex() as index:
        monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)
        for name in ("numpy", "setuptools"):
            index.publish(name, "1.0")
        yield index


@pytest.fixture
def engine(served, tmp_path, shared_cache):
    with contextlib.ExitStack() as stack:
        yield lambda **how: stack.enter_context(open_engine(Settings(Cache(tmp_path), 1, **how), print))


def resolved(engine, *requirements, **more):
    return engine.environment(Needs("3.10", requirements, **more)).info.packages


def frozen(engine, path, text):
    path.write_text(text)
    entries = freezes.entries_here(read_freeze(path), "3.10", Lookup(engine.index, None, False, []), True)
    return tuple(entry.pin for entry in entries.values())


def test_a_dependency_with_only_an_sdist_holds_nothing_back(engine, served):
    served.publish("front", "1.0"), served.publish("front", "2.0", requires=["plain"])
    served.publish("plain", "1.0", source_only=True)
    assert resolved(engine(), "front") == {"front": "2.0", "plain": "1.0"}


def test_a_compiled_package_is_built_only_on_request_and_all_that_is_lacking_is_named(engine, served):
    served.publish("heavy", "1.0", source_only=True), served.publish("heavy", "0.9", **COMPILED)
    with pytest.raises(Unavailable, match=r"(?s)^heavy and gone cannot be installed.*--build heavy.*no gone"):
        resolved(engine(), "heavy==1.0", "gone==1.0")
    assert resolved(engine(build=("Heavy",)), "heavy==1.0") == {"heavy": "1.0"}


@pytest.mark.parametrize(
    ("building", "minutes", "words"),
    [
        ("raise SystemExit('no compiler')", 9, "(?s)does not build.*no compiler"),
        ("while 1: pass", 0.02, "took more"),
    ],
)
def test_a_build_that_fails_or_does_not_end_is_no_verdict(
    engine, served, monkeypatch, building, minutes, words
):
    monkeypatch.setattr(uv, "BUILD_MINUTES", minutes)
    served.publish("plain", "1.0", source_only=True, building=building)
    with pytest.raises(Unavailable, match=words):
        resolved(engine(), "plain==1.0")


def test_no_pre_release_is_chosen_to_make_room_unless_it_is_named(engine, served):
    served.publish("alpha", "1.0"), served.publish("alpha", "2.0"), served.publish("only", "1.0b1")
    (
        served.publish("omega", "1.0", requires=["alpha<2"]),
        served.publish("omega", "2.0rc1", requires=["alpha"]),
    )
    assert resolved(engine(), "alpha", "omega", "only") == {"alpha": "1.0", "omega": "1.0", "only": "1.0b1"}
    assert resolved(engine(), "alpha", "omega>=2.0rc1") == {"alpha": "2.0", "omega": "2.0rc1"}


@pytest.mark.parametrize("package", ["front", "back"])
def test_a_login_page_is_a_fault_of_the_machine_and_is_not_stored(engine, served, package):
    served.publish("front", "1.0", requires=["back"]), served.publish("back", "1.0")
    served.login_page = {package}
    with pytest.raises(MachineError, match="login page"):
        resolved(engine(), "front==1.0")
    served.login_page = set()
    assert resolved(engine(), "front==1.0") == {"back": "1.0", "front": "1.0"}


def test_a_lock_files_package_comes_from_its_own_index_unless_ours_has_the_same_file(
    engine, served, tmp_path
):
    served.publish("fork", "1.0"), served.publish("same", "1.0")
    with LocalIndex() as own:
        urls = {"fork": own.publish("fork", "1.0", source="FORK = 1"), "same": own.publish("same", "1.0")}
        hashes = {x: hashlib.sha256(own.files[url.rpartition("/")[2]]).hexdigest() for x, url in urls.items()}
        lock = "".join(
            f'[[package]]\nname = "{x}"\nversion = "1.0"\nsource = {{registry = "{own.url}"}}\n'
            f'wheels = [{{url = "{urls[x]}", hash = "sha256:{hashes[x]}"}}]\n'
            for x in urls
        )
        pins = frozen(job := engine(), tmp_path / "uv.lock", lock)
        assert resolved(job, *urls, pins=pins) == {"fork": f"1.0@{hashes['fork'][:7]}", "same": "1.0"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"mine==1.0 --hash=sha256:{'a' * 64}", "another build"),
        ("--index-url https://example.org/simple\nmine==1.0", "comes from another index"),
        ("mine @ file:///gone/mine-1.0-py3-none-any.whl", "not on this machine"),
        ("mine @ file:///gone/mine", "not on this machine"),
    ],
)
def test_the_indexs_package_never_stands_for_one_from_elsewhere(engine, served, tmp_path, text, words):
    served.publish("front", "1.0", requires=["mine"])
    served.publish("mine", "1.0", source_only=True, building=f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(Unavailable, match=words):
        resolved(job := engine(), "front", pins=frozen(job, tmp_path / "freeze.txt", text))
    assert not (tmp_path / "ran").exists()


def test_a_conda_package_that_the_index_has_in_name_only_is_left_out(engine, served, tmp_path):
    served.publish("lib", "1.0"), served.publish("qhull", "0.1"), served.publish("tool", "0.1")
    text = "dependencies:\n- qhull=2020.2.1\n- tool\n- numpy=1.0=py310_0\n"
    assert frozen(engine(), tmp_path / "environment.yml", text) == (ReleasePin("numpy", "1.0"),)


def test_a_git_line_that_changes_is_built_and_tested(tool, index):
    index.publish("mine", "1.5"), index.publish("plain", "1.0", source_only=True)
    repository, commits = tool.folder / "repository", []
    git = "git", "-C", repository, "-c", "user.name=me", "-c", "user.email=me@example.org"
    repository.mkdir()
    for version in ("1.0", "2.0"):
        for name, text in source_tree("mine", version, requires=["plain"]).items():
            (repository / name).write_text(text)
        for words in (["init", "-b", "main"], ["add", "."], ["commit", "-m", version], ["rev-parse", "HEAD"]):
            commit = subprocess.run([*git, *words], check=True, capture_output=True, text=True).stdout.strip()
        commits.append(commit)
        ref = commit if version == "1.0" else "main"
        (tool.folder / version).write_text(f"mine @ git+{repository.as_uri()}@{ref}\n")
    command = script(tool, "import mine, plain; assert mine.__version__ == '1.0'")
    done = tool("upgrade", "--from", "1.0", "--to", "2.0", "--python", "3.10", "--", *command)
    assert (done.code, ends(done.findings[0])[1:]) == (1, ("mine", *commits))
    installed = {x["packages"]["mine"] for x in done.results["environments"].values()}
    assert installed == {f"git@{commit[:7]}" for commit in commits}


NEEDS_IT = "import pkg_resources"


@pytest.mark.parametrize(
    ("old", "new", "pinned", "code", "sides"),
    [
        (NEEDS_IT, NEEDS_IT, "", 0, ["both sides"]),
        ("", NEEDS_IT, "", 1, []),
        (NEEDS_IT, NEEDS_IT, ",setuptools==82.0", 1, ["the earlier side"]),
    ],
)
def test_setuptools_is_added_where_the_old_side_needs_it_and_hides_no_break(
    tool, index, old, new, pinned, code, sides
):
    index.publish("lib", "1.0", source=old), index.publish("lib", "2.0", "2024-06-01", source=new)
    (
        index.publish("setuptools", "60.0", module="pkg_resources"),
        index.publish("setuptools", "82.0", "2024-06-01"),
    )
    ends = "--from", "lib==1.0", "--to", f"lib==2.0{pinned}", "--python", "3.10"
    done = tool("upgrade", *ends, "--", *script(tool, "import lib"))
    assert (done.code, re.findall("setuptools 60.0 was added on (.*?),", " ".join(done.out.split()))) == (
        code,
        sides,
    )


def test_an_upgrade_takes_an_extra_and_moves_the_python(tool, index):
    index.publish("lib", "1.0"), index.publish("lib", "2.0")
    (tool.folder / "uv.lock").write_text(
        '[[package]]\nname = "lib"\nversion = "1.0"\n[[package]]\nname = "mine"\nsource = {virtual = "."}\n'
        'optional-dependencies = {more = [{name = "lib"}]}\n'
    )
    flags = "--from", "uv.lock", "--extra", "more", "--python", "3.10", "--to-python", "3.11"
    done = tool("upgrade", *flags, "--", *script(tool, "import lib"))
    assert (done.code, done.results["recommendation"]["sets"][0]["pins"]) == (
        0,
        {"python": "3.11", "lib": "2.0"},
    )


def test_with_reaches_a_runtimes_environment_as_of_its_day(tool, index):
    index.publish("onnxruntime", "1.0", source="import helper; raise ImportError(helper.__version__)")
    index.publish("helper", "1.0"), index.publish("helper", "2.0", "2025-01-01")
    flags = "--with", "onnxruntime==1.0", "--with", "helper", "--python", "3.10", "--stages", "load"
    (cell,) = tool("explain", graphs.tanh(tool.folder)["path"], *flags).cells
    assert "ImportError: 1.0" in cell["message"]


def test_no_name_is_advised_for_a_package_that_came_from_a_path(tool, index):
    index.publish("lib", "1.0")
    (tool.folder / "old.txt").write_text("lib==1.0\nmine @ file:///gone/mine\n")
    done = tool("upgrade", "--from", "old.txt", "--python", "3.10", "--", *script(tool, "import mine"))
    assert (done.code, "mine comes from /gone/mine" in done.words, "--with mine" in done.words) == (
        3,
        True,
        False,
    )


def test_looking_for_a_good_date_installs_no_package_in_place_of_a_private_one(tool, index):
    index.publish("mine", "1.0")
    (tool.folder / "bad.txt").write_text("--index-url https://example.org/simple\nmine==1.0\n")
    done = tool("bisect", "--good", "auto", "--bad", "bad.txt", "--python", "3.10", "--", *script(tool, ""))
    assert (done.code, done.results["environments"], "another index" in done.words) == (3, {}, True)
