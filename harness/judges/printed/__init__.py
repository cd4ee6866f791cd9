"""The judge of what a command prints and writes."""
