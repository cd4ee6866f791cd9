# A detector that is traced at batch 4, declares its batch dynamic, and fails at batch 2.
# The newest releases fail as well: tracing fixed the batch, and no release is to blame.
python: "3.12"
models:
  - recipe: fasterrcnn_resnet50_fpn_v2
    options:
      export: {opset: 20, batch: 4, size: [224, 224], dynamic: true}
    shapes:
      - {images: [4, 3, 224, 224]}
      - {images: [4, 3, 448, 224]}
      - {images: [2, 3, 448, 224]}
environments:
  reported: {packages: {torch: 2.6.0, torchvision: 0.21.0, onnx: 1.17.0, onnxruntime: 1.20.1}}
  newest: {packages: {torch: latest, torchvision: latest, onnx: latest, onnxruntime: latest}}
known:
  - {stage: run, message: Split}
