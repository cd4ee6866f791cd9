# Generated graphs under the two newest releases of a runtime and of three optimisers.
# --option export.count=N and --option export.seed=N choose the graphs.
python: "3.12"
models: [generated_graphs]
simplifiers: [onnxscript]
environments:
  runtime:
    packages:
      onnxruntime: [previous, latest]
  tools:
    packages:
      onnxruntime: latest
      onnxsim: [previous, latest]
      onnxslim: [previous, latest]
      onnxscript: [previous, latest]
