"""Tables that people fill in: a column of texts, and a column for each field."""
