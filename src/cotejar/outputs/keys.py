"""The key that an output keeps beside each row. Outputs outlive releases, so what goes into one must not change."""

import base64
import hashlib
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from enum import IntEnum
from itertools import chain, islice
from typing import Any, NamedTuple

from cotejar.inputs.stream import Spool
from cotejar.inputs.table import as_text
from cotejar.outcome import Outcome, Reason
from cotejar.outputs.layout import MARKS, Layout, Row, SeenTypes, declared
from cotejar.outputs.tables.cells import ID, KEY, Column, json_text
from cotejar.text.message import Origin, Text

# JOINED: The key that an output keeps beside each row. Outputs outlive releases, so what goes into one must not
# change.

IDENTITY = re.compile("t[0-9a-f]{20}")
MINUTES_A_DAY = 24 * 60

_KEY = re.compile(rf"{IDENTITY.pattern}-[0-9a-f]{{6}}-[0-9a-f]{{10}}(-\d+)?(\.[\w-]{{16}})?", re.ASCII)
_EPOCH = datetime(1900, 1, 1)
_PHONE = re.compile(r"[\W\d]{7,}")
# Of each of a trace's fields. They come to 96, since a database's `_key` has room for 63 characters.
_BITS = (14, 2, 27, 13, 1, 18, 10, 8, 1, 1, 1)


class Dating(IntEnum):
    NONE = 0
    REFERENCE = 1  # it has no date, but was read with a reference date
    DAY = 2
    MINUTE = 3


class Trace(NamedTuple):
    """What a key keeps of its text's origin, mostly as short digests. The keys of earlier releases have none."""

    words: int  # more of their digest
    dating: int
    minute: int
    sender: int
    is_phone: int
    cells: int  # the sum of their digests, so that one can be taken out again
    id: int
    file: int
    has_id: int
    lacks_attachments: int
    is_held: int = 0

    @classmethod
    def of(cls, text: Text) -> "Trace":
        origin = text.origin or Origin()
        when, dating = (
            origin.written,
            Dating.MINUTE if origin.written and origin.written.time() != _EPOCH.time() else Dating.DAY,
        )
        if not when:
            day = text.reference_date
            when, dating = (datetime(day.year, day.month, day.day), Dating.REFERENCE) if day else (_EPOCH, Dating.NONE)
        is_phone = bool(_PHONE.fullmatch(origin.sender))
        sender = re.sub(r"\D", "", origin.sender) if is_phone else origin.sender
        values = (
            _number(" ".join(text.text.split())),
            dating,
            minute_of(when),
            1 + _number(sender) % (2**13 - 1) if sender else 0,
            is_phone,
            sum(origin.cells),
            id_number(text.id),
            _number(origin.file),
            origin.has_id,
            origin.lacks_attachments,
            0,
        )
        return cls(*(int(value) % 2**bits for value, bits in zip(values, _BITS, strict=True)))

    @classmethod
    def read(cls, written: str) -> "Trace":
        number, values = int.from_bytes(base64.urlsafe_b64decode(written)), []
        for bits in _BITS:
            number, value = divmod(number, 2**bits)
            values.append(value)
        return cls(*values)

    def __str__(self) -> str:
        number = 0
        for value, bits in zip(reversed(self), reversed(_BITS), strict=True):
            number = number << bits | value
        return base64.urlsafe_b64encode(number.to_bytes(12)).decode()

    @property
    def day(self) -> int:
        """Its own, or else -1."""
        return self.minute // MINUTES_A_DAY if self.dating >= Dating.DAY else -1

    @property
    def moment(self) -> datetime:
        return _EPOCH + timedelta(minutes=self.minute)

    def has_cells(self, total: int) -> bool:
        return (total - self.cells) % (1 << _BITS[self._fields.index("cells")]) == 0


class Key(NamedTuple):
    """Written `IDENTITY-WORDS-CONTENT.TRACE`. An item's row has its number before the dot."""

    identity: str  # of the text
    words: str  # a digest of its words
    content: str  # a digest of the record or the rejection, as it was saved
    trace: Trace | None

    @classmethod
    def of(cls, cell: object) -> "Key":
        stem, _, trace = str(cell).partition(".")
        identity, words, content = stem.split("-")[:3]
        return cls(identity, words, content, Trace.read(trace) if trace else None)


def stem(key: object) -> str:
    """The same for a row that is written again, wherever its text came from this time."""
    return str(key).partition(".")[0]


