"""Files that are one text: documents, scans and photos."""
