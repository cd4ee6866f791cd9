import json
import shutil
import subprocess
from pathlib import Path

import pytest
import uv

from harness.errors import InputError
from harness.spec.freeze import read_freeze
from harness.spec.lock_selection import ExtrasAndGroups
from harness.spec.text import yaml_without_pasting

CLEAN = "onnx==1.16.0\nonnxruntime-gpu==1.20.0\ntorch==2.6.0\n"
ROWS = [line.split("==") for line in CLEAN.split()]
GROUP = """marker = "'default' in dependency_groups"\n"""
FORMS = {
    "prompt": f"$ pip freeze | grep onnx\n{CLEAN}(venv) me@box:~/work$ ",
    "root's prompt": f"root@4f2a:/work# python3 -m pip freeze\n{CLEAN}root@4f2a:/work# ",
    "powershell": f"PS C:\\work> pip freeze\r\n{CLEAN}".replace("\n", "\r\n").encode("utf-16"),
    "bom": CLEAN.encode("utf-8-sig"),
    "fences": f"```text\n# October\n\n{CLEAN}```\n",
    "grep's colours": CLEAN.replace("onnx", "\x1b[01;31m\x1b[Konnx\x1b[m\x1b[K"),
    "spelling": "ONNX == 1.16.0  # pinned\n  onnxruntime_GPU[cuda]==1.20.0\nTorch===2.6.0",
    "local version": CLEAN.replace("2.6.0", "2.6.0+cu124"),
    "markers": f"{CLEAN}pywin32==306 ; sys_platform == 'nowhere'\nnumpy==2.3.0; python_version >= '3.11'",
    "hashes": CLEAN.replace("\n", " \\\n    --hash=sha256:aa \\\n    --hash=sha256:bb\n    # via x\n"),
    "another machine": f"-e /home/me/mine\nsix @ file:///croot/six_1/work\n{CLEAN}",
    "a wheel that is gone": CLEAN.replace(
        "onnx==1.16.0", f"onnx @ file:///gone/onnx-1.16.0-py3-none-any.whl#sha256={'a' * 64}"
    ),
    "pip list": "Package    Version\n------- -------\n"
    + "".join(f"{a:20}{b}\n" for a, b in ROWS)
    + "\n[notice] A new release",
    "conda list": "# Name Version Build Channel\npython 3.10.4 h12_0\ntzdata 2024x h0\n"
    + "".join(f"{a}  {b}  pypi_0  pypi\n" for a, b in ROWS),
    "conda export": "".join(f"{a}={b}=py310_0\n" for a, b in ROWS).replace("torch", "pytorch"),
    "json": str([{"name": a, "version": b} for a, b in ROWS]).replace("'", '"'),
    "uv.lock": "version = 1\n"
    + "".join(f'[[package]]\nname = "{a}"\nversion = "{b}"\n' for a, b in ROWS)
    + '[[package]]\nname = "mine"\nversion = "0.1"\nsource = { editable = "." }\n'
    + 'dependencies = [{name = "onnx"}, {name = "onnxruntime-gpu"}, {name = "torch"}, {name = "numpy"}]\n'
    + '[[package]]\nname = "numpy"\nversion = "2.3"\nresolution-markers = ["python_version >= \'3.11\'"]\n',
    "pylock.toml": 'lock-version = "1.0"\n'
    + "".join(f'[[packages]]\nname = "{a}"\nversion = "{b}"\n{GROUP}' for a, b in ROWS),
}


