"""Labels in the ledger, under the names of their tasks. A task that was given no name is called after what it asks."""

import hashlib
import json
import re
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from itertools import islice
from typing import Any, NamedTuple

from cotejar.errors import InputError
from cotejar.inputs.texts import listing, matching
from cotejar.label import Label
from cotejar.ledger.database import Database, storable
from cotejar.ledger.history import History
from cotejar.messages import tr
from cotejar.schema.schema import Schema
from cotejar.schema.shapes import Path
from cotejar.task import NAMED_BY_FIELDS

_COLUMNS = "text, records, fields, day, author, is_right, run, id"
_LISTED = "(SELECT value FROM json_each(?))"
# A schema that holds itself has places without end.
_MOST_PLACES = 200


class LabelStore:
    """One task's labels. Methods that take a connection are for within `database.writing()`."""

    def __init__(self, database: Database, name: str, earlier: Iterable[str] = (), foreign: Iterable[str] = ()) -> None:
        """It also reads the labels of the `earlier` tasks, but for those made in the `foreign` runs."""
        self.database = database
        self.name = name
        self._scope = json.dumps([name, *earlier]), json.dumps(list(foreign))
        # An unnamed task with these fields and other descriptions or instructions, whose labels this one lacks.
        self.namesake: str | None = None

    @classmethod
    def of(
        cls, database: Database, name: str | None, fields: Schema | Iterable[str], instructions: str | None = None
    ) -> "LabelStore":
        """With no name: the task that is named after these fields and instructions, or else after most of the fields.

        Labels that came with no descriptions or no instructions serve too, but what is added is kept apart from them.
        """
        if name is not None:
            return cls(database, name.strip())
        own = _Purpose.of(fields, instructions)
        names = [row[0] for row in database.select("SELECT DISTINCT task FROM labels")]
        unnamed = {one: _Purpose.named(one) for one in names if one.startswith(NAMED_BY_FIELDS)}
        near = {one: old for one, old in unnamed.items() if old.shared_with(own)}
        serving = {one: old.shared_with(own) for one, old in near.items() if old.serves(own)}
        alike = [one for one in serving if near[one].says_as_much_as(own)]
        name = own.name if own.name in names else max(alike, key=serving.__getitem__, default=own.name)
        vaguer = {one: count for one, count in serving.items() if one not in alike}
        earlier = [one for one, count in vaguer.items() if count == max(vaguer.values())]
        foreign = dict(_foreign_runs(database, [name, *earlier], own))
        store = cls(database, name, earlier, foreign)
        if name not in names:
            store.namesake = next(iter([*(one for one in near if one not in serving), *foreign.values()]), None)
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
        return self._labels("ORDER BY id")

    def in_rows(self, rows: Iterable[int]) -> list[Label]:
        return self._labels(f"AND id IN {_LISTED}", json.dumps([*rows]))

    def about(self, text: str) -> list[Label]:
        """Newest first."""
        return self._labels("AND text = CAST(? AS TEXT) ORDER BY made DESC, id DESC", storable(text))

    def _labels(self, rest: str, *values: object) -> list[Label]:
        labels = []
        for text, records, fields, day, by, is_right, run, id in self._select(_COLUMNS, rest, *values):
            answer = tuple(json.loads(records)), tuple(json.loads(fields)), day and date.fromisoformat(day)
            labels.append(Label(text, *answer, by, bool(is_right), run, id))
        return labels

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

    def rename_field(self, old: str, new: str) -> int:
        """In how many labels. A task that is named after its fields takes the name that it then has."""
        with self.database.writing() as connection:
            labels, new = self.all(), new.strip()
            names = [*dict.fromkeys(name for label in labels for name in label.fields)]
            if not (found := matching(old, names)):
                raise InputError(
                    tr("The labels have no field {name!r}. Theirs are {names}.", name=old, names=listing(names))
                )
            if not new or any(new in label.fields and found[0] in label.fields for label in labels):
                raise InputError(tr("The field needs a new name that no other has."))

            def renamed(pairs: Mapping[str, Any]) -> dict[str, Any]:
                return {new if name == found[0] else name: value for name, value in pairs.items()}

            changed = [label for label in labels if found[0] in label.fields]
            for label in changed:
                answer = json.dumps([*map(renamed, label.records)]), json.dumps([*renamed(dict.fromkeys(label.fields))])
                connection.execute("UPDATE labels SET records = ?, fields = ? WHERE id = ?", (*answer, label.row))
            if self.name.startswith(NAMED_BY_FIELDS):
                purpose = _Purpose.named(self.name)
                name = purpose._replace(fields=renamed(purpose.fields)).name
                connection.execute("UPDATE labels SET task = ? WHERE task = ?", (name, self.name))
                self.name, self._scope = name, (json.dumps([name]), self._scope[1])
        return len(changed)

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


