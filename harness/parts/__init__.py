"""The ways to take a difference apart, so that a search can find the smallest part that matters."""