def read(folder, content):
    (folder / "freeze.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_freeze(folder / "freeze.txt")


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_file_reads_as_the_clean_one(tmp_path, form):
    entries = read(tmp_path, FORMS[form]).for_python("3.10")
    assert [[name, entry.pin.version] for name, entry in entries.items() if name != "mine"] == ROWS


def test_what_is_left_out_or_replaced_is_said_once(tmp_path):
    notes = read(tmp_path, FORMS["another machine"].replace("2.6.0", "2.6.0+cu124")).notes
    assert [note.partition("freeze.txt:")[2] for note in notes] == [
        "1: left out /home/me/mine: it is a source tree",
        "2: left out six: conda built it, and no version is given",
        "5: replaced torch 2.6.0+cu124 by the index's 2.6.0",
    ]


def test_conda_tells_the_python(tmp_path):
    assert read(tmp_path, FORMS["conda list"]).python == "3.10"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("this is what I have", "is not a requirement"),
        ("onnx==1.14.0", "but 1.16.0 at"),
        ("-e ./sim#egg=onnxsim", "onnxsim cannot be installed again"),
        ("onnxsim @ file:///croot/onnxsim_1/work", "onnxsim cannot be installed again"),
    ],
)
def test_what_would_change_the_verdict_is_refused_with_its_line(tmp_path, line, words):
    with pytest.raises(InputError, match=rf"freeze\.txt:4: .*{words}"):
        read(tmp_path, CLEAN + line)


CONDA = """name: work
channels:
  - conda-forge
dependencies:
  - _openmp_mutex=4.5=2_gnu
  - jpeg=9e=h5eee18b_1
  - numpy=1.26.4=py310hb13e2d6_0
  - conda-forge::scipy=1.11
  - pandas>=2,<3
  - onnx=1.14.0=py310_0
  - python=3.10.13=hd12c33a_0_cpython
  - pytorch=2.6=py3.10_cpu_0
  - pip:
      - onnx==1.16.0
prefix: /opt/conda/envs/work
"""
PIPFILE = {
    "_meta": {"requires": {"python_version": "3.9"}},
    "default": {"onnx": {"version": "==1.16.0"}, "six": {"version": "==1", "markers": "os_name == 'none'"}},
    "develop": {"onnx": {"version": "==1.14.0"}, "mine": {"editable": True, "path": "."}},
}
COLLECTED = """PyTorch version: 2.6.0+cu124
Python version: 3.12.3 (main, Jan 17 2025) [GCC 13.3.0] (64-bit runtime)
CPU:
Architecture: x86_64

Versions of relevant libraries:
[pip3] onnx==1.16.0
[conda] blas 1.0 mkl
"""
POETRY = """[[package]]
name = "onnx"
version = "1.16.0"
groups = ["main", "dev"]
markers = {main = "python_version < '3.11'", dev = "python_version == '3.10'"}
[[package]]
name = "onnx"
version = "1.17.0"
markers = "python_version >= '3.11' and extra == 'export'"
[metadata]
lock-version = "2.1"
"""
UV_LOCK = """[[package]]
name = "mine"
source = { virtual = "." }
dependencies = [
  { name = "onnx", version = "1.16.0", marker = "os_name != 'none'" },
  { name = "onnx", version = "1.17.0", marker = "os_name == 'none'" },
  { name = "onnxruntime-gpu", marker = "os_name == 'none'" },
]
[[package]]
name = "onnxruntime-gpu"
version = "1.20.0"
source = { registry = "https://example.org" }
dependencies = [{ name = "six" }]
""" + "".join(
    f'[[package]]\nname = "{name}"\nversion = "{version}"\nsource = {{ registry = "https://example.org" }}\n'
    for name, version in (("onnx", "1.16.0"), ("onnx", "1.17.0"), ("six", "1.0"))
)
PYLOCK = """[[packages]]
name = "onnx"
wheels = [{url = "https://example.org/onnx-1.16.0-py3-none-any.whl"}]
[[packages]]
name = "mine"
"""


def stated(freeze, python="3.10"):
    entries = freeze.for_python(python).items()
    return {name: x.pin.label if x.pin else x.specifier for name, x in entries if x.installs}


@pytest.mark.parametrize(
    ("content", "python"),
    [(json.dumps(PIPFILE), "3.9"), (COLLECTED, "3.12"), (POETRY, None), (UV_LOCK, None), (PYLOCK, None)],
)
def test_a_lock_file_gives_the_versions_for_this_machine(tmp_path, content, python):
    freeze = read(tmp_path, content)
    assert (stated(freeze), freeze.default_python, freeze.python) == ({"onnx": "1.16.0"}, python, None)


