"""See `hosting`."""

from cotejar.engine.hosting import run_resident as run_resident
