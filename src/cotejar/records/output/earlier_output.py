"""How much a table that an earlier run wrote holds."""

import math
import sqlite3
from contextlib import closing
from pathlib import Path

from cotejar.core.errors import CotejarError
from cotejar.files.reading import ReadOptions, read_tables
from cotejar.files.writers.typed import require_parquet


def rows_in(path: Path) -> float:
    """A file that can't be counted is taken to hold more than any run, so that it is never replaced by less."""
    if not path.exists() or not path.stat().st_size:
        return 0
    try:
        if path.suffix.lower() == ".parquet":
            return int(require_parquet().read_metadata(path).num_rows)
        if path.suffix.lower() in (".sqlite", ".sqlite3", ".db"):
            with closing(sqlite3.connect(path)) as connection:
                return int(connection.execute("SELECT count(*) FROM records").fetchone()[0])
        return sum(1 for table in read_tables([path], ReadOptions(header=True), lambda _: None) for _ in table.rows)
    except (CotejarError, sqlite3.Error, OSError, ValueError):
        return math.inf
