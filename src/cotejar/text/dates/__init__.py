"""Dates and times, named or relative."""
