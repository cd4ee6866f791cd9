# TensorRT 8.6 refuses torchvision's Faster R-CNN from torch 2.0.0: first for an If whose branches
# differ in rank, and once constants are folded, for a Reshape of an empty tensor.
# The two small models show those faults alone. TensorRT 8.6 needs a GPU; TensorRT-RTX does not.
python: "3.10"
models: [if_rank_mismatch, reshape_empty, fasterrcnn_resnet50_fpn]
packages:
  torch: [2.0.0, 2.1.2]
  onnxruntime: 1.20.0
  tensorrt: 8.6.0
  tensorrt-rtx-cu12: 1.7.1.116
  polygraphy: [skip, 0.49.9]
constraints:
  - numpy<2
  - nvidia-cudnn-cu12<9   # TensorRT 8.6 links to cuDNN 8
stages: [export, simplify, load]
known:
  - {model: [if_rank_mismatch, reshape_empty], stage: load}
