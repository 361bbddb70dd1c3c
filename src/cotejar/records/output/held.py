"""An index of the rows that an output holds, on disk, so that memory doesn't grow with the output."""

import pickle
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from cotejar.files.identity import identity_of
from cotejar.files.spool import no_room, scratch_database
from cotejar.files.table import as_text
from cotejar.files.writers.cells import ID, KEY, Row
from cotejar.files.writers.editing.comparing import row_digest
from cotejar.files.writers.editing.contract import Editor, Place
from cotejar.records.output.entries import RECORDS, SIDES, Key, differ, id_digest, key_in


class Scratch:
    def __init__(self, *tables: str) -> None:
        self._connection = scratch_database()
        self._lock = threading.Lock()  # the readers of inputs may ask from a thread of their own
        for table in tables:
            self(table)

    def __call__(self, statement: str, *values: object) -> list[Any]:
        try:
            with self._lock:
                return self._connection.execute(statement, values).fetchall()
        except sqlite3.OperationalError as error:
            raise no_room(error) from None

    def close(self) -> None:
        self._connection.close()


class Held:
    """As a container, it has the identities of the texts that are saved whole, and so need no more work."""

    def __init__(self) -> None:
        self._run = Scratch(
            "CREATE TABLE keyed (identity, side, key, place)",
            "CREATE INDEX by_text ON keyed (identity, side)",
            "CREATE TABLE keyless (side, digest, place, PRIMARY KEY (side, digest, place)) WITHOUT ROWID",
            "CREATE TABLE changes (side, place, row, PRIMARY KEY (side, place)) WITHOUT ROWID",
            "CREATE TABLE seen (purpose, identity, words, PRIMARY KEY (purpose, identity)) WITHOUT ROWID",
            "CREATE TABLE remembered (side, id, key)",
            "CREATE INDEX by_id ON remembered (side, id)",
        )
        self.keyless = [0, 0]
        # The ids of texts that are left out, though their words are not those saved under that id.
        self.clashes: list[str] = []
        self.changes = [Changes(self._run, side) for side in SIDES]
        self._compared: list[Sequence[str]] = [(), ()]

    def load(
        self, side: int, table: Editor, compared: Sequence[str], remembered: Iterable[tuple[str, str]] = ()
    ) -> None:
        """A row with no key gets the one remembered for its `_id`, or is known by that and its `compared` columns."""
        for name in ("keyed", "keyless", "changes", "remembered"):
            self._run(f"DELETE FROM {name} WHERE side = ?", side)
        self.keyless[side], self._compared[side] = 0, ()
        for number, (place, row) in enumerate(table.rows(), 1):
            if key := key_in(row):
                self.note(side, key, place)
                continue
            if not row.get(ID):
                continue
            place = -number if place is None else place
            if not self._compared[side]:
                names = table.names()
                self._compared[side] = [ID, *(name for name in compared if name in names)]
                for id, key in remembered:
                    self._run("INSERT INTO remembered VALUES (?, ?, ?)", side, id, key)
            if not self._recall(side, row, place):
                self.keyless[side] += 1
                self._run("INSERT INTO keyless VALUES (?, ?, ?)", side, row_digest(row, self._compared[side]), place)
                if side == RECORDS:  # it may be the value of an id column
                    self.note(side, f"{identity_of('id', as_text(row[ID]))}--", place)

    def __contains__(self, identity: object) -> bool:
        return self._run("SELECT max(side) FROM keyed WHERE identity = ?", identity) == [(RECORDS,)]

    def of(self, side: int, identity: str) -> list[tuple[str, Place | None]]:
        return self._run("SELECT key, place FROM keyed WHERE identity = ? AND side = ? ORDER BY rowid", identity, side)

    def note(self, side: int, key: str, place: Place | None) -> None:
        self._run("INSERT INTO keyed VALUES (?, ?, ?, ?)", Key.of(key).identity, side, key, place)

    def has_had(self, purpose: str, identity: object) -> bool:
        return bool(self._run("SELECT 1 FROM seen WHERE purpose = ? AND identity = ?", purpose, identity))

    def is_repeat(self, purpose: str, identity: str, words: str, id: str) -> bool:
        """Whether this run has had that text already."""
        if earlier := self._run("SELECT words FROM seen WHERE purpose = ? AND identity = ?", purpose, identity):
            self.clashes += [id] * differ(earlier[0][0], words)
        else:
            self._run("INSERT INTO seen VALUES (?, ?, ?)", purpose, identity, words)
        return bool(earlier)

    def claim(self, side: int, rows: Sequence[Row]) -> list[Place]:
        """The rows with no key that are these, if every one of them is there."""
        claimed: list[tuple[bytes, Place]] = []
        for row in rows if self.keyless[side] else ():
            digest = row_digest(row, self._compared[side])
            found = self._run("SELECT place FROM keyless WHERE side = ? AND digest = ? LIMIT 1", side, digest)
            if not found:
                for pair in claimed:
                    self._run("INSERT INTO keyless VALUES (?, ?, ?)", side, *pair)
                return []
            claimed.append((digest, found[0][0]))
            self._run("DELETE FROM keyless WHERE side = ? AND digest = ? AND place = ?", side, *claimed[-1])
        self.keyless[side] -= len(claimed)
        return [place for _, place in claimed]

    def close(self) -> None:
        self._run.close()

    def _recall(self, side: int, row: Row, place: Place) -> bool:
        """A row more than was written under an `_id` is a person's copy, and gets no key."""
        query = "SELECT rowid, key FROM remembered WHERE side = ? AND id = ? LIMIT 1"
        for number, key in self._run(query, side, id_digest(row[ID])):
            self._run("DELETE FROM remembered WHERE rowid = ?", number)
            self.note(side, key, place)
            self.changes[side].set(place, {KEY: key})
            return True
        return False


class Changes(Mapping[Place, Row | None]):
    def __init__(self, run: Scratch, side: int) -> None:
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
        # Numbers sort before any text.
        query, last = "SELECT place FROM changes WHERE side = ? AND place > ? ORDER BY place LIMIT 1000", -1
        while page := self._run(query, self._side, last):
            yield from (place for (place,) in page)
            (last,) = page[-1]

    def __len__(self) -> int:
        return int(self._run("SELECT count(*) FROM changes WHERE side = ?", self._side)[0][0])
