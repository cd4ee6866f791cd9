# Exported with one environment, loaded with the other: which side is at fault?
# A and B differ in three packages at once, so the suspects stay ambiguous here.
# `onnx-matrix bisect rcnn-cross` separates them.
python: "3.10"
as_of: 2024-12-04
models: [faster_rcnn_r50_fpn]
environments:
  A: {packages: {onnx: 1.14.0, onnxruntime: 1.16.2, onnxsim: 0.4.33}}
  B: {packages: {onnx: 1.16.0, onnxruntime: 1.20.0, onnxsim: 0.4.36}}
cross: true
constraints: ["numpy<2"]   # A's releases do not import under numpy 2
known:
  - {message: Dimension could not be inferred}
