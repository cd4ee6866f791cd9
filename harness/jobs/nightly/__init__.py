"""`nightly`: run a matrix, compare it with the earlier nights, and bisect what broke."""
