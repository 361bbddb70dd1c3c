"""Outcomes as the rows of files and databases that people also edit."""
