"""The compare stage: a reference for each cell, and the steps that compare with it."""
