"""Each protocol's request and reply bodies. Pure functions: no I/O."""
