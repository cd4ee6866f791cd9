"""Read the user's inputs for a model, or make some up."""
