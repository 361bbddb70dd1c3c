"""Scores for spans and choices, and how they are fitted. It knows nothing of schemas."""
