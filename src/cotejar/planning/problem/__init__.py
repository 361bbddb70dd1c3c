"""A scheduling problem, and its constraints file."""
