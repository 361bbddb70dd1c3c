"""The SQLite file that holds every reply, so that nothing is lost and nothing is paid for twice."""
