"""The ways to decide whether a check passed. Each folder has all of its subject."""
