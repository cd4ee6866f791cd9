"""onnx-matrix: find the release that broke an ONNX pipeline. The public Python names are in `onnx_matrix`."""
