"""The model's analysis of a mission, step by step."""
