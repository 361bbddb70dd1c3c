"""The key that an output keeps beside each row. Outputs outlive releases, so what goes into one must not change."""

import base64
import hashlib
import re
import zlib
from collections.abc import Mapping
from datetime import datetime, time, timedelta
from enum import IntEnum
from itertools import accumulate
from typing import Any, NamedTuple

from cotejar.inputs.table import as_text
from cotejar.outcome import Outcome
from cotejar.outputs.tables.cells import KEY, json_text
from cotejar.text.message import Origin, Text

IDENTITY = re.compile("t[0-9a-f]{20}")
MINUTES_A_DAY = 24 * 60

_KEY = re.compile(rf"{IDENTITY.pattern}-[0-9a-f]{{6}}-[0-9a-f]{{10}}(-\d+)?(\.[\w-]{{16}})?", re.ASCII)
_EPOCH = datetime(1900, 1, 1)
_PHONE = re.compile(r"[\W\d]{7,}")
# Of each of a trace's fields. They come to 96, since a database's `_key` has room for 63 characters.
_BITS = (14, 2, 27, 13, 1, 18, 10, 8, 1, 1, 1)
_SHIFTS = (0, *accumulate(_BITS[:-1]))


class Dating(IntEnum):
    NONE = 0
    REFERENCE = 1  # it has no date, but was read with a reference date
    DAY = 2
    MINUTE = 3


class KeyTrace(NamedTuple):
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
    is_held: int = 0

    @classmethod
    def of(cls, text: Text) -> "KeyTrace":
        origin = text.origin or Origin()
        if when := origin.written:
            dating = Dating.DAY if when.time() == time() else Dating.MINUTE
        elif day := text.reference_date:
            when, dating = datetime.combine(day, time()), Dating.REFERENCE
        else:
            when, dating = _EPOCH, Dating.NONE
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
    def read(cls, written: str) -> "KeyTrace":
        number = int.from_bytes(base64.urlsafe_b64decode(written))
        return cls(*[(number >> shift) % (1 << bits) for shift, bits in zip(_SHIFTS, _BITS, strict=True)])

    def __str__(self) -> str:
        number = sum(value << shift for value, shift in zip(self, _SHIFTS, strict=True))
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


_ID = KeyTrace._fields.index("id")


class Key(NamedTuple):
    """Written `IDENTITY-WORDS-CONTENT.TRACE`. An item's row has its number before the dot."""

    identity: str  # of the text
    words: str  # a digest of its words
    content: str  # a digest of the record or the rejection, as it was saved
    trace: KeyTrace | None

    @classmethod
    def of(cls, cell: object) -> "Key":
        stem, _, trace = str(cell).partition(".")
        identity, words, content = stem.split("-")[:3]
        return cls(identity, words, content, KeyTrace.read(trace) if trace else None)

    @property
    def is_held(self) -> bool:
        """Whether it is the reject of a text that may be a duplicate."""
        return bool(self.trace and self.trace.is_held)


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


def stem(key: object) -> str:
    """The same for a row that is written again, wherever its text came from this time."""
    return str(key).partition(".")[0]


def key_in(row: Mapping[str, object]) -> str | None:
    """In whatever column, since a person may have renamed that one."""
    if isinstance(cell := row.get(KEY), str) and (found := _KEY.match(cell)):
        return found[0]
    cells = (cell, *row.values())
    return next((found[0] for cell in cells if isinstance(cell, str) and (found := _KEY.match(cell.lstrip()))), None)


def is_of_another_row(key: str, id: str) -> bool:
    """Whether its trace has another `_id`. Every row of an output is asked, so the rest of the trace is not read."""
    trace = base64.urlsafe_b64decode(key.partition(".")[2])
    return bool(trace) and (int.from_bytes(trace) >> _SHIFTS[_ID]) % (1 << _BITS[_ID]) != id_number(id)


def minute_of(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(minutes=1)


def words(text: Text) -> str:
    return _digest(" ".join(text.text.split()), 3)


def id_digest(cell: object) -> str:
    """Without the quote by which CSV guards against formulas."""
    return _digest(as_text(cell).replace("'", ""), 8)


def id_number(cell: object) -> int:
    return _number(as_text(cell).replace("'", "")) % (1 << _BITS[_ID])


def _digest(text: str, size: int) -> str:
    return hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=size).hexdigest()


def _number(text: str) -> int:
    return zlib.crc32(text.encode("utf-8", "surrogatepass"))


BLANK = words(Text("", ""))
