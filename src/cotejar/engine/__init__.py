"""A run, the wrappers that it puts around its models, its ledger, and the continuation of cut JSON."""
