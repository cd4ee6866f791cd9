"""Releases, dates and files from the package indexes that the user has configured."""
