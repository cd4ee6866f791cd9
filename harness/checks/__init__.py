"""What a cell was measured to pass and to fail."""
