"""`upgrade`: whether a set of packages can be upgraded, and how far."""
