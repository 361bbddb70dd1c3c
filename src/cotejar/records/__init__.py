"""Messages to checked records."""
