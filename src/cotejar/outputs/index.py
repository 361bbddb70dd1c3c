"""An index of the rows that an output holds, on disk, so that memory doesn't grow with the output."""

import pickle
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from cotejar.inputs.stream import no_room, scratch_database
from cotejar.inputs.table import as_text
from cotejar.lang import lexicon
from cotejar.outputs.keys import Key, id_digest, is_of_another_row, key_in, stem
from cotejar.outputs.layout import LET_IN, RECORDS, REJECTS, SIDES, TableLayout, text_columns
from cotejar.outputs.tables.base import Editor, Place, row_digest
from cotejar.outputs.tables.cells import ID, KEY, Row
from cotejar.outputs.unique import Unique
from cotejar.text.message import Text

# By so many of its first rows, a file is told from another that has taken its name.
FIRST_ROWS = 50
_BATCH = 1000

T = TypeVar("T")
_Keyed = tuple[str, Place | None, str]  # a row's key, place and `_id`


class OutputIndex:
    """As a container, it has the identities of the texts that are saved whole, and so need no more work."""

    def __init__(self, layout: TableLayout, unique: Unique) -> None:
        self._unique, self._is_unique = unique, bool(layout.schema.unique)
        self._run = Scratch(
            "CREATE TABLE keyed (identity, words, side, key, place, id)",
            "CREATE TABLE keyless (side, digest, id, place, is_told, said)",
            "CREATE INDEX by_values ON keyless (side, digest, is_told)",
            "CREATE INDEX by_row ON keyless (side, digest, id)",
            "CREATE INDEX by_id ON keyless (side, id)",
            "CREATE INDEX by_words ON keyless (said, is_told)",
            "CREATE TABLE changes (side, place, row, PRIMARY KEY (side, place)) WITHOUT ROWID",
            "CREATE TABLE waiting (side, digest, place, is_let_in)",
            "CREATE INDEX by_message ON waiting (digest)",
        )
        self.changes = [Changes(self._run, side) for side in SIDES]
        self.first_rows: list[list[Row]] = [[], []]
        # With its `_id`, what a row that has no key is known by. Then those of them that the tables have.
        self.compared = [[column.name for column in layout.values], [layout.header("text")]]
        self._compared = list(self.compared)
        self._keyless = [0, 0]
        self._any_waits = self.has_keys = False

    def load(self, side: int, table: Editor, remembered: Iterable[tuple[str, str]] = ()) -> None:
        """A row that has lost its key gets one that is `remembered` for its `_id`."""
        for name in ("keyed", "keyless", "changes", "waiting"):
            self._run(f"DELETE FROM {name} WHERE side = ?", side)
        names, self.first_rows[side], self._keyless[side] = table.names(), [], 0
        self._compared[side] = compared = [name for name in self.compared[side] if name in names]
        keyed: list[_Keyed] = []
        for number, (place, row) in enumerate(table.rows(), 1):
            if number <= FIRST_ROWS:
                self.first_rows[side].append(dict(row))
            key, id = key_in(row), _id_of(row)
            if side == REJECTS:
                self._note_answer(row, place, is_held=bool(key and Key.of(key).is_held))
            elif self._is_unique:
                self._unique.note(row, id or f"#{number}", key and key.partition("-")[0])
            # Sorting or moving the visible cells alone leaves a key beside another row, or beside none.
            is_astray = key and ID in names and is_of_another_row(key, id)
            if key:
                keyed.append((key, None if is_astray and isinstance(place, int) else place, "" if is_astray else id))
            if len(keyed) == _BATCH:
                self._insert(side, keyed)
                keyed.clear()
            if (not key or is_astray) and (id or any(row.get(name) for name in compared)):
                self._note_keyless(side, row, -number if place is None or key else place)
        self._insert(side, keyed)
        # Several times quicker once the rows are there.
        self._run("CREATE INDEX IF NOT EXISTS keyed_identity ON keyed (identity, side)")
        if self._keyless[side]:
            self._recall(side, remembered)

    def __contains__(self, identity: object) -> bool:
        return self._run("SELECT max(side) FROM keyed WHERE identity = ?", identity) == [(RECORDS,)]

    def of(self, side: int, identity: object) -> list[tuple[str, Place | None]]:
        return self._run("SELECT key, place FROM keyed WHERE identity = ? AND side = ? ORDER BY rowid", identity, side)

    def id_of(self, identity: object) -> str:
        return str(self._run("SELECT max(id) FROM keyed WHERE identity = ?", identity)[0][0] or "")

    def keys(self, side: int) -> Iterator[tuple[str, str]]:
        """Each after the `_id` of its row."""
        return self._run.stream("SELECT id, key FROM keyed WHERE +side = ? ORDER BY rowid", side)

    def key_for(self, side: int, key: str) -> str:
        """The key that this very row has already, if it is there."""
        return next((old for old, _ in self.of(side, Key.of(key).identity) if stem(old) == stem(key)), key)

    def sharing(self, column: str, value: object) -> Iterator[tuple[int, int, str, str]]:
        """The number, side, key and `_id` of every row of the texts that have that `identity`, `words` or `id`."""
        self._run(f"CREATE INDEX IF NOT EXISTS keyed_{column} ON keyed ({column})")
        texts = f"identity IN (SELECT identity FROM keyed WHERE {column} = ?)"
        return self._run.stream(f"SELECT rowid, side, key, id FROM keyed WHERE {texts} ORDER BY rowid", value)

    def note(self, side: int, key: str, place: Place | None, id: str) -> None:
        self._insert(side, [(key, place, id)])

    def _insert(self, side: int, rows: list[_Keyed]) -> None:
        self.has_keys |= bool(rows)
        values = [(key[:21], key[22:28], key, place, _storable(id)) for key, place, id in rows]
        self._run.many(f"INSERT INTO keyed VALUES (?, ?, {side}, ?, ?, ?)", values)

    def as_reject(self, text: Text) -> Row:
        """What its rejects are known by where they have no key."""
        return {ID: text.id, self.compared[REJECTS][0]: text.text}

    def waiting(self, text: Text) -> list[tuple[Place | None, bool]]:
        """The rows in which it is held as a duplicate, and whether a person has let it in."""
        query = "SELECT place, is_let_in FROM waiting WHERE digest = ?"
        return self._run(query, self._message(self.as_reject(text))) if self._any_waits else []

    def claim(self, side: int, rows: Sequence[Row]) -> list[Place]:
        """The rows with no key that have the `_id` and values of these, if every one of them is there."""
        found = self._find(side, rows, by_id=True)
        for number, _, _ in found:
            self._run("DELETE FROM keyless WHERE rowid = ?", number)
        return [place for _, _, place in found]

    def look_alike(self, rows: Sequence[Row], text: str) -> str | None:
        """The `_id` of records with no key that have these values, or this text beside them. Each is told once."""
        found = self._find(RECORDS, rows, by_id=False) if self._compared[RECORDS] else []
        if self._keyless[RECORDS] and not found:
            query = "SELECT rowid, id, place FROM keyless WHERE said = ? AND is_told = 0 LIMIT ?"
            found = self._run(query, row_digest({"text": text}, ["text"]), len(rows))
        for number, _, _ in found:
            self._run("UPDATE keyless SET is_told = 1 WHERE rowid = ?", number)
        return next((id or f"#{str(place).lstrip('-')}" for _, id, place in found), None)

    def has_keyless(self, id: str | None = None) -> bool:
        """Among the records, with that `_id` or with any."""
        query = "SELECT 1 FROM keyless WHERE side = 0 AND id = ?"
        return bool(self._keyless[RECORDS] and (id is None or self._run(query, id)))

    def close(self) -> None:
        self._run.close()

    def _note_answer(self, reject: Row, place: Place | None, *, is_held: bool) -> None:
        if (answer := as_text(reject.get(LET_IN)).strip().lower()) or is_held:
            self._any_waits = True
            is_let_in = answer not in ("", "0", *lexicon().words("outputs.refusals"))
            self._run("INSERT INTO waiting VALUES (?, ?, ?, ?)", REJECTS, self._message(reject), place, is_let_in)

    def _note_keyless(self, side: int, row: Row, place: Place) -> None:
        said = next((row_digest(row, [name]) for name in text_columns() if side == RECORDS and row.get(name)), None)
        digest = row_digest(row, self._compared[side])
        self._run("INSERT INTO keyless VALUES (?, ?, ?, ?, 0, ?)", side, digest, _id_of(row), place, said)
        self._keyless[side] += 1

    def _find(self, side: int, rows: Sequence[Row], *, by_id: bool) -> list[tuple[int, str, Place]]:
        found: dict[int, tuple[int, str, Place]] = {}
        column = "id" if by_id else "is_told"
        query = f"SELECT rowid, id, place FROM keyless WHERE side = ? AND digest = ? AND {column} = ? LIMIT ?"
        for row in rows if self._keyless[side] else ():
            values = (side, row_digest(row, self._compared[side]), _id_of(row) if by_id else 0, len(rows))
            if not (free := [one for one in self._run(query, *values) if one[0] not in found]):
                return []
            found[free[0][0]] = free[0]
        return list(found.values())

    def _recall(self, side: int, remembered: Iterable[tuple[str, str]]) -> None:
        """A row more than was written under an `_id` is a person's copy, and gets no key."""
        self._run("CREATE TABLE IF NOT EXISTS ids (digest, number, PRIMARY KEY (digest, number)) WITHOUT ROWID")
        self._run("DELETE FROM ids")
        for number, id in self._run.stream("SELECT rowid, id FROM keyless WHERE side = ?", side):
            self._run("INSERT INTO ids VALUES (?, ?)", id_digest(id), number)
        query = "SELECT number, id, place FROM ids JOIN keyless ON keyless.rowid = number WHERE ids.digest = ? LIMIT 1"
        for digest, key in remembered:
            at_home = "SELECT 1 FROM keyed WHERE identity = ? AND key = ? AND id != ''"
            for number, id, place in () if self._run(at_home, Key.of(key).identity, key) else self._run(query, digest):
                self._run("DELETE FROM keyless WHERE rowid = ?", number)
                self._run("DELETE FROM ids WHERE digest = ? AND number = ?", digest, number)
                self._run("DELETE FROM keyed WHERE identity = ? AND key = ?", Key.of(key).identity, key)
                self.note(side, key, place, id)
                self.changes[side].set(place, {KEY: key})

    def _message(self, reject: Row) -> bytes:
        return row_digest(reject, [ID, *self.compared[REJECTS]])


