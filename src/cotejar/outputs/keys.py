"""The key that an output keeps beside each row, and an index of keys.

A key is written `IDENTITY-WORDS-CONTENT.TRACE`: the text's identity, a digest of its words, a digest of the record or
rejection, and a trace of where the text came from. An item's row has its number before the dot. Outputs outlive
releases, so what goes into a key must not change.
"""

import hashlib
import re
from base64 import urlsafe_b64encode
from binascii import a2b_base64
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from enum import IntEnum
from itertools import accumulate
from operator import and_, lshift
from typing import Any, NamedTuple

from cotejar.inputs.stream import Scratch
from cotejar.inputs.table import as_text
from cotejar.inputs.texts import checksum
from cotejar.outcome import Outcome
from cotejar.outputs.tables.base import Place
from cotejar.outputs.tables.cells import KEY, Row, json_text, whole_characters
from cotejar.text.message import Origin, Text

# An output's two tables, by their place in every pair.
RECORDS, REJECTS = SIDES = range(2)
# Where an index has the texts that came earlier in the run.
THIS_RUN = 2
IDENTITY = re.compile("t[0-9a-f]{20}")
MINUTES_A_DAY = 24 * 60
# Of the texts with the same words, so many are compared.
MOST_COMPARED = 20

_KEY = re.compile(rf"{IDENTITY.pattern}-[0-9a-f]{{6}}-[0-9a-f]{{10}}(-\d+)?(\.[\w-]{{16}})?", re.ASCII)
_EPOCH = datetime(1900, 1, 1)
_PHONE = re.compile(r"[\W\d]{7,}")
_SLOTS, _BATCH = 1 << 21, 1000
_INDEXES = {
    "identity": "(identity, side)",
    "words": "(words, taken, day, sender)",
    "id": "(id)",
    "taken": "(taken) WHERE taken > 0",
}


class Dating(IntEnum):
    NONE = 0
    REFERENCE = 1  # it has no date, but was read with a reference date
    DAY = 2
    MINUTE = 3


class Trace(NamedTuple):
    """What a key keeps of its text's origin, mostly as short digests. The keys of version 0.1 have none."""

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
    is_held: int  # its row is the reject of a text that may be a duplicate

    @classmethod
    def of(cls, text: Text, *, is_held: bool = False) -> "Trace":
        origin = text.origin or Origin()
        dating, minute, sender, is_phone = Dating.NONE, 0, 0, False
        if when := origin.written:
            dating, minute = Dating.DAY if when.time() == time() else Dating.MINUTE, minute_of(when)
        elif day := text.reference_date:
            dating, minute = Dating.REFERENCE, minute_of(datetime.combine(day, time()))
        if name := origin.sender:
            is_phone = bool(_PHONE.fullmatch(name))
            name = re.sub(r"\D", "", name) if is_phone else name
            sender = 1 + checksum(name) % _MASKS.sender if name else 0
        said = checksum(" ".join(text.text.split())), dating, minute, sender, is_phone
        place = sum(origin.cells), checksum(as_text(text.id).replace("'", "")), checksum(origin.file)
        return cls._make(map(and_, (*said, *place, origin.has_id, origin.lacks_attachments, is_held), _MASKS))

    @classmethod
    def in_key(cls, key: object) -> "Trace | None":
        if not (bits := _trace_bits(str(key))):
            return None
        return cls._make([bits >> shift & mask for shift, mask in zip(_SHIFTS, _MASKS, strict=True)])

    def __str__(self) -> str:
        return urlsafe_b64encode(sum(map(lshift, self, _SHIFTS)).to_bytes(12)).decode()

    @property
    def day(self) -> int:
        """Its own, or else -1."""
        return self.minute // MINUTES_A_DAY if self.dating >= Dating.DAY else -1

    @property
    def moment(self) -> datetime:
        return _EPOCH + timedelta(minutes=self.minute)

    def has_cells(self, total: int) -> bool:
        return total & _MASKS.cells == self.cells


