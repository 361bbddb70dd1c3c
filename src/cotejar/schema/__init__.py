"""Schemas in the three ways that users give them, behind one validator."""
