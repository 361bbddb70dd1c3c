"""Teaches a reader: from labels, or from a language model while a run goes on."""
