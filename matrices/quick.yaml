# The fault of rcnn.yaml on a graph of three nodes: no torch, and under a minute.
# On this graph it shows earlier than on the detectors.
python: "3.10"
as_of: 2024-12-04
models: [reshape_chain]
packages:
  onnx: 1.16.0
  onnxruntime: [1.16.2, 1.20.0]
  onnxsim: [skip, 0.4.28, 0.4.30, 0.4.31, 0.4.36]
constraints: ["numpy<2"]   # onnxruntime 1.16.2 does not import under numpy 2
known:
  - {message: Dimension could not be inferred, when: {onnxsim: ">=0.4.31"}}
