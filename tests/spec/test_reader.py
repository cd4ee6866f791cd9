"""Reading matrix files: as people save them, and when they are wrong."""

import json
import pickle
from pathlib import Path

import graphs
import jsonschema
import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from harness.errors import InputError
from harness.spec import schema, shipped
from harness.spec.reader import read_matrix
from harness.spec.text import read_text

CLEAN = """\
python: 3.10
as_of: 2024-12-04
models: [reshape_chain]
packages:
  onnxruntime: 1.20
  onnxsim: [skip, ">=0.4.30,<0.5"]
options:
  compare: {rtol: 1e-3}
"""
SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "windows-1252": f"# café\n{CLEAN}".encode("cp1252"),
    "pasted": CLEAN.replace("  ", "\u00a0\u00a0").replace('">', "\u201c>").replace('5"', "5\u201d").encode(),
    "fenced": f"```yaml\n{CLEAN}```".encode(),
    "spelt otherwise": CLEAN.replace("onnxruntime: 1.20", "OnnxRuntime: ==1.20")
    .replace("skip", "Skip")
    .encode(),
    "with empty keys": f"---\n{CLEAN}known:\n  # - nothing yet\n".encode(),
}


def read(folder, content):
    path = folder / "matrix.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_matrix(str(path))


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_file_reads_as_the_clean_one(tmp_path, form):
    matrix = read(tmp_path, SAVED[form])
    assert (matrix.pythons, str(matrix.as_of)) == (("3.10",), "2024-12-04")
    assert matrix.axes["onnxruntime"][0].version == "1.20"
    assert [x.expression for x in matrix.axes["onnxsim"]] == ["skip", "<0.5,>=0.4.30"]
    assert matrix.models[0].options["compare"] == {"rtol": 0.001}


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 9)
)
MODELS = "models: [reshape_chain]\n"


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        (MODELS + "pakages: {}", 2, "unknown key 'pakages' did you mean packages?"),
        (MODELS + "options:\n  load:\n    optimisation: all", 4, "did you mean optimization?"),
        (MODELS + "options:\n  load: {optimization: full}", 3, "unknown value 'full'"),
        ("models:\n  - reshape_chain\n  - faster_rcnn_r50_fnp", 3, "did you mean faster_rcnn_r50_fpn?"),
        ("models:\n  - path: gone.onnx", 2, "gone.onnx does not exist"),
        (
            "models:\n  - recipe: reshape_chain\n    options: {export: {opset: 1}}",
            3,
            "unknown option 'opset'",
        ),
        ("models: [reshape_chain, reshape_chain]", 1, "already a model named"),
        (MODELS + "packages:\n  onnx: [1.14\nstages: [load]", 3, "broken YAML"),
        (MODELS + "packages:\n\tonnx: 1.14", 3, "indent with spaces"),
        (MODELS + "packages:\n  onnx: >=1.14", 3, "in quotes"),
        (MODELS + "packages:\n  onnx: 1.14\n  onnx: 1.15", 4, "given twice, first on line 3"),
        (MODELS + "packages:\n  onnx: skip", 3, "cannot be `skip`"),
        (MODELS + "packages:\n  onnx:", 3, "found nothing"),
        (MODELS + "packages:\n  --index-url: 1", 3, "not a package's name"),
        (MODELS + "packages:\n  onnx: '1; rm -rf ~'", 3, "is not a version"),
        (MODELS + "constraints: ['-r /etc/passwd']", 2, "is not a requirement"),
        (MODELS + "as_of: 04/12/2024", 2, "YYYY-MM-DD"),
        (MODELS + "python: three", 2, "not a version of Python"),
        (MODELS + "stages: [lod]", 2, "did you mean load?"),
        (MODELS + "name: !!python/object/apply:os.system [x]", 2, "tag"),
        ("name: " + "[" * 5000, 1, "deeper than the limit"),
        (BOMB, 6, "past the limit"),
        ("- a list", 1, "expected keys"),
        ("name: x", 1, "models is missing"),
        ("", 1, "empty"),
    ],
)
def test_a_wrong_file_is_refused_with_its_line(tmp_path, content, line, words):
    with pytest.raises(InputError) as caught:
        read(tmp_path, content)
    assert f"matrix.yaml:{line}: " in str(caught.value)
    assert words in f"{caught.value} {caught.value.hint}"


