"""Made-up worlds of packages with planted faults, in which blame is checked against the truth."""
