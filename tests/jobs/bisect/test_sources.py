"""From a planted release to its function and its commit, in real environments and a real repository."""

import subprocess

import pytest
from helpers import ends, script
from local_index import source_tree

GOOD = "def area(x):\n    return x * x\n"
BAD = "def area(x):\n    return x + x  # </pre><script>\n"


class Clone:
    def __init__(self, folder):
        self.folder = folder
        self.git("init", "-b", "main")

    def git(self, *words):
        who = "-c", "user.name=test", "-c", "user.email=test@example.org"
        done = subprocess.run(
            ["git", *who, *words], cwd=self.folder, check=True, capture_output=True, text=True
        )
        return done.stdout.strip()

    def commit(self, subject, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        self.git("add", "."), self.git("commit", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")

    def contents(self):
        return {x: x.read_bytes() for x in self.folder.rglob("*") if x.is_file()}


@pytest.fixture
def clone(tmp_path_factory):
    return Clone(tmp_path_factory.mktemp("repository"))


def bisect(tool, good, bad, source, *flags):
    return tool(
        "bisect", f"--good={good}", f"--bad={bad}", "--python=3.10", *flags, "--", *script(tool, source)
    )


def test_the_function_a_patch_and_the_commit(tool, index, clone):
    path, other = "python/tools/shapes.py", "\n\ndef other():\n    return {}\n".format
    clone.commit("Begin", {path: GOOD + other(1)})
    (
        clone.git("checkout", "-b", "rel-1"),
        clone.commit("Release", {}),
        clone.git("tag", "v1"),
        clone.git("checkout", "main"),
    )
    clone.commit("Break the syntax", {path: "def ("})
    clone.commit("Mend it", {path: GOOD + other(2)})
    guilty = clone.commit("Add <b>faster</b> (#12)", {path: BAD + other(2)})
    clone.commit("Go on", {path: BAD + other(3)})
    clone.git("remote", "add", "origin", "git@github.com:example/lib.git")
    urls = ["Source, https://github.com/example/lib/tree/main", "Changelog, javascript:alert(1)"]
    for version, text in (("1.0", GOOD + other(1)), ("2.0", BAD + other(3))):
        index.publish("lib", version, more={"lib/shapes.py": text}, urls=urls)
    before = clone.contents()

    done = bisect(
        tool,
        "lib==1.0",
        "lib==2.0",
        "from lib.shapes import area\nassert area(3) == 9",
        "--repo",
        clone.folder,
    )
    source, page = done.findings[0]["source"], (done.folder / "index.html").read_text()
    assert (source["files"], source["functions"], source["commit"]) == (["lib/shapes.py"], ["area"], guilty)
    assert source["pull_request"] == "https://github.com/example/lib/pull/12"
    assert source["diff"].splitlines()[5:7] == ["-    return x * x", "+" + BAD.splitlines()[1]]
    assert (done.folder / source["patch"]).read_text().count("\n+ ") == 1
    assert (clone.contents(), "</pre><script>" in page, "<b>faster" in page, "javascript:" in page) == (
        before,
        False,
        False,
        False,
    )
    upstream = " ".join(done.words.partition("For an upstream issue")[2].split())
    for words in (
        "in area",
        guilty[:10],
        "check.py, line 2: assert area(3) == 9",
        "Python 3.10",
        "example/lib/releases",
    ):
        assert words in upstream
    assert all(words in done.words for words in ("v1 lies on another branch", "no tag for 2.0"))
    # The environments that the mixtures were made from are as they were.
    assert bisect(
        tool, "lib==1.0", "lib==2.0", "from lib.shapes import area\nassert area(3) == 9"
    ).statuses() == ["OK", "NG"]


def test_two_git_pins_are_searched_by_commit(tool, clone):
    hashes = [
        clone.commit(f"Number {n}", source_tree("lib", "1.0", source=f"N = {n}", building="1 / 0" * (n == 2)))
        for n in range(5)
    ]
    good, bad = (f"lib @ git+{clone.folder.as_uri()}@{x}" for x in (hashes[0], hashes[4]))
    (found,) = bisect(tool, good, bad, "import lib\nassert lib.N < 4").findings
    assert (ends(found), found["subject"]) == (("introduced", "lib", hashes[3], hashes[4]), "Number 4")


def test_two_dev_builds_are_searched_by_dev_build(tool, index):
    for number in range(1, 10):
        index.publish("lib", f"2.0.dev{number}", source=f"N = {number}")
    (found,) = bisect(tool, "lib==2.0.dev1", "lib==2.0.dev9", "import lib\nassert lib.N < 4").findings
    assert ends(found) == ("introduced", "lib", "2.0.dev3", "2.0.dev4")
