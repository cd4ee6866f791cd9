"""The stages of a cell and the tools that do them: one file for each, listed in `registry.py`."""
