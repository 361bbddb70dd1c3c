"""From the rows of a table to texts, each with its id, its day and its identity.

An identity tells one text from another, whatever its file is called and wherever it stands in it.
"""

import hashlib
import json
import re
import sqlite3
import unicodedata
import weakref
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from cotejar.errors import InputError
from cotejar.inputs.dates import first_day, order_shown_by, parse_date
from cotejar.inputs.stream import no_room, scratch_database
from cotejar.inputs.table import (
    SAMPLE_ROWS,
    Content,
    FirstOfEachKind,
    InputRow,
    ReadOptions,
    Table,
    Warn,
    as_text,
    tidy,
)
from cotejar.lang import lexicon
from cotejar.messages import tr
from cotejar.text.message import DateOrder, Notation, Origin, Text

_LETTER = re.compile(r"[^\W\d_]")
_PROSE_WORDS = 3
_LISTED_COLUMNS = 40
_LISTED_LENGTH = 60
_KEPT_IN_MEMORY = 10_000
_as_json = json.JSONEncoder(ensure_ascii=False).encode
_MAY_BE_A_DATE = re.compile(r"(?=.{6,40}$).*(\d[-/.]\w+[-/.]\d|\d\D+\d{4})")
_TIME = re.compile(r"(\d\d?):(\d\d)(?::\d\d)?\s*(?:([ap])\.?\s?m)?", re.IGNORECASE)
_USUAL_ENCODINGS = (None, "utf-8", "utf-16", "cp1252")


