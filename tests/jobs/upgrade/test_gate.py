"""`upgrade`, on made-up packages and the real pytest."""

from xml.etree import ElementTree

import graphs
import pytest
from helpers import ends, pinned, script

pytestmark = pytest.mark.all_repeats
PYTEST = ["--with", "pytest==8.3.4", "--", "pytest", "-x", "-p", "no:cacheprovider"]


@pytest.fixture
def packages(tool, index):
    for name in ("aa", "bb", "cc"):
        for number in range(1, 5):
            index.publish(name, f"{number}.0", source=f"N = {number}")
    (tool.folder / "old.txt").write_text("aa==1.0\nbb==1.0\ncc==1.0\n")


def upgrade(tool, *words):
    return tool("upgrade", "--from", "old.txt", "--python", "3.10", *words)


def ours(done):
    return [line for line in pinned(done) if line[:2] in ("aa", "bb", "cc")]


def failures_in_junit(done):
    return int(ElementTree.parse(done.folder / "junit.xml").getroot().get("failures"))


def test_a_harmless_upgrade_passes(tool, packages):
    done = upgrade(tool, "--", *script(tool, "import aa, bb, cc"))
    assert (done.code, done.findings, ours(done)) == (0, [], ["aa==4.0", "bb==4.0", "cc==4.0"])


def test_a_culprit_behind_another_is_found_too(tool, packages):
    done = upgrade(tool, "--", *script(tool, "import aa, bb\nassert aa.N < 4, 'aa'\n{1: 0, 2: 0}[bb.N]"))
    assert sorted(map(ends, done.findings)) == [
        ("introduced", "aa", "3.0", "4.0"),
        ("introduced", "bb", "2.0", "3.0"),
    ]
    assert (done.code, ours(done)) == (1, ["aa==3.0", "bb==2.0", "cc==4.0"])
    assert [x["cleared"] for x in done.findings] == [[], ["cc"]]
    assert [x["versions"]["bb"] for x in done.cells[:2]] == ["1.0", "4.0"]


def test_an_old_failure_hides_no_new_one_with_the_same_message(tool, packages):
    (tool.folder / "test_it.py").write_text(
        "import aa, pytest\n"
        "def test_old(): {}['old']\n"
        "def test_new(): aa.N < 3 or {}['new']\n"
        "def test_also(): assert aa.N < 3\n"
        "def test_was_skipped(): aa.N > 1 or pytest.skip(); assert False\n"
    )
    done = upgrade(tool, *PYTEST)
    (found,) = done.findings
    assert (done.code, ends(found)) == (1, ("introduced", "aa", "2.0", "3.0"))
    assert (found["tests"], found["message"]) == (
        ["test_it.py::test_new", "test_it.py::test_also"],
        "KeyError: 'new'",
    )
    assert (ours(done), "test_it.py::test_old did not pass under --from either" in done.words) == (
        ["aa==2.0", "bb==4.0", "cc==4.0"],
        True,
    )
    (tool.folder / "new.txt").write_text("aa==2.0\nbb==4.0\ncc==1.0\n")
    passing = upgrade(tool, "--to", "new.txt", *PYTEST)
    assert (passing.code, failures_in_junit(passing)) == (0, 0)


def test_a_file_that_can_no_longer_be_collected_is_broken(tool, packages):
    (tool.folder / "test_a.py").write_text("import cc\nif cc.N > 3: from cc import gone\ndef test_a(): pass")
    (tool.folder / "test_b.py").write_text("import never_there")
    (found,) = upgrade(tool, *PYTEST).findings
    assert (ends(found), found["tests"]) == (("introduced", "cc", "3.0", "4.0"), ["test_a.py"])
    assert found["message"].startswith("ImportError: cannot import name 'gone'")


def test_a_crash_beside_an_old_failure_is_searched_on_one_test(tool, packages):
    (tool.folder / "src").mkdir()
    (tool.folder / "src/mine.py").write_text("import aa, os\ndef work(): aa.N < 4 or os.abort()")
    (tool.folder / "test_it.py").write_text(
        "import mine\ndef test_old(): 1 / 0\ndef test_work(): mine.work()\ndef test_after(): pass"
    )
    (tool.folder / "old.txt").write_text("aa==3.0")
    done = upgrade(tool, "--with", "pytest==8.3.4", "--", "sh", "-c", "PYTHONPATH=src pytest -x")
    (found,) = done.findings
    assert (done.code, ends(found), found["tests"]) == (
        1,
        ("introduced", "aa", "3.0", "4.0"),
        ["test_it.py::test_work"],
    )
    assert (ours(done), failures_in_junit(done) > 0) == (["aa==3.0"], True)


def test_a_printed_number_and_a_word_both_count(tool, packages):
    test = script(tool, "import aa, bb\nprint('score', 0.5 if aa.N < 4 else 0.6)\nprint('a' * bb.N)")
    done = upgrade(tool, "--to", "aa==4.0,bb==2.0,cc==1.0", "--", *test)
    assert done.code == 1
    assert [ends(x) for x in done.findings] == [
        ("introduced", "aa", "3.0", "4.0"),
        ("introduced", "bb", "1.0", "2.0"),
    ]


def test_with_nothing_ok_before_it_cannot_judge(tool, packages):
    done = upgrade(tool, "--", *script(tool, "import yaml"))
    assert (done.code, "--with yaml" in done.words, (done.folder / "constraints.txt").exists()) == (
        3,
        True,
        False,
    )


def test_a_test_that_fails_once_does_not_fail_the_gate(tool, packages, tmp_path_factory):
    once = (
        "import aa, os\nif aa.N == 4 and not os.path.exists('seen'): open('seen', 'w'); raise OSError('once')"
    )
    outside = tmp_path_factory.mktemp("outside")
    done = upgrade(
        tool, f"--option=test.share={outside}", "--", *script(tool, once.replace("seen", f"{outside}/seen"))
    )
    assert (done.code, [x["kind"] for x in done.findings]) == (0, ["flaky"])


def test_a_matrix_gives_the_models_and_real_releases_are_kept_back(tool):
    matrix = tool.write(
        models=[graphs.chain(tool.folder)], stages=["simplify", "load"], constraints=["numpy<2"]
    )
    old = "onnx==1.16.0,onnxruntime==1.20.0,onnxsim==0.4.28"
    done = tool("upgrade", matrix, "--from", old, "--as-of", "2024-12-04")
    assert (done.code, ends(done.findings[0])) == (1, ("introduced", "onnxsim", "0.4.30", "0.4.31"))
    assert {"onnxsim==0.4.30", "onnxruntime==1.20.1", "onnx==1.17.0"} <= set(pinned(done))