def key_in(row: Mapping[str, object]) -> str | None:
    """In whatever column, since a person may have renamed that one."""
    cells = (row.get(name) for name in chain([KEY], row))
    return next((found[0] for cell in cells if isinstance(cell, str) and (found := _KEY.match(cell.lstrip()))), None)


def minute_of(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(minutes=1)


def words(text: Text) -> str:
    return digest(" ".join(text.text.split()), 3)


def id_digest(cell: object) -> str:
    """Without the quote by which CSV guards against formulas."""
    return digest(as_text(cell).replace("'", ""), 8)


def id_number(cell: object) -> int:
    return _number(as_text(cell).replace("'", "")) % (1 << _BITS[Trace._fields.index("id")])


def digest(text: str, size: int) -> str:
    return hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=size).hexdigest()


def _number(text: str) -> int:
    return zlib.crc32(text.encode("utf-8", "surrogatepass"))


BLANK = words(Text("", ""))


# JOINED: A run's rows, text by text, each with the key that tells it from every other.

RECORDS, REJECTS = SIDES = range(2)

_MARK_NAMES = {mark.name for mark in MARKS}


class Entry(NamedTuple):
    text: Text
    records: list[Row]
    rejects: list[Row]


def content_digests(outcome: Outcome[Any]) -> list[str]:
    """Of each record, and then of each rejection."""
    contents: list[tuple[object, ...]] = [(record.data,) for record in outcome.records]
    for place, one in enumerate(outcome.rejections):
        contents.append((one.reason, one.field, one.draft, len(outcome.records), not place))
    seen, found = dict[str, int](), []
    for text in map(json_text, contents):
        seen[text] = seen.get(text, 0) + 1
        found.append(digest(f"{text}{seen[text]}", 5))
    return found


class Entries:
    """They wait in nameless files until the run ends, when it is known where they belong and with what columns."""

    def __init__(self, layout: Layout, new_spool: Callable[[], Spool[Any]], *, keyed: bool) -> None:
        """The keys of rows that are not `keyed` stand apart, each after the digest of its `_id`."""
        self._layout, self._new_spool, self._keyed = layout, new_spool, keyed
        self.rows: list[Spool[Row]] = [new_spool() for _ in SIDES]
        self.keys: list[Spool[str]] = [new_spool() for _ in SIDES]
        self._texts: Spool[tuple[Text, int, int]] = new_spool()
        self._marks: tuple[set[str], set[str]] = (set(), set())
        self._types = SeenTypes(layout.schema)

    @property
    def counts(self) -> list[int]:
        return list(map(len, self.rows))

    def entry(self, outcome: Outcome[Any]) -> Entry:
        """Its rows, each with its key. Their columns are noted, but they are not kept."""
        text, contents = outcome.text, iter(content_digests(outcome))
        start = f"{text.identity}-{words(text)}"
        trace = str(Trace.of(text)._replace(is_held=outcome.reason is Reason.DUPLICATE))
        records: list[Row] = []
        for record, rows in zip(outcome.records, self._layout.rows_by_record(outcome), strict=True):
            self._types.see(record.data)
            own = f"{start}-{next(contents)}"
            for number, row in enumerate(rows, 1):
                records.append(row | {KEY: f"{own}-{number}.{trace}" if self._layout.rows_from else f"{own}.{trace}"})
        rejects = [row | {KEY: f"{start}-{next(contents)}.{trace}"} for row in self._layout.reject_rows(outcome)]
        for marks, rows in zip(self._marks, (records, rejects), strict=True):
            marks.update(*map(_MARK_NAMES.intersection, rows))
        return Entry(text, records, rejects)

    def add(self, outcome: Outcome[Any]) -> None:
        entry = self.entry(outcome)
        for side, rows in zip(SIDES, (entry.records, entry.rejects), strict=True):
            for row in rows:
                if not self._keyed:
                    self.keys[side].add(f"{id_digest(row[ID])} {row.pop(KEY)}")
                self.rows[side].add(row)
        if self._keyed:
            self._texts.add((entry.text, len(entry.records), len(entry.rejects)))

    def __iter__(self) -> Iterator[Entry]:
        """Of rows that are keyed."""
        records, rejects = map(iter, self.rows)
        for text, saved, rejected in self._texts:
            yield Entry(text, [*islice(records, saved)], [*islice(rejects, rejected)])

    def rekey(self, key_for: Callable[[int, str], str]) -> None:
        for side in SIDES:
            old, self.rows[side] = self.rows[side], self._new_spool()
            for row in old:
                self.rows[side].add(row | {KEY: key_for(side, row[KEY])})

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
