"""Counts, scores, thresholds and estimates."""
