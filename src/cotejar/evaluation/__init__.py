"""Extraction measured on labelled cases."""