@pytest.mark.parametrize("content", [CONDA, f"(work) $ conda env export\n{CONDA}", f"```yaml\n{CONDA}```"])
def test_a_conda_environment_is_read_as_conda_means_it(tmp_path, content):
    freeze = read(tmp_path, content)
    versions = {"numpy": "1.26.4", "scipy": "==1.11.*", "pandas": "<3,>=2", "torch": "2.6", "onnx": "1.16.0"}
    assert (stated(freeze), freeze.default_python) == (versions, "3.10")


def test_the_ranges_of_one_package_add_up(tmp_path):
    freeze = read(tmp_path, "numpy>=1.24\nnumpy<2\nnumpy!=1.25.0; os_name != 'none'\nsix==1.0\nsix>2\n")
    assert stated(freeze) == {"numpy": "!=1.25.0,<2,>=1.24", "six": "1.0"}
    assert "5: left out six>2" in freeze.notes[0]


BY_TOOLS = Path(__file__).parent / "written_by_tools"
OF_UV = {"docopt", "fork", "iniconfig", "pysocks", "python-dateutil", "six", "tqdm", "urllib3"}
OF_POETRY = {"fork", "iniconfig", "portalocker", "tqdm"}


@pytest.mark.parametrize(
    ("name", "extras", "groups", "installed", "six"),
    [
        ("uv/uv.lock", [], [], OF_UV, "1.17.0"),
        ("uv/uv.lock", ["old"], ["docs"], OF_UV | {"pytz", "mdurl"}, "1.15.0"),
        ("uv/pylock.toml", [], [], OF_UV, "1.17.0"),
        ("uv/requirements.txt", [], [], OF_UV, "1.17.0"),
        *((f"poetry{n}/poetry.lock", [], [], OF_POETRY, None) for n in (1, 2)),
        *(
            (
                f"poetry{n}/poetry.lock",
                ["dates"],
                ["docs"],
                OF_POETRY | {"python-dateutil", "six", "mdurl"},
                "1.17.0",
            )
            for n in (1, 2)
        ),
        ("Pipfile.lock", [], [], {"fork", "six"}, "1.17.0"),
        ("Pipfile.lock", [], ["dev"], {"fork", "six", "iniconfig"}, "1.17.0"),
    ],
)
def test_a_lock_file_installs_what_its_tool_would_from_the_same_sources(name, extras, groups, installed, six):
    freeze = read_freeze(BY_TOOLS / name, added=ExtrasAndGroups.of(extras, groups))
    entries = freeze.for_python("3.10")
    assert (stated(freeze).keys(), stated(freeze).get("six")) == (installed, six)
    assert (
        entries["fork"].pin.location
        == "git+https://example.org/team/fork.git@bbec980aae118a70047a7a1dd2dad6a4aac3f121"
    )
    assert [Path(x.location).name for x in freeze.projects] == ["inhouse"]
    assert len(entries["iniconfig"].pin.hashes) == 2


@pytest.mark.parametrize(
    ("extras", "words"), [(["old", "new"], "cannot be installed together"), (["odl"], "no extra")]
)
def test_extras_that_the_lock_files_tool_refuses_are_refused(extras, words):
    with pytest.raises(InputError, match=words):
        read_freeze(BY_TOOLS / "uv/uv.lock", added=ExtrasAndGroups.of(extras, []))


def test_a_poetry_1_lock_without_its_project_needs_nothing_of_another_platform(tmp_path):
    freeze = read(tmp_path, (BY_TOOLS / "poetry1/poetry.lock").read_text())
    assert stated(freeze).keys() == OF_POETRY | {"mdurl"}


