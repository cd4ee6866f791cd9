# One R-CNN as people ship it: simplified, then plain, quantised or halved, under three runtimes.
python: "3.11"
as_of: 2026-12-20
models:
  - {recipe: faster_rcnn_r50_fpn, name: plain}
  - recipe: faster_rcnn_r50_fpn
    name: quantised
    stages: [simplify, quantize_dynamic, compare]
  - recipe: faster_rcnn_r50_fpn
    name: halved
    stages: [simplify, float16, compare]
runtimes: [onnxruntime, openvino, opencv]
packages:
  onnxsim: 0.8.1
options:
  quantize_dynamic: {weight_type: QUInt8}
  float16: {keep_io_types: true}
