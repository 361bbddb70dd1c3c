"""Labels in the ledger, under the names of their tasks."""

import hashlib
import json
import re
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from itertools import islice
from typing import Any

from cotejar.label import Label
from cotejar.ledger.database import Database, storable
from cotejar.ledger.history import History
from cotejar.schema.schema import Schema
from cotejar.schema.shapes import Path
from cotejar.task import NAMED_BY_FIELDS

# JOINED: The name of a task that was given none: its fields, each with a digest of its descriptions if it has any.

# By field, the digest, or "" where nothing describes it. Part of the stored format.
Meanings = Mapping[str, str]

_DESCRIBED = re.compile(r"(.*)@([0-9a-f]{8})")
# A schema that holds itself has places without end.
_MOST_PLACES = 200


def meanings_of(fields: Schema | Iterable[str]) -> Meanings:
    if isinstance(fields, Schema):
        return {name: _digest(fields, name) for name in fields.fields}
    return dict.fromkeys(fields, "")


def name_for(meanings: Meanings) -> str:
    """Types, limits and order don't change it."""
    return NAMED_BY_FIELDS + ",".join(f"{name}@{said}" if said else name for name, said in sorted(meanings.items()))


def meanings_in(name: str) -> Meanings:
    parts = name.removeprefix(NAMED_BY_FIELDS).split(",")
    return dict((found[1], found[2]) if (found := _DESCRIBED.fullmatch(part)) else (part, "") for part in parts)


def shared(old: Meanings, new: Meanings) -> int:
    """How many fields they share, if the new ones are the old with a few added or renamed."""
    kept = len(old.keys() & new.keys())
    return kept if len(old) <= len(new) <= 2 * kept and len(old) < 2 * kept else 0


def keeps_meanings(old: Meanings, new: Meanings) -> bool:
    """Whether each old field that is described, and is still there, is described alike."""
    return all(new.get(name, said) == said for name, said in old.items() if said)


def _digest(schema: Schema, name: str) -> str:
    places: list[Path] = [(name,)]
    said = []
    for path in islice(places, _MOST_PLACES):
        field = schema.field_at(path)
        if words := re.findall(r"\w+|[^\w\s.,;:]", (field.description or "").casefold()):
            said.append(" ".join([*map(str, path[1:]), *words]))
        places += [(*path, 0)] * ("array" in field.kinds) + [(*path, key) for key in sorted(schema.keys_at(path))]
    return hashlib.sha256("\n".join(said).encode("utf-8", "replace")).hexdigest()[:8] if said else ""


# JOINED: Labels in the ledger, under the names of their tasks.

_COLUMNS = "text, records, fields, day, author, is_right, run, id"
_LISTED = "(SELECT value FROM json_each(?))"


class LabelStore:
    """One task's labels. Methods that take a connection are for within `database.writing()`."""

    def __init__(self, database: Database, name: str, earlier: Iterable[str] = (), foreign: Iterable[str] = ()) -> None:
        """It also reads the labels of the `earlier` tasks, but for those made in the `foreign` jobs."""
        self.database = database
        self.name = name
        self._scope = json.dumps([name, *earlier]), json.dumps(list(foreign))
        # An unnamed task with these fields and other descriptions, whose labels this one lacks.
        self.namesake: str | None = None

    @classmethod
    def of(
        cls, database: Database, name: str | None, fields: Schema | Iterable[str], instructions: str | None = None
    ) -> "LabelStore":
        """With no name: the task that is named after these fields, or else after most of them.

        Labels of fields that had no description yet serve too, but what is added is kept apart from them.
        """
        if name is not None:
            return cls(database, name.strip())
        own = meanings_of(fields)
        names = [row[0] for row in database.select("SELECT DISTINCT task FROM labels")]
        unnamed = {one: meanings_in(one) for one in names if one.startswith(NAMED_BY_FIELDS)}
        near = {one: old for one, old in unnamed.items() if shared(old, own)}
        serving = {one: shared(old, own) for one, old in near.items() if keeps_meanings(old, own)}
        alike = [one for one in serving if all(near[one].get(field) for field, said in own.items() if said)]
        name = name_for(own) if name_for(own) in names else max(alike, key=serving.__getitem__, default=name_for(own))
        vaguer = {one: count for one, count in serving.items() if one not in alike}
        earlier = [one for one, count in vaguer.items() if count == max(vaguer.values())]
        store = cls(database, name, earlier, _foreign_jobs(database, [name, *earlier], own))
        store.namesake = None if name in names else next((one for one in near if one not in serving), None)
        return store

    @property
    def is_empty(self) -> bool:
        return not self._select("1", "LIMIT 1")

    @property
    def state(self) -> tuple[Any, ...]:
        """It changes with the right answers."""
        return tuple(self._select("count(*), total(made), max(made)", "AND is_right")[0])

    def all(self) -> list[Label]:
        """Oldest first."""
        return [*_read(self._select(_COLUMNS, "ORDER BY id"))]

    def about(self, text: str) -> list[Label]:
        """Newest first."""
        rest = "AND text = CAST(? AS TEXT) ORDER BY made DESC, id DESC"
        return [*_read(self._select(_COLUMNS, rest, storable(text)))]

    def _select(self, columns: str, rest: str, *values: object) -> list[sqlite3.Row]:
        scope = f"task IN {_LISTED} AND ifnull(run, '') NOT IN {_LISTED}"
        return self.database.select(f"SELECT {columns} FROM labels WHERE {scope} {rest}", *self._scope, *values)

    def put(self, connection: sqlite3.Connection, label: Label, replaced: Iterable[Label] = ()) -> None:
        """It takes the place of the oldest that it replaces, so that the order of the others stays."""
        # An earlier task's label stays, since it serves other tasks too. The newer one wins here.
        delete = "DELETE FROM labels WHERE id = ? AND task = ?"
        ids = sorted(
            one.row for one in replaced if one.row and connection.execute(delete, (one.row, self.name)).rowcount
        )
        day, place = label.reference_date and str(label.reference_date), ids[0] if ids else None
        said = storable(label.text), json.dumps(label.records), json.dumps(label.fields), day
        connection.execute(
            f"INSERT INTO labels (task, made, {_COLUMNS}) VALUES (?, ?, CAST(? AS TEXT), ?, ?, ?, ?, ?, ?, ?)",
            (self.name, time.time(), *said, label.by, label.is_right, label.run, place),
        )

    def remove(self, connection: sqlite3.Connection, labels: Iterable[Label]) -> None:
        ids = [(label.row,) for label in labels]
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
        if uses := [(user, label.row) for label in labels if label.run not in (None, user)]:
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


def _foreign_jobs(database: Database, tasks: list[str], own: Meanings) -> list[str]:
    """A stored name may lack the descriptions that its labels were made under, but their job has the schema."""
    query = (
        "SELECT json_extract(result, '$.schema') AS schema, json_group_array(id) FROM jobs WHERE schema NOT NULL "
        f"AND id IN (SELECT run FROM labels WHERE task IN {_LISTED}) GROUP BY schema"
    )
    jobs = database.select(query, json.dumps(tasks))
    others = [ids for schema, ids in jobs if not keeps_meanings(meanings_of(Schema(json.loads(schema))), own)]
    return [id for ids in others for id in json.loads(ids)]


def _read(rows: Iterable[sqlite3.Row]) -> Iterator[Label]:
    for text, records, fields, day, by, is_right, run, id in rows:
        answer = tuple(json.loads(records)), tuple(json.loads(fields)), day and date.fromisoformat(day)
        yield Label(text, *answer, by, bool(is_right), run, id)
