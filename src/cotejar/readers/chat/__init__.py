"""A language model that writes its records as JSON."""