class _Purpose(NamedTuple):
    """What a task asks, as digests, each "" where nothing is said. Its `name` is part of the stored format."""

    # By field, of its descriptions.
    fields: Mapping[str, str]
    instructions: str

    @classmethod
    def of(cls, fields: Schema | Iterable[str], instructions: str | None) -> "_Purpose":
        told = _digest([((), instructions)])
        if isinstance(fields, Schema):
            return cls({name: _digest(_descriptions(fields, name)) for name in fields.fields}, told)
        return cls(dict.fromkeys(fields, ""), told)

    @classmethod
    def named(cls, name: str) -> "_Purpose":
        fields, instructions = _split(name.removeprefix(NAMED_BY_FIELDS), "~")
        return cls(dict(_split(part, "@") for part in fields.split(",")), instructions)

    @property
    def name(self) -> str:
        """Types, limits and order don't change it."""
        fields = ",".join(f"{name}@{said}" if said else name for name, said in sorted(self.fields.items()))
        return NAMED_BY_FIELDS + fields + (f"~{self.instructions}" if self.instructions else "")

    def shared_with(self, new: "_Purpose") -> int:
        """How many fields they share, if the new ones are these with a few added or renamed."""
        kept = len(self.fields.keys() & new.fields.keys())
        return kept if len(self.fields) <= len(new.fields) <= 2 * kept and len(self.fields) < 2 * kept else 0

    def serves(self, new: "_Purpose") -> bool:
        """Whether the new one says all that this one does, of the fields that it still has."""
        described_alike = all(new.fields.get(name, said) == said for name, said in self.fields.items() if said)
        return described_alike and self.instructions in ("", new.instructions)

    def says_as_much_as(self, new: "_Purpose") -> bool:
        described = all(self.fields.get(name) for name, said in new.fields.items() if said)
        return described and self.instructions == new.instructions


def _split(name: str, mark: str) -> tuple[str, str]:
    found = re.fullmatch(rf"(.*){mark}([0-9a-f]{{8}})", name)
    return (found[1], found[2]) if found else (name, "")


def _descriptions(schema: Schema, name: str) -> Iterator[tuple[Path, str | None]]:
    places: list[Path] = [(name,)]
    for path in islice(places, _MOST_PLACES):
        field = schema.field_at(path)
        yield path[1:], field.description
        places += [(*path, 0)] * ("array" in field.kinds) + [(*path, key) for key in sorted(schema.keys_at(path))]


def _digest(texts: Iterable[tuple[Path, str | None]]) -> str:
    """Case, spacing and stops don't change it."""
    worded = ((path, re.findall(r"\w+|[^\w\s.,;:]", (text or "").casefold())) for path, text in texts)
    said = "\n".join(" ".join([*map(str, path), *words]) for path, words in worded if words)
    return hashlib.sha256(said.encode("utf-8", "replace")).hexdigest()[:8] if said else ""


def _foreign_runs(database: Database, tasks: list[str], own: _Purpose) -> Iterator[tuple[str, str]]:
    """The runs that asked for something else, each with the task that has its labels.

    What a person said of a run's text holds only under that run's instructions, even if it had none. A stored name may
    lack what its labels were made under, so their job is asked, while the ledger has it.
    """
    query = (
        "SELECT task, json_extract(result, '$.schema') AS schema, json_extract(request, '$.instructions') AS told, "
        f"json_group_array(run) FROM (SELECT DISTINCT task, run FROM labels WHERE task IN {_LISTED} AND run NOT NULL) "
        "LEFT JOIN jobs ON jobs.id = run GROUP BY task, schema, told"
    )
    for task, schema, instructions, runs in database.select(query, json.dumps(tasks)):
        asked = _Purpose.of(Schema(json.loads(schema)), instructions) if schema else _Purpose.named(task)
        if not asked.serves(own) or asked.instructions != own.instructions:
            yield from ((run, task) for run in json.loads(runs))
