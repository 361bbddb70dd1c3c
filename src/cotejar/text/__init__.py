"""What a text says, found once: its words, numbers, dates and personal data. No I/O."""
