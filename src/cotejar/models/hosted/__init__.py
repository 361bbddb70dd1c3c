"""Models behind an HTTP server, and the protocols that they speak."""
