"""What several jobs have in common. No job imports another."""
