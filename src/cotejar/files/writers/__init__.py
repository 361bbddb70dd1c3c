"""One writer for each output format. Each is a context manager that gives the function that writes a row."""
