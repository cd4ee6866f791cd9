"""The store, and the running of steps and cells."""
