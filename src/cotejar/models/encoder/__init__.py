"""The frozen multilingual encoder, which gives each word of a text a vector."""
