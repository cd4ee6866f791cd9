"""What the commands do. Each job chooses its pairs of cells, and no job imports another."""
