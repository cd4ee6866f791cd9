"""`report`: draw stored results again, merge shards, or set machines side by side."""
