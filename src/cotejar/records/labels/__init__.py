"""Texts with their right answers."""
