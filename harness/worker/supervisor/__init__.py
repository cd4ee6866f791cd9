"""Start each step, hold it to its limits, and record how it ended."""
