"""Each format of table is one editor, which also writes a new table. `formats` lists them."""
