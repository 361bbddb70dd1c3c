"""Checked results from language models."""