class TextMaker:
    """One serves a whole run, to notice an id that two files share."""

    def __init__(self, options: ReadOptions, warn: Warn, *, only_counts: bool = False) -> None:
        if options.reference_date and options.date_column:
            raise InputError(tr("Pass --reference-date or --date-column, not both."))
        self._notation = Notation(options.date_order, options.decimal_mark)
        self._options = options
        self._warn = warn
        self._warn_once = FirstOfEachKind(warn)
        self._only_counts = only_counts
        self._ids = None if only_counts else KeyCounter()
        given = options.reference_date
        self._reference_date = parse_date(str(given), options.date_order, "--reference-date") if given else None
        self._since = first_day(options)

    def texts(self, table: Table, rows: Iterable[InputRow]) -> Iterator[Text]:
        """The texts of `rows`, which are the table's or the first of them."""
        options, rows = self._options, iter(rows)
        sample = list(islice(rows, SAMPLE_ROWS if options.date_column and not table.date_column else 1))
        if not sample:
            self._warn(tr("{name} holds no messages.", name=table.name))
            return
        self._check_text_column(table)
        id_column = self._column(table, options.id_column)
        kept = {name: self._column(table, name) for name in options.keep_columns}
        date_column = self._column(table, options.date_column) or table.date_column
        if self._since and not date_column:
            self._warn_once("undated", tr("{name} has no dates, so --since leaves none of it out.", name=table.name))
        order = options.date_order or order_shown_by(_text(row, date_column) for row in sample)
        is_dated = date_column and (self._since or not self._reference_date)
        in_file, early = KeyCounter(), 0
        for row in chain(sample, rows):
            place, own_id = f"{table.name}:{row.number}", _text(row, id_column)
            fault, written = row.content.fault if row.content else None, _text(row, date_column)
            identity, origin = row.identity, None
            if not self._only_counts:
                by_row = None if identity else in_file.numbered(row_identity(row.cells))
                origin = self._origin(table, row, order, date_column, by_row if own_id else None)
                identity = identity or (in_file.numbered(identity_of("id", own_id)) if own_id else by_row)
            day = self._date(written, order, place) if is_dated and (written or not fault) else None
            if day and self._since and day < self._since:
                early += 1
                continue
            content = _content(table, row)
            yield Text(
                self._id(own_id, place) if id_column else place,
                content.text,
                self._reference_date or day,
                {name: cell(row.cells, source) if source else None for name, source in kept.items()},
                identity,
                content.parts,
                content.doubts,
                fault,
                origin,
                self._notation,
            )
        if early:
            message = tr("{name}: --since leaves out {count:,} text(s) dated before {day}.")
            self._warn(message.format(name=table.name, count=early, day=self._since))

    def _origin(
        self, table: Table, row: InputRow, order: DateOrder | None, date_column: str | None, without_id: str | None
    ) -> Origin:
        """`without_id` is for a row that is known by an id column: the identity that it would otherwise have."""
        is_mail = bool(row.identity and row.cells.get("message_id"))
        is_document = table.leaves_blank and not table.date_column
        is_bare_mail = bool(row.identity) and row.cells.get("message_id") == ""
        is_recoded = table.encoding not in _USUAL_ENCODINGS and not _as_json(row.cells).isascii()
        return origin_of(
            {name: value for name, value in row.cells.items() if name not in (table.text_column, table.subject_column)},
            order,
            date_column,
            file=table.path or table.name,
            # A chat's identity, and that of a mail with no Message-ID, come from what they say.
            has_id=bool(is_mail or without_id or (row.identity and not table.date_column)),
            is_mail=is_mail,
            row_identity=without_id or row.dated_identity,
            lacks_attachments=bool(row.identity and row.cells.get("attachments") and not self._options.attachments),
            may_have_changed=is_document or is_bare_mail or is_recoded,
        )

    def _check_text_column(self, table: Table) -> None:
        if table.text_column is None:
            message = tr(
                "{name}: it is not plain which column holds the text. Name it with --text-column."
                " The columns are {names}."
            )
            raise InputError(message.format(name=table.name, names=listing(table.columns)))
        asked = self._options.text_column
        if asked and not matching(table.aliases.get(name_key(asked), asked), table.columns):
            message = tr("{name} has no column {column!r} and is read as {how}.")
            self._warn_once("no column", message.format(name=table.name, column=asked, how=table.how))

    def _column(self, table: Table, name: str | None) -> str | None:
        if not name:
            return None
        own = table.aliases.get(name_key(name), name)
        if table.leaves_blank and not matching(own, table.columns):
            lacks = tr("{name} has no column {column!r}, which is left blank.", name=table.name, column=name)
            self._warn_once(f"blank {name}", lacks)
            return None
        return _find_column(own, table.columns, table.name)

    def _id(self, value: str, place: str) -> str:
        if not value:
            self._warn_once("no id", tr("{place} has no id, so its _id is its file and row.", place=place))
            return place
        if self._ids and self._ids.count(value) > 1:
            self._ids = None
            message = tr("{place} has the id of an earlier row; both are read, under the same _id.", place=place)
            self._warn_once("same id", message)
        return value

    def _date(self, value: str, order: DateOrder | None, place: str) -> date | None:
        try:
            if value:
                return parse_date(value, order, tr("The date of {place}", place=place))
        except InputError:
            if self._options.date_column:
                raise  # a mail's own date was not asked for, so a bad one doesn't stop the run
        self._warn_once("no date", tr("{place} has no date to count words such as 'tomorrow' from.", place=place))
        return None


def _content(table: Table, row: InputRow) -> Content:
    content = row.content if row.content and table.text_column == "text" else Content(_text(row, table.text_column))
    return Content.join([Content(_text(row, table.subject_column)), content]) if table.subject_column else content


def _text(row: InputRow, column: str | None) -> str:
    return "" if column is None else tidy(as_text(cell(row.cells, column)))


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """A name without its case, accents and punctuation. Stored identities depend on it, so it must not change."""
    bare = "".join(c for c in unicodedata.normalize("NFKD", name.casefold()) if not unicodedata.combining(c))
    return " ".join(re.findall(r"[^\W_]+", bare)) or name.strip()


def is_text_name(name: str) -> bool:
    usual = lexicon().regex("<files.text_columns>|<files.likely_columns>")
    return len(name) <= _LISTED_LENGTH and bool(usual.fullmatch(name_key(name)))


def matching(name: str, names: Iterable[str]) -> list[str]:
    """`name` itself where it is among `names`, else its other spellings."""
    names = list(names)
    return [name] if name in names else [other for other in names if name_key(other) == name_key(name)]


