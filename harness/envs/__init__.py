"""Releases from the index, interpreters, and the environments that steps run in."""
