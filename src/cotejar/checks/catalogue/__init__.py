"""Matching a value to a row of the user's own list."""
