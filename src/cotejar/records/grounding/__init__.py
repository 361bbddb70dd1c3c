"""Checks that each value of a record stands in the text that it was taken from."""
