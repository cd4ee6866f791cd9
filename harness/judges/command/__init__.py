"""Judge the user's own command: by how it ends, and by its tests."""
