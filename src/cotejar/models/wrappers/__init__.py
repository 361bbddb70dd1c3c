"""What is added to a model, one thing each."""
