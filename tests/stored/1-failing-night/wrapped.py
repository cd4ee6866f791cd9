"""Fails with an exception that wraps another, whose message the first release did not store."""

import onnx


def export(path):
    try:
        raise ValueError(f"onnx {onnx.__version__} has no such axis")
    except ValueError as error:
        raise RuntimeError("the export failed") from error
