"""The solver, its checker, and their verdict in words."""
