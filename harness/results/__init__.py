"""The stored formats: `results.json` and `watch.json`. Fields may be added, and never changed."""
