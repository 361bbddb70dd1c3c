"""What tells one text from another, whatever its file is called and wherever it stands in it."""

import hashlib
import json
import re
import sqlite3
import unicodedata
import weakref
import zlib
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime, time
from functools import lru_cache
from typing import Any

from cotejar.core.errors import InputError
from cotejar.core.texts import Origin
from cotejar.files.columns import fold
from cotejar.files.dates import parse_date
from cotejar.files.spool import no_room, scratch_database
from cotejar.files.table import DateOrder, as_text

_KEPT_IN_MEMORY = 10_000
_as_json = json.JSONEncoder(ensure_ascii=False).encode
_SENDERS = {
    *("sender", "from", "author", "customer", "client", "user", "name", "email", "phone"),
    *("de", "remitente", "autor", "cliente", "usuario", "nombre", "correo", "telefono"),
}
_MAY_BE_A_DATE = re.compile(r"(?=.{6,40}$).*(\d[-/.]\w+[-/.]\d|\d\D+\d{4})")
_TIME = re.compile(r"(\d\d?):(\d\d)(?::\d\d)?\s*(?:([ap])\.?\s?m)?", re.IGNORECASE)


def identity_of(*facts: object) -> str:
    """Outputs keep these, so what goes into one must not change. The letter keeps Excel from seeing a number."""
    composed = unicodedata.normalize("NFC", _as_json(facts))
    return "t" + hashlib.blake2b(composed.encode("utf-8", "surrogatepass"), digest_size=10).hexdigest()


def row_identity(cells: Mapping[str, object]) -> str:
    """The order of the columns, empty cells and spacing make no difference."""
    words = ((fold(name), " ".join(as_text(value).split())) for name, value in cells.items())
    return identity_of("row", sorted(pair for pair in words if pair[1]))


def origin_of(
    cells: Mapping[str, object], order: DateOrder | None = None, date_column: str | None = None, **facts: Any
) -> Origin:
    """From the cells beside a text, however they are spelt. With no `date_column`, the earliest date is the text's."""
    values = {name: value for name, cell in cells.items() if (value := " ".join(as_text(cell).strip('"').split()))}
    dates = {
        name: found
        for name, value in values.items()
        if _MAY_BE_A_DATE.match(value) and (found := _moment(value, order))
    }
    dated = date_column if date_column in dates else min(dates, key=dates.__getitem__, default=None)
    sender = min((name for name in values if fold(name) in _SENDERS), key=fold, default=None)
    others = (str(dates.get(name, value)) for name, value in values.items() if name not in (dated, sender))
    digests = tuple(zlib.crc32(_comparable(value).encode("utf-8", "surrogatepass")) for value in others)
    written = None if dated is None else dates[dated]
    return Origin(written=written, sender="" if sender is None else _comparable(values[sender]), cells=digests, **facts)


def _comparable(value: str) -> str:
    return unicodedata.normalize("NFC", value).casefold()


@lru_cache(1024)
def _moment(value: str, order: DateOrder | None) -> datetime | None:
    day: date | None = None
    orders: tuple[DateOrder, ...] = (order or "dmy", "mdy" if order != "mdy" else "dmy")
    for one in orders:
        with suppress(InputError):
            day = day or parse_date(value, one, "")
    hour = minute = 0
    if clock := _TIME.search(value):
        hour, minute = int(clock[1]), int(clock[2])
        hour = hour % 12 + 12 * (clock[3].lower() == "p") if clock[3] else hour
    return datetime.combine(day, time(hour % 24, minute % 60)) if day else None


class Occurrences:
    """Counts how often each key has come, in memory that doesn't grow with the keys."""

    def __init__(self) -> None:
        self._first: dict[str, int] = {}
        self._rest: sqlite3.Connection | None = None

    def count(self, key: str) -> int:
        """This time included."""
        if key in self._first or len(self._first) < _KEPT_IN_MEMORY:
            self._first[key] = self._first.get(key, 0) + 1
            return self._first[key]
        try:
            if self._rest is None:
                self._rest = scratch_database()
                weakref.finalize(self, self._rest.close)
                self._rest.execute("CREATE TABLE seen (key PRIMARY KEY, times) WITHOUT ROWID")
            if self._rest.execute("INSERT OR IGNORE INTO seen VALUES (?, 1)", (key,)).rowcount:
                return 1
            self._rest.execute("UPDATE seen SET times = times + 1 WHERE key = ?", (key,))
            return int(self._rest.execute("SELECT times FROM seen WHERE key = ?", (key,)).fetchone()[0])
        except sqlite3.OperationalError as error:
            raise no_room(error) from None

    def numbered(self, identity: str) -> str:
        """The same words twice in one file are two orders."""
        times = self.count(identity)
        return identity if times == 1 else identity_of(identity, times)
