"""Judge a model's output tensors against a reference."""
