"""Run the user's own command in the environment under test, and read how it ended."""
