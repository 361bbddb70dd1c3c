"""What a text takes back: by denying it, cancelling it or putting something else in its place."""
