"""Build and execute engines with any release of TensorRT."""
