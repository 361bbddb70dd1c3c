"""What a model is told of an input file: enough to read it right, and never the whole of it."""