def _find_column(name: str, columns: Sequence[str], file: str) -> str:
    found = matching(name, columns)
    if len(found) == 1:
        return found[0]
    if found:
        message = tr("{file} has several columns like {name!r}: {names}. Name one exactly.")
        raise InputError(message.format(file=file, name=name, names=listing(found)))
    message = tr("{file} has no column {name!r}. Its columns are {names}.")
    raise InputError(message.format(file=file, name=name, names=listing(columns)))


def cell(cells: Mapping[str, object], column: str) -> object:
    """The rows of a JSON file may each spell a key in their own way."""
    if column in cells:
        return cells[column]
    return next((cells[key] for key in matching(column, cells)), None)


def distinct(names: Sequence[str]) -> list[str]:
    """The names, with a number after each that repeats an earlier one in any letter case."""
    counts: dict[str, int] = {}
    result = []
    for name in names:
        unique = name
        while unique.casefold() in counts:
            counts[name.casefold()] += 1
            unique = f"{name} ({counts[name.casefold()]})"
        counts[unique.casefold()] = 1
        result.append(unique)
    return result


def listing(names: Sequence[str]) -> str:
    shown = [repr(name if len(name) <= _LISTED_LENGTH else name[:_LISTED_LENGTH] + "…") for name in names]
    first, hidden = ", ".join(shown[:_LISTED_COLUMNS]), len(shown) - _LISTED_COLUMNS
    return tr("{names} and {count} more", names=first, count=hidden) if hidden > 0 else first


def choose_text_column(
    columns: Sequence[str], sample: Sequence[InputRow], named: str | None, file: str
) -> tuple[str | None, tuple[str, ...]]:
    """The text column, or None where it is not plain, and the candidates for it."""
    if named and columns:
        candidates = [_find_column(named, columns, file)]
    elif len(columns) == 1:
        candidates = list(columns)
    else:
        candidates, plain = _candidates(columns, sample)
        if not plain:
            return None, tuple(candidates)
    return candidates[0], tuple(candidates)


def _candidates(columns: Sequence[str], sample: Sequence[InputRow]) -> tuple[list[str], bool]:
    values: dict[str, list[str]] = {column: [] for column in columns}
    for row in sample:
        for column, value in row.cells.items():
            if column in values and isinstance(value, str | int | float) and value != "":
                values[column].append(as_text(value)[:1000])
    worded = [c for c in columns if any(_LETTER.search(value) for value in values[c])]
    prose = [c for c in worded if _is_prose(values[c])]
    text_names, likely_names = map(lexicon().regex, ("<files.text_columns>", "<files.likely_columns>"))
    named = [c for c in columns if text_names.fullmatch(_own_name(c)) and (c in worded or not prose)]
    named = [c for c in named if "." not in c] or named  # a row's own text before one nested in it
    if named:
        return named, len(named) == 1
    likely = [c for c in worded if c in prose or likely_names.fullmatch(_own_name(c))]
    if likely:
        return likely, len(likely) == 1
    return worded or list(columns), False


def _own_name(column: str) -> str:
    """Without the path to a nested key, or the number that tells a repeated header from the first."""
    return name_key(re.sub(r" \(\d+\)$", "", column).rstrip(".").rpartition(".")[2])


def _is_prose(values: Sequence[str]) -> bool:
    return 2 * sum(map(_is_sentence, values)) >= len(values)


def _is_sentence(value: str) -> bool:
    """Several words, and not mostly the capitalised ones that names and addresses are made of."""
    words = value.split()
    return len(words) >= _PROSE_WORDS and 2 * sum(word.istitle() for word in words[1:]) < len(words) - 1


def identity_of(*facts: object) -> str:
    """Outputs keep these, so what goes into one must not change. The letter keeps Excel from seeing a number."""
    composed = unicodedata.normalize("NFC", _as_json(facts))
    return "t" + hashlib.blake2b(composed.encode("utf-8", "surrogatepass"), digest_size=10).hexdigest()


def row_identity(cells: Mapping[str, object]) -> str:
    """The order of the columns, empty cells and spacing make no difference."""
    words = ((name_key(name), " ".join(as_text(value).split())) for name, value in cells.items())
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
    senders = lexicon().words("files.sender_columns")
    sender = min((name for name in values if name_key(name) in senders), key=name_key, default=None)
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


class KeyCounter:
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
