"""Texts in, tables out."""
