"""Tables out: their columns and cells, and an editor for each format."""
