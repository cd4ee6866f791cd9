"""What the commands do: each job measures through the engine and gives `Results`."""
