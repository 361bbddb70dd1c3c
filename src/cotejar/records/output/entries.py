"""A run's rows, text by text, each with the key that tells it from every other."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

from cotejar.core.texts import Text
from cotejar.files.identity import Occurrences, identity_of, row_identity
from cotejar.files.spool import Spool
from cotejar.files.table import as_text
from cotejar.files.writers.cells import ID, KEY, Column, json_text
from cotejar.files.writers.xlsx import PIECE
from cotejar.records.outcomes import Outcome
from cotejar.records.output.columns import SeenTypes, declared
from cotejar.records.output.layout import MARKS, Layout, Row

RECORDS, REJECTS = SIDES = range(2)

_MARK_NAMES = {mark.name for mark in MARKS}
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


def key_in(row: Mapping[str, object]) -> str | None:
    """In whatever column, since a person may have renamed that one."""
    cells = (row.get(name) for name in chain([KEY], row))
    return next((found[0] for cell in cells if isinstance(cell, str) and (found := _KEY.match(cell.lstrip()))), None)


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


def id_digest(cell: object) -> str:
    """Without the quote by which CSV guards against formulas."""
    return _digest(as_text(cell).replace("'", ""), 8)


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
    """They wait in nameless files until the run ends, when it is known where they belong and with what columns."""

    def __init__(self, layout: Layout, new_spool: Callable[[], Spool[Any]], *, keyed: bool) -> None:
        """The keys of rows that are not `keyed` stand apart, each after the digest of its `_id`."""
        self._layout, self._keyed = layout, keyed
        self.rows: list[Spool[Row]] = [new_spool() for _ in SIDES]
        self.keys: list[Spool[str]] = [new_spool() for _ in SIDES]
        self._texts: Spool[tuple[int, int, str, str, str, str]] = new_spool()
        self._marks: tuple[set[str], set[str]] = (set(), set())
        self._types = SeenTypes(layout.schema)

    @property
    def counts(self) -> list[int]:
        return list(map(len, self.rows))

    def add(self, outcome: Outcome[Any], identity: str) -> None:
        said, before = words(outcome.text), (self.rows[RECORDS].count, self.rows[REJECTS].count)
        start, seen = f"{identity}-{said}", dict[str, int]()

        def key(*content: object) -> str:
            text = json_text(content)
            seen[text] = seen.get(text, 0) + 1
            return f"{start}-{_digest(f'{text}{seen[text]}', 5)}"

        for place, rows in enumerate(self._layout.rows_by_record(outcome)):
            self._types.see(data := outcome.records[place].data)
            # Only a table of keys, or a text that may be completed later, needs the dearer kind.
            own = key(data) if self._keyed or outcome.rejections else f"{start}-{place:010x}"
            for number, row in enumerate(rows, 1):
                self._put(RECORDS, row, f"{own}-{number}" if self._layout.rows_from else own)
        for place, row in enumerate(self._layout.reject_rows(outcome) if outcome.rejections else ()):
            one = outcome.rejections[place]
            self._put(REJECTS, row, key(one.reason, one.field, one.draft, len(outcome.records), not place))
        if self._keyed:
            records, rejects = (now - then for now, then in zip(self.counts, before, strict=True))
            self._texts.add((records, rejects, identity, said, outcome.id, outcome.text.text[:PIECE]))

    def __iter__(self) -> Iterator[Entry]:
        """Of rows that are keyed."""
        records, rejects = map(iter, self.rows)
        for saved, rejected, identity, said, id, text in self._texts:
            as_reject = {ID: id, self._layout.header("text"): text}
            yield Entry([*islice(records, saved)], [*islice(rejects, rejected)], identity, said, id, as_reject)

    def _put(self, side: int, row: Row, key: str) -> None:
        if self._keyed:
            row[KEY] = key
        else:
            self.keys[side].add(f"{id_digest(row[ID])} {key}")
        self.rows[side].add(row)
        self._marks[side].update(_MARK_NAMES.intersection(row))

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
