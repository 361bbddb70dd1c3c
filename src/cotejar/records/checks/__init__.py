"""What a draft is held against, and the decision."""
