# Six mmdetection R-CNN models that loaded in October and fail in December.
# A and B are the two environments that their users compared.
python: "3.10"
as_of: 2024-12-04
models:
  - faster_rcnn_r50_fpn
  - faster_rcnn_r50_pafpn
  - faster_rcnn_r101_fpn
  - mask_rcnn_r50_fpn
  - mask_rcnn_r101_fpn
  - dynamic_rcnn_r50_fpn
environments:
  A: {packages: {onnx: 1.14.0, onnxruntime: 1.16.2}}
  B: {packages: {onnx: 1.16.0, onnxruntime: 1.20.0}}
packages:
  onnxsim: [skip, 0.4.33, 0.4.36]
constraints: ["numpy<2"]   # A's releases do not import under numpy 2
known:
  - {message: Dimension could not be inferred, when: {onnxsim: ">=0.4.36"}}
