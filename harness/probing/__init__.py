"""Ask for cells and for their repeats, and keep what has been measured."""
