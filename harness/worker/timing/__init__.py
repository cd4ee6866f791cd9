"""Time and profile a model or a command."""
