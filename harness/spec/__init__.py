"""Matrix files, freeze files and version expressions, read into typed, frozen values."""
