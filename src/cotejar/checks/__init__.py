"""Ordinary code that holds a draft against its schema and its text."""
