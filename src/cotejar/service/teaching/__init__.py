"""Tasks that keep their fields, and the readers that people teach them."""
