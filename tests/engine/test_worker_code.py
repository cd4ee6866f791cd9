from harness.engine import worker_code


def names(module):
    return {path.stem for path in worker_code.sources(module)}


def test_a_steps_key_covers_what_its_task_imports_and_no_other_task():
    assert {"export", "cases", "feeds", "tensors", "protocol", "step", "chains"} <= names("export")
    assert {"cuda", "execution", "tensors"} <= names("tensorrt")  # Some are imported in functions.
    assert not {"cases", "compare", "serving"} & names("onnxruntime")
