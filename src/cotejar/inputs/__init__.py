"""Texts out of files, folders, mail servers and programs."""