class Planted:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("packages: {onnxsimm: 0.4.30}", "did you mean onnxsim?"),
        ("packages: {onnxsim: 0.4.32}", "the nearest: 0.4.31, 0.4.33"),
        ('packages: {onnxsim: ">0.4.31,<0.4.33"}', "has no release in"),
        ("models: [cut.onnx]", "cut.onnx is truncated"),
        ("models: [empty.onnx]", "it has no graph"),
        ("models: [escapes.onnx]", "points outside the model's folder"),
        ("models: [{path: tanh.onnx, inputs: other.npz}]", "no input 'z'"),
        ("models: [{path: tanh.onnx, inputs: pickled.npz}]", "pickles are never read"),
        ("models: [{path: tanh.onnx, inputs: objects.npz}]", "pickles are never read"),
        ("models: [{path: tanh.onnx, shapes: [{x: [9, 9]}]}]", "the model declares [2, 3]"),
        ("models: [{path: tanh.onnx, between: {inputs: [yy]}}]", "did you mean y?"),
    ],
)
def test_bad_input_exits_2_before_any_environment_is_built(tool, entry, words):
    folder = tool.with_own_cache().folder
    graphs.tanh(folder)
    (folder / "cut.onnx").write_bytes((folder / "tanh.onnx").read_bytes()[:30])
    (folder / "empty.onnx").touch()
    model = graphs.chain_model()
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "placeholder")
    model.graph.initializer[0].external_data[0].value = "../outside.bin"
    (folder / "escapes.onnx").write_bytes(model.SerializeToString())
    np.savez(folder / "other.npz", z=np.ones(2))
    np.savez(folder / "objects.npz", x=np.array([Planted(folder / "ran")]))
    (folder / "pickled.npz").write_bytes(pickle.dumps(Planted(folder / "ran")))
    (folder / "m.yaml").write_text(f'python: "3.10"\n{entry}\n' + ("" if "models" in entry else MODELS))

    done = tool("run", "m.yaml")
    assert (done.code, done.out) == (2, "")
    assert done.err.splitlines()[-1 - ("hint:" in done.err)].startswith("error: m.yaml:2: ")
    assert words in done.err
    assert not list(tool.cache.glob("*/environments/*"))
    assert not (folder / "ran").exists()


def test_too_many_cells_are_refused_without_asking_the_index(tool):
    versions = [f"1.{n}" for n in range(40)]
    done = tool.with_own_cache().run(
        "--offline", models=["reshape_chain"], packages=dict.fromkeys("abc", versions)
    )
    assert (done.code, "limit of 50000 cells" in done.err) == (2, True)


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "utf-32-le", "cp1252"]
)
def test_a_short_text_keeps_its_letters(tmp_path, encoding):
    (tmp_path / "text").write_bytes("é: × größe\n".encode(encoding))
    assert read_text(tmp_path / "text", 99) == "é: × größe\n"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_letter_late_in_a_long_text_is_kept(tmp_path, encoding):
    (tmp_path / "text").write_bytes(("six==1.0\n" * 50_000 + "# größe\n").encode(encoding))
    assert read_text(tmp_path / "text", 1 << 20).endswith("# größe\n")


@given(st.text("abc =1.2\n#-+:[]éß×模型✅"))
def test_utf_8_is_never_taken_for_another_encoding(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "utf-8.txt").write_bytes(text.encode())
    assert read_text(path, 1 << 20) == text


def test_the_published_schema_is_current_and_accepts_the_shipped_matrices():
    published = json.loads((Path(__file__).parents[2] / "docs" / "matrix.schema.json").read_text())
    assert published == schema.json_schema(), "run `nox -s regenerate`"
    for path in shipped.MATRICES.glob("*.yaml"):
        assert read_matrix(path.stem).name == path.stem
        jsonschema.validate(json.loads(json.dumps(YAML(typ="safe").load(path), default=str)), published)
    jsonschema.validate(
        {"models": "x", "packages": None, "known": None, "options": {"load": None}}, published
    )
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"models": ["x"], "pakages": {}}, published)
