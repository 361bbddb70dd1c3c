"""The embedded model, which chooses each value on a form."""
