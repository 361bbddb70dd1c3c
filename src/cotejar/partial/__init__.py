"""Truncated JSON: verdict, closing and joining. No model and no I/O."""
