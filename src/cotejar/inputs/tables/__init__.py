"""Files with rows and columns."""
