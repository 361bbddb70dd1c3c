"""One module for each group of routes: read the request, call, reply."""