# They come to 96, since a database's `_key` has room for 63 characters.
_BITS = Trace(14, 2, 27, 13, 1, 18, 10, 8, 1, 1, 1)
_MASKS = Trace._make((1 << bits) - 1 for bits in _BITS)
_SHIFTS = Trace(0, *accumulate(_BITS[:-1]))


def key_pattern(identity: object, words: str, trace: Trace) -> str:
    """The key of a text's rows, with braces in the place of each one's content."""
    return f"{identity}-{words}-{{}}.{trace}"


def content_digests(outcome: Outcome[Any]) -> list[str]:
    """Of each record, and then of each rejection."""
    contents: list[tuple[object, ...]] = [(record.data,) for record in outcome.records]
    for place, one in enumerate(outcome.rejections):
        contents.append((one.reason, one.field, one.draft, len(outcome.records), not place))
    seen, found = dict[str, int](), []
    for text in map(json_text, contents):
        seen[text] = seen.get(text, 0) + 1
        found.append(_digest(f"{text}{seen[text]}", 5))
    return found


def identity_in(key: object) -> str:
    return str(key)[:21]


def content_in(key: object) -> str:
    return str(key)[29:39]


def stem(key: object) -> str:
    """The same for a row that is written again, wherever its text came from this time."""
    return str(key).partition(".")[0]


def key_in(row: Row) -> str | None:
    """In whatever column, since a person may have renamed that one."""
    if isinstance(cell := row.get(KEY), str) and (found := _KEY.match(cell)):
        return found[0]
    cells = (cell, *row.values())
    return next((found[0] for cell in cells if isinstance(cell, str) and (found := _KEY.match(cell.lstrip()))), None)


def is_held(key: str) -> bool:
    return bool((trace := Trace.in_key(key)) and trace.is_held)


def is_of_another_row(key: str, id: str) -> bool:
    """Whether its trace has another `_id`. Every row of an output is asked, so the rest of the trace is not read."""
    bits = _trace_bits(key)
    return bool(bits and (bits >> _SHIFTS.id ^ checksum(id.replace("'", ""))) & _MASKS.id)


def minute_of(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(minutes=1)


def words_digest(text: str) -> str:
    return _digest(" ".join(text.split()), 3)


def id_digest(cell: object) -> str:
    """Without the quote by which CSV guards against formulas."""
    return _digest((cell if isinstance(cell, str) else as_text(cell)).replace("'", ""), 8)


def _trace_bits(key: str) -> int:
    """They are in URL-safe Base64, whose own decoder takes three times as long."""
    return int.from_bytes(a2b_base64(key.partition(".")[2].replace("-", "+").replace("_", "/")))


def _digest(text: str, size: int) -> str:
    return hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=size).hexdigest()


class Taken(IntEnum):
    """Whether a text of the file that is being read has been matched with a known one."""

    NO = 0
    BY_IDENTITY = 1
    BY_WORDS = 2


class Known(NamedTuple):
    """A text that the output holds, or that came earlier in the run."""

    trace: Trace | None
    identity: str
    words: str
    id: str
    is_saved: bool = True
    in_run: bool = False
    taken: int = Taken.NO


