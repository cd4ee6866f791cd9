"""What the commands do: one folder for each, and beside them what they share."""
