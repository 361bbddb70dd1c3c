"""One editor for each output format: it reads a table that is there, and changes only the rows that it is told to."""
