# /// script
# requires-python = "==3.10.*"
# dependencies = [
#   "coloredlogs==15.0.1",
#   "flatbuffers==24.3.25",
#   "humanfriendly==10.0",
#   "markdown-it-py==3.0.0",
#   "mdurl==0.1.2",
#   "mpmath==1.3.0",
#   "numpy==2.1.3",
#   "onnx==1.17.0",
#   "onnxruntime==1.20.1",
#   "onnxsim==0.4.36",
#   "packaging==24.2",
#   "protobuf==5.29.1",
#   "pygments==2.18.0",
#   "rich==13.9.4",
#   "sympy==1.13.3",
#   "typing-extensions==4.12.2",
# ]
# ///
"""Repeats a failure on model.onnx. Run it with `uv run repro.py`."""

import faulthandler
import onnx
import onnxruntime
import onnxsim
import os
import tempfile

faulthandler.enable()
here = os.path.dirname(os.path.abspath(__file__))
path = os.path.join(here, "model.onnx")

print("stage: simplify", flush=True)
model = onnx.load(path)
model, _ = onnxsim.simplify(model)
path = os.path.join(tempfile.mkdtemp(), "model.onnx")
onnx.save(model, path)

print("stage: load", flush=True)
session = onnxruntime.InferenceSession(path, providers=['CPUExecutionProvider'])

print("no failure")
