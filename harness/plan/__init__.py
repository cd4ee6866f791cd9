"""Cells, and the environments that their stages need. Nothing here asks an index or runs a step."""
