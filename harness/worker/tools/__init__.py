"""What the tasks of several tools share."""
