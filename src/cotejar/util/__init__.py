"""Plumbing that knows nothing of records or models."""
