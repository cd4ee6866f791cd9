python: "3.10"
as_of: 2023-06-04
models: [wrapped, reshape_chain]
packages: {onnx: 1.17.0, onnxruntime: 1.20.1, numpy: 1.26.4, onnxsim: latest}
