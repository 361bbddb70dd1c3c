"""The pipeline on a Ray cluster."""
