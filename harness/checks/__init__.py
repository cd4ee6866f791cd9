"""What a cell was measured to pass and to fail, and the rule that makes a regression of it."""
