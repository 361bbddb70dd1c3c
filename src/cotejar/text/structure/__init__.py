"""How a text is put together: its parts, clauses and rows, what its numbers attach to, and what it takes back."""
