"""Extraction, code and planning as jobs that the ledger keeps."""
