"""Runs a program in a fresh, isolated box: bubblewrap or Docker, behind one interface."""
