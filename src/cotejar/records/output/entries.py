"""A run's rows, text by text, each with the key that tells it from every other."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any, NamedTuple

from cotejar.core.texts import Text
from cotejar.files.identity import Occurrences, identity_of, row_identity
from cotejar.files.spool import Spool
from cotejar.files.writers.cells import ID, KEY, Column, json_text
from cotejar.files.writers.xlsx import PIECE
from cotejar.records.outcomes import Outcome
from cotejar.records.output.columns import SeenTypes, declared
from cotejar.records.output.layout import MARKS, Layout, Row

RECORDS, REJECTS = SIDES = range(2)

_IDENTITY = re.compile("t[0-9a-f]{20}")
_KEY = re.compile(rf"{_IDENTITY.pattern}-[0-9a-f]{{6}}-[0-9a-f]{{10}}(-\d+)?")


class Key(NamedTuple):
    """Outputs keep these, so what goes into one must not change. An item's row has its number after them."""

    identity: str  # of the text
    words: str  # a digest of its words, which may change under one id
    content: str  # a digest of the record or the rejection, as it was saved

    @classmethod
    def of(cls, cell: object) -> "Key":
        return cls(*str(cell).split("-")[:3])


def is_key(cell: object) -> bool:
    return isinstance(cell, str) and bool(_KEY.fullmatch(cell))


class Identities:
    """Gives one to the texts that came with none, which must be shown in the order of their input."""

    def __init__(self) -> None:
        self._occurrences = Occurrences()

    def of(self, text: Text) -> str:
        if text.identity is None:
            facts = (text.text.split(), str(text.reference_date), row_identity(text.kept))
            return self._occurrences.numbered(identity_of("text", *facts))
        return text.identity if _IDENTITY.fullmatch(text.identity) else identity_of("given", text.identity)


def words(text: Text) -> str:
    return _digest(" ".join(text.text.split()), 3)


def differ(words: str, others: str) -> bool:
    """There are none to compare for a row that is known by its id alone, or a text that was known and not fetched."""
    return words != others and not {words, others} & {"", _BLANK}


class Entry(NamedTuple):
    records: list[Row]
    rejects: list[Row]
    identity: str
    words: str
    id: str
    # What a reject of this text is known by if it has no key.
    as_reject: Row


class Entries:
    """They wait in a nameless file until the run ends, when it is known where they belong and with what columns."""

    def __init__(self, layout: Layout, file: IO[bytes], *, keyed: bool) -> None:
        self._layout, self._keyed = layout, keyed
        self._spool = Spool[Entry](file)
        self._marks: tuple[set[str], set[str]] = (set(), set())
        self._types = SeenTypes(layout.schema)
        self.counts = [0, 0]

    def add(self, outcome: Outcome[Any], identity: str) -> None:
        said, seen = words(outcome.text), Counter[str]()

        def key(*content: object) -> str:
            seen[text := json_text(content)] += 1
            return f"{identity}-{said}-{_digest(f'{text}{seen[text]}', 5)}"

        records, rejects = [], list(self._layout.reject_rows(outcome)) if outcome.rejections else []
        for record, rows in zip(outcome.records, self._layout.rows_by_record(outcome), strict=True):
            own = key(record.data)
            self._types.see(record.data)
            for number, row in enumerate(rows, 1):
                row[KEY] = f"{own}-{number}" if self._layout.rows_from else own
            records += rows
        for place, (one, row) in enumerate(zip(outcome.rejections, rejects, strict=True)):
            row[KEY] = key(one.reason, one.field, one.draft, len(outcome.records), not place)
        as_reject = {ID: outcome.id, self._layout.header("text"): outcome.text.text[:PIECE]} if self._keyed else {}
        self._spool.add(Entry(records, rejects, identity, said, outcome.id, as_reject))
        for side, rows in enumerate((records, rejects)):
            self.counts[side] += len(rows)
            self._marks[side].update(mark.name for mark in MARKS if rows and mark.name in rows[0])

    def __iter__(self) -> Iterator[Entry]:
        return iter(self._spool)

    def rows(self, side: int) -> Iterator[Row]:
        return (row for entry in self._spool for row in (entry.rejects if side == REJECTS else entry.records))

    @property
    def columns(self) -> list[list[Column]]:
        return [self._columns(side) for side in SIDES]

    def _columns(self, side: int) -> list[Column]:
        layout = replace(self._layout, types=self._types)
        own = layout.reject_columns if side == REJECTS else layout.record_columns
        if side == RECORDS and self._keyed and not self.counts[RECORDS]:
            own = declared(own, layout.schema)  # the others wait for a value, since a table's types are for good
        marks = self._marks[side] - {column.name for column in own}
        return [*own, *(mark for mark in MARKS if mark.name in marks), *[Column(KEY, "string")] * self._keyed]


def _digest(text: str, size: int) -> str:
    return hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=size).hexdigest()


_BLANK = words(Text("", ""))
