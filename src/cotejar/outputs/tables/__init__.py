"""Each format of table, written and edited."""
