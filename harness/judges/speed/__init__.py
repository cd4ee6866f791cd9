"""Judge a cell's speed and size against a baseline's."""
