"""The orders along which a search looks for a boundary. A new one is a file, and a line in `registry.py`."""
