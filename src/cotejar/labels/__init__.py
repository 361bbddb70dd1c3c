"""Right answers that people gave: their store, their files, and what they settle."""
