"""Truncated JSON: verdicts, closing and joining, as pure functions."""
