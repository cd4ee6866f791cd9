"""Go from wrong outputs to the first node that goes wrong, on the whole model."""
