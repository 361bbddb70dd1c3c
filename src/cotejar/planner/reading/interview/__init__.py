"""How the embedded model reads a mission: code finds what must be accounted for, and asks a small question of each."""
