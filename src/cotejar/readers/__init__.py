"""Whatever drafts a record from a text."""