class KeyIndex:
    """It is on disk, so that memory doesn't grow with the output."""

    def __init__(self) -> None:
        self._run = Scratch("CREATE TABLE keys (identity, words, side, key, place, id, in_run, taken, day, sender)")
        self._unwritten: list[tuple[object, ...]] = []
        self._indexed: set[str] = set()
        # Marked at the hash of each identity and of each digest of words, so that a new text seldom needs a query.
        self._marks = bytearray(_SLOTS)

    def add(self, side: int, key: str, place: Place | None, id: str) -> None:
        identity, words, id = key[:21], key[22:28], id if id.isascii() else whole_characters(id)
        if side == REJECTS and is_held(key):  # it is no match for another text
            words = id = ""
        self._marks[hash(identity) % _SLOTS] = self._marks[hash(words) % _SLOTS] = 1
        self._unwritten.append((identity, words, side, key, place, id))
        if len(self._unwritten) >= _BATCH:
            self._write()

    def move(self, side: int, key: str, place: Place, id: str) -> None:
        """Give a key to that row, and take it from any other."""
        self._ask("identity", "DELETE FROM keys WHERE identity = ? AND side = ? AND key = ?", key[:21], side, key)
        self.add(side, key, place, id)

    def may_have(self, identity_or_words: object) -> bool:
        return bool(self._marks[hash(identity_or_words) % _SLOTS])

    def rows(self, side: int, identity: object) -> list[tuple[str, Place | None, str]]:
        """The key, place and `_id` of a text's rows."""
        query = "SELECT key, place, id FROM keys WHERE identity = ? AND side = ? ORDER BY rowid"
        return self._ask("identity", query, identity, side) if self.may_have(identity) else []

    def is_whole(self, identity: object) -> bool:
        """Whether the output has records of that text and no reject, so that it needs no more work."""
        query = f"SELECT max(side) FROM keys WHERE identity = ? AND side < {THIS_RUN}"
        return self.may_have(identity) and self._ask("identity", query, identity) == [(RECORDS,)]

    def records(self) -> Iterator[tuple[str, str]]:
        """The `_id` and key of each."""
        self._write()
        return self._run.each(f"SELECT id, key FROM keys WHERE +side = {RECORDS} AND id != '' ORDER BY rowid")

    def find(self, identity: object) -> Known | None:
        if not self.may_have(identity):
            return None
        return next(iter(self._known("identity", "ORDER BY side, rowid LIMIT 1", identity)), None)

    def with_words(self, words: str, *day_and_sender: int) -> list[Known]:
        """Those that are not taken. A day, or a day and a sender, narrow them down."""
        if not self.may_have(words):
            return []
        # A trace is read only once another text has the same words.
        unread = self._ask("words", "SELECT rowid, key FROM keys WHERE words = ? AND taken = 0 AND day IS NULL", words)
        traces = ((row, Trace.in_key(key)) for row, key in unread)
        values = [(trace.day, trace.sender, row) if trace else (-1, 0, row) for row, trace in traces]
        self._run.many("UPDATE keys SET day = ?, sender = ? WHERE rowid = ?", values)
        narrower = "".join(("AND day = ? ", "AND sender = ? ")[: len(day_and_sender)])
        return self._known("words", f"AND taken = 0 {narrower} LIMIT {MOST_COMPARED}", words, *day_and_sender)

    def with_id(self, id: str) -> list[Known]:
        """Those of the output that have not come in this run."""
        return self._known("id", f"AND NOT in_run LIMIT {MOST_COMPARED}", whole_characters(id))

    def take(self, identity: str, taken: Taken, *, is_same: bool) -> None:
        """One that `is_same` as a text of this run has come in it."""
        statement = "UPDATE keys SET taken = ?1, in_run = in_run OR ?2 WHERE identity = ?3 AND (?2 OR NOT taken)"
        self._ask("identity", statement, int(taken), is_same, identity)

    def release_all(self) -> None:
        """For the next file."""
        self._ask("taken", "UPDATE keys SET taken = 0 WHERE taken > 0")

    def _known(self, column: str, rest: str, *values: object) -> list[Known]:
        """One for all the rows of a text."""
        facts = f"substr(key, instr(key || '.', '.')), identity, words, id, side != {REJECTS}, in_run, taken"
        rows = self._ask(column, f"SELECT DISTINCT {facts} FROM keys WHERE {column} = ? {rest}", *values)
        return [Known(Trace.in_key(trace), *others) for trace, *others in rows]

    def _ask(self, column: str, statement: str, *values: object) -> list[Any]:
        """The column's index is made when it is first needed, which is much quicker once the rows are there."""
        if self._unwritten:
            self._write()
        if column not in self._indexed:
            self._indexed.add(column)
            self._run(f"CREATE INDEX by_{column} ON keys {_INDEXES[column]}")
        return self._run(statement, *values)

    def _write(self) -> None:
        rows, self._unwritten = self._unwritten, []
        is_new = f"?3 = {THIS_RUN}"
        self._run.many(f"INSERT INTO keys VALUES (?1, ?2, ?3, ?4, ?5, ?6, {is_new}, {is_new}, NULL, NULL)", rows)
