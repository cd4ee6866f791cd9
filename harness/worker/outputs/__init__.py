"""Measure how two sets of outputs differ."""
