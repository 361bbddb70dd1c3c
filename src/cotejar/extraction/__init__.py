"""Many texts through the pipeline, from the options to the summary."""
