"""What turns a text into drafts."""
