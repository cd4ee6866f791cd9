# The newest releases, every night. Put your own models in place of these.
# Ranges and `latest` are looked up afresh, and only steps that are new are run.
python: "3.12"
models:
  - reshape_chain
  - recipe: fasterrcnn_resnet50_fpn
packages:
  torch: 2.6.0
  torchvision: 0.21.0
  onnxruntime: latest
  onnxsim: [skip, latest]