def _id_of(row: Row) -> str:
    """Without the quote by which CSV guards against formulas."""
    return as_text(row.get(ID)).removeprefix("'")


class Changes(Mapping[Place, Row | None]):
    """For `Edits.change`, on disk."""

    def __init__(self, run: "Scratch", side: int) -> None:
        self._run, self._side = run, side
        self._any = False

    def set(self, place: Place, row: Row | None) -> None:
        """A negative place is that of a row that can't be changed."""
        if isinstance(place, int) and place < 0:
            return
        self._any = True
        self._run("INSERT OR REPLACE INTO changes VALUES (?, ?, ?)", self._side, place, pickle.dumps(row))

    def __getitem__(self, place: Place) -> Row | None:
        query = "SELECT row FROM changes WHERE side = ? AND place = ?"
        for (row,) in self._run(query, self._side, place) if self._any else ():
            found: Row | None = pickle.loads(row)
            return found
        raise KeyError(place)

    def __iter__(self) -> Iterator[Place]:
        query = "SELECT place FROM changes WHERE side = ? ORDER BY place"
        return (place for (place,) in self._run.stream(query, self._side))

    def __len__(self) -> int:
        return int(self._run("SELECT count(*) FROM changes WHERE side = ?", self._side)[0][0])


class Scratch:
    """Temporary tables on disk."""

    def __init__(self, *tables: str) -> None:
        self._connection = scratch_database()
        self._lock = threading.Lock()  # the readers of inputs may ask from a thread of their own
        for table in tables:
            self(table)

    def __call__(self, statement: str, *values: object) -> list[Any]:
        return self._guarded(lambda: self._connection.execute(statement, [*map(_storable, values)]).fetchall())

    def stream(self, query: str, *values: object) -> Iterator[Any]:
        cursor = self._guarded(lambda: self._connection.execute(query, [*map(_storable, values)]))
        while batch := self._guarded(lambda: cursor.fetchmany(_BATCH)):
            yield from batch

    def many(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        self._guarded(lambda: self._connection.executemany(statement, rows))

    def _guarded(self, work: Callable[[], T]) -> T:
        try:
            with self._lock:
                return work()
        except sqlite3.OperationalError as error:
            raise no_room(error) from None

    def close(self) -> None:
        self._connection.close()


def _storable(value: object) -> object:
    """A file's name, and so an `_id`, may hold half a character."""
    return value.encode("utf-8", "replace").decode() if isinstance(value, str) and not value.isascii() else value
