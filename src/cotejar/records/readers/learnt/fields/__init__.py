"""Between records and the tagger: which slot or question stands for each field, in both directions."""
