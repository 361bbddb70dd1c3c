"""Whether a text means what a draft says, and not only holds its values. No model is called."""
