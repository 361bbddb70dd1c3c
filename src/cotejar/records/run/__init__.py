"""A pile of texts on its way through a reader."""
