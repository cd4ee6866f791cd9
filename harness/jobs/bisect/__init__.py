"""`bisect`: search the releases between two states, or behind the findings of a matrix."""
