# A Resize with a dynamic batch, which TensorRT 7.0.0 and 7.2.1.4 build without an error and
# with the batch frozen at 1. Its twin with constant sizes is frozen on every release.
# The images need a container engine and a GPU; TensorRT-RTX needs neither.
python: "3.10"
models: [resize_dynamic, resize_constant]
packages:
  tensorrt:
    - {image: "nvcr.io/nvidia/tensorrt:20.03-py3"}
    - {image: "nvcr.io/nvidia/tensorrt:20.10-py3"}
    - {image: "nvcr.io/nvidia/tensorrt:20.12-py3"}
  tensorrt-rtx-cu12: 1.7.1.116
stages: [export, load]
options:
  load:
    profile:
      input: {min: [1, 3, 64, 64], opt: [4, 3, 64, 64], max: [8, 3, 64, 64]}
known:
  - {message: frozen axis, model: resize_constant}