def test_a_conda_export_has_only_its_python_packages_under_their_names_on_the_index():
    freeze = read_freeze(BY_TOOLS / "environment.yml")
    assert {"bzip2", "tk", "jpeg", "brotli", "tzdata", "python_abi"} <= set(freeze.not_python)
    assert stated(freeze).items() >= {"matplotlib": "3.10.9", "msgpack": "1.2.2", "tzdata": "2026.3"}.items()
    assert len(stated(freeze)) == 19


def test_a_url_without_a_name_has_that_of_its_repository_or_its_file(tmp_path):
    lines = (
        "git+https://x.org/CLIP.git@v1",
        "-e git+ssh://git@x.org/a@abcdef12#egg=b",
        "https://x.org/c-d-1.0.zip",
    )
    found = stated(read(tmp_path, "\n".join(lines)))
    assert (found["clip"], found["b"], found["c-d"][:4]) == ("git@v1", "git@abcdef1", "1.0@")


def test_a_constraints_file_installs_nothing(tmp_path):
    (tmp_path / "limits.txt").write_text("six==1.0\ntorch==2.6.0\n")
    freeze = read(tmp_path, "-c limits.txt\nsix\n")
    assert (stated(freeze), freeze.for_python("3.10")["torch"].pin.version) == ({"six": "1.0"}, "2.6.0")


@pytest.mark.parametrize("name", ["uv", "uv-workspace", "uv-groups", "uv-members"])
def test_a_uv_lock_without_its_project_installs_what_uv_exports(tmp_path, name):
    shutil.copy(BY_TOOLS / name / "uv.lock", tmp_path)
    export = "export", "--frozen", "--offline", "--no-config", "--no-emit-workspace", "-o", "requirements.txt"
    subprocess.run([uv.find_uv_bin(), *export], cwd=tmp_path, check=True, capture_output=True)
    ours, theirs = (stated(read_freeze(tmp_path / x)) for x in ("uv.lock", "requirements.txt"))
    assert ours == theirs != {}


def test_a_lock_file_keeps_its_curly_quotes(tmp_path):
    package = '[[package]]\nname = "a"\nversion = "1.0"\ndescription = "A “quick” one"\n'
    (tmp_path / "poetry.lock").write_text(
        f'{package}[metadata]\nlock-version = "2.0"\ncontent-hash = ""\n', encoding="utf-8"
    )
    assert [entry.package for entry in read_freeze(tmp_path / "poetry.lock").entries] == ["a"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("python:\u00a0“3.10”\u00a0", 'python: "3.10" '),
        ("\u3000\u3000- \u2018a\u2019", "  - 'a'"),
        ('test: "echo “a\u3000b”: “c”"', 'test: "echo “a\u3000b”: “c”"'),
        ("test: echo “a\u3000b”", "test: echo “a\u3000b”"),
    ],
)
def test_pasted_characters_are_mended_only_around_a_yaml_value(typed, meant):
    assert yaml_without_pasting(typed) == meant


def test_lines_that_pip_accepts(tmp_path, monkeypatch):
    for folder in ("libs/inner", "elsewhere", "vendor"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "pyproject.toml").touch()
    for name in ("vendor/foo-1.0.tar.gz", "x-1-py3-none-any.whl", "y-1-py3-none-any.whl"):
        (tmp_path / name).touch()
    monkeypatch.setenv("SIX", "1.16.0")
    monkeypatch.setenv("PWD", str(tmp_path))
    lines = "libs/inner", "vendor/foo-1.0.tar.gz", "six==${SIX}", "file://${PWD}/x-1-py3-none-any.whl"
    lines += "./y-1-py3-none-any.whl; python_version < '3'", "./elsewhere; sys_platform == 'none'"
    (path := tmp_path / "requirements.txt").write_text("\n".join([*lines, "z==2 --config-settings a=b"]))
    found = read_freeze(path)
    assert {name: x.pin.version for name, x in found.for_python("3.11").items()} == {
        "foo": "1.0",
        "six": "1.16.0",
        "x": "1",
        "z": "2",
    }
    assert [(Path(x.location).name, x.marker) for x in found.projects] == [
        ("inner", ""),
        ("elsewhere", "sys_platform == 'none'"),
    ]
