"""Cells, and the environments that their stages need. Pure: the index is passed in."""
