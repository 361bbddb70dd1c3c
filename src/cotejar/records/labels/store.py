"""Labels in the ledger, under the names of their tasks."""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator
from datetime import date
from typing import Any

from cotejar.engine.ledger.database import Database, storable
from cotejar.engine.ledger.history import History
from cotejar.records.labels.label import Label, continues, name_for

_COLUMNS = "text, records, fields, day, author, is_right, run, id"


class LabelStore:
    """One task's labels. Methods that take a connection are for within `database.writing()`."""

    def __init__(self, database: Database, name: str) -> None:
        self.database = database
        self.name = name

    @classmethod
    def of(cls, database: Database, name: str | None, fields: Iterable[str]) -> "LabelStore":
        """With no name: the task that is named after these fields, or else after most of them."""
        if name is None:
            fields, names = list(fields), [row[0] for row in database.select("SELECT DISTINCT task FROM labels")]
            nearest = max(names, key=lambda one: continues(one, fields), default="")
            name = nearest if name_for(fields) not in names and continues(nearest, fields) else name_for(fields)
        return cls(database, name.strip())

    @property
    def is_empty(self) -> bool:
        return not self.database.select("SELECT 1 FROM labels WHERE task = ? LIMIT 1", self.name)

    def all(self) -> list[Label]:
        """Oldest first."""
        return [*_read(self.database.select(f"SELECT {_COLUMNS} FROM labels WHERE task = ? ORDER BY id", self.name))]

    def about(self, text: str) -> list[Label]:
        """Newest first."""
        query = f"SELECT {_COLUMNS} FROM labels WHERE task = ? AND text = CAST(? AS TEXT) ORDER BY made DESC, id DESC"
        return [*_read(self.database.select(query, self.name, storable(text)))]

    def put(self, connection: sqlite3.Connection, label: Label, replaced: Iterable[Label] = ()) -> None:
        """It takes the place of the oldest that it replaces, so that the order of the others stays."""
        ids = sorted(one.id for one in replaced if one.id)
        connection.executemany("DELETE FROM labels WHERE id = ?", [(id,) for id in ids])
        day, place = label.reference_date and str(label.reference_date), ids[0] if ids else None
        said = storable(label.text), json.dumps(label.records), json.dumps(label.fields), day
        connection.execute(
            f"INSERT INTO labels (task, made, {_COLUMNS}) VALUES (?, ?, CAST(? AS TEXT), ?, ?, ?, ?, ?, ?, ?)",
            (self.name, time.time(), *said, label.by, label.is_right, label.run, place),
        )

    def remove(self, connection: sqlite3.Connection, labels: Iterable[Label]) -> None:
        ids = [(label.id,) for label in labels]
        connection.executemany("DELETE FROM labels WHERE id = ?", ids)
        connection.executemany("DELETE FROM label_uses WHERE label = ?", ids)

    def add(self, labels: Iterable[Label]) -> int:
        """All or none. Each replaces the answer that its text had for that day; returns how many did."""
        replacing = 0
        with self.database.writing() as connection:
            for label in labels:
                same = [one for one in self.about(label.text) if one.reference_date == label.reference_date]
                self.put(connection, label, older := [one for one in same if one.is_right])
                replacing += bool(older)
        return replacing

    def note_use(self, user: str, labels: Iterable[Label]) -> None:
        """They then outlive the run that they were made in. `user` is another run's id, or a word such as "learn"."""
        if uses := [(user, label.id) for label in labels if label.run not in (None, user)]:
            with self.database.writing() as connection:
                connection.executemany("INSERT OR IGNORE INTO label_uses VALUES (?, ?)", uses)

    def forget(self) -> int:
        with self.database.writing() as connection:
            self.remove(connection, labels := self.all())
            connection.execute("DELETE FROM tasks WHERE name = ?", (self.name,))
        History(self.database).scrub()
        return len(labels)


def tasks_in(database: Database) -> list[dict[str, Any]]:
    """Each task that has labels, with how many of each kind."""
    rows = database.select(
        "SELECT task, count(*) AS labels, sum(is_right AND records = '[]') AS no_record, "
        "sum(is_right AND author = 'correction') AS corrections, sum(is_right AND author = 'audit') AS approved, "
        "sum(NOT is_right) AS marked_wrong, sum(author = 'file') AS imported FROM labels GROUP BY task ORDER BY task"
    )
    return [dict(row) for row in rows]


def _read(rows: Iterable[sqlite3.Row]) -> Iterator[Label]:
    for text, records, fields, day, by, is_right, run, id in rows:
        answer = tuple(json.loads(records)), tuple(json.loads(fields)), day and date.fromisoformat(day)
        yield Label(text, *answer, by, bool(is_right), run, id)
