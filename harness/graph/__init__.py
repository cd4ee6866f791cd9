"""Reading, diffing, checking and reducing ONNX graphs. Importing any of it imports onnx."""
