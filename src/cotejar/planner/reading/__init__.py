"""From a mission's text to its constraints."""
