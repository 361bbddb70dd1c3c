"""From the rows of a table to texts, each with its id, its day and its identity.

An identity tells one text from another, whatever its file is called and wherever it stands in it.
"""

import hashlib
import json
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, time
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

from cotejar.errors import InputError
from cotejar.inputs.dates import day_in, first_day, order_shown_by, parse_date
from cotejar.inputs.stream import KeyCounter
from cotejar.inputs.table import SAMPLE_ROWS, Content, InputRow, ReadOptions, Table, Warn, WarnOnce, as_text, tidy
from cotejar.lang import DEFAULT
from cotejar.messages import tr
from cotejar.text.message import DateOrder, Notation, Origin, Text

_LETTER = re.compile(r"[^\W\d_]")
_PROSE_WORDS = 3
_LISTED_COLUMNS, _LISTED_LENGTH = 40, 60
_MAY_BE_A_DATE = re.compile(r"(?=.{6,40}$).*(\d[-/.]\w+[-/.]\d|\d\D+\d{4})")
_TIME = re.compile(r"(\d\d?):(\d\d)(?::\d\d)?\s*(?:([ap])\.?\s?m)?", re.IGNORECASE)
_USUAL_ENCODINGS = (None, "utf-8", "utf-16", "cp1252")
_as_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


class _Columns(NamedTuple):
    """Those that the options name, as one table spells them."""

    id: str | None
    kept: dict[str, str | None]
    date: str | None
    date_order: DateOrder | None


class TextMaker:
    """One serves a whole run, to notice an id that two files share."""

    def __init__(self, options: ReadOptions, warn: Warn) -> None:
        if options.reference_date and options.date_column:
            raise InputError(tr("Pass --reference-date or --date-column, not both."))
        self._options, self._warn, self._warn_once = options, warn, WarnOnce(warn)
        self._notation = Notation(options.date_order, options.decimal_mark)
        self._ids: KeyCounter | None = KeyCounter()
        given = options.reference_date
        self._reference_date = parse_date(str(given), options.date_order, "--reference-date") if given else None
        self._since = first_day(options) or date.min

    def count(self, table: Table) -> int:
        """Of the texts that it would give. It raises what making them would."""
        columns, rows = self._start(table, table.rows)
        return sum((self._day(table, row, columns) or date.max) >= self._since for row in rows)

    def texts(self, table: Table, rows: Iterable[InputRow]) -> Iterator[Text]:
        """The texts of `rows`, which are the table's or the first of them."""
        columns, rows = self._start(table, rows)
        seen, early = (KeyCounter(), KeyCounter()), 0
        for row in rows:
            place, own_id = f"{table.name}:{row.number}", _text(row, columns.id)
            identity, other_identity = self._identities(row, own_id, *seen)
            if (day := self._day(table, row, columns)) and day < self._since:
                early += 1
                continue
            content = _content(table, row)
            yield Text(
                self._id(own_id, place) if columns.id else place,
                content.text if content else _text(row, table.text_column),
                self._reference_date or day,
                {name: source and cell(row.cells, source) for name, source in columns.kept.items()},
                identity,
                content.parts if content else (),
                content.doubts if content else (),
                row.content.fault if row.content else None,
                self._origin(table, row, columns, other_identity),
                self._notation,
            )
        if early:
            message = tr("{name}: --since leaves out {count:,} text(s) dated before {day}.")
            self._warn(message.format(name=table.name, count=early, day=self._since))

    def _start(self, table: Table, rows: Iterable[InputRow]) -> tuple[_Columns, Iterator[InputRow]]:
        options, rows = self._options, iter(rows)
        if not (sample := list(islice(rows, SAMPLE_ROWS if options.date_column and not table.date_column else 1))):
            self._warn(tr("{name} holds no messages.", name=table.name))
            return _Columns(None, {}, None, None), rows
        if table.text_column is None:
            message = tr(
                "{name}: it is not plain which column holds the text. Name it with --text-column."
                " The columns are {names}."
            )
            raise InputError(message.format(name=table.name, names=listing(table.columns)))
        if (asked := options.text_column) and not matching(table.aliases.get(name_key(asked), asked), table.columns):
            message = tr("{name} has no column {column!r} and is read as {how}.")
            self._warn_once("no column", message.format(name=table.name, column=asked, how=table.how))
        id = self._column(table, options.id_column)
        kept = {name: self._column(table, name) for name in options.keep_columns}
        dated = self._column(table, options.date_column) or table.date_column
        if options.since and not dated:
            self._warn_once("undated", tr("{name} has no dates, so --since leaves none of it out.", name=table.name))
        order = options.date_order or order_shown_by(_text(row, dated) for row in sample)
        return _Columns(id, kept, dated, order), chain(sample, rows)

    def _column(self, table: Table, name: str | None) -> str | None:
        if not name:
            return None
        own = table.aliases.get(name_key(name), name)
        if table.leaves_blank and not matching(own, table.columns):
            lacks = tr("{name} has no column {column!r}, which is left blank.", name=table.name, column=name)
            self._warn_once(f"blank {name}", lacks)
            return None
        return find_column(own, table.columns, table.name)

    def _identities(self, row: InputRow, own_id: str, ids: KeyCounter, rows: KeyCounter) -> tuple[str, str | None]:
        """The row's identity, and any other by which an earlier output may know it."""
        if row.identity:
            return row.identity, row.dated_identity
        if not own_id:
            return numbered(row_identity(row.cells), rows), None
        by_id = numbered(identity_of("id", own_id), ids)
        return by_id, numbered(row_identity(row.cells), rows) if self._options.may_be_added else by_id

    def _id(self, value: str, place: str) -> str:
        if not value:
            self._warn_once("no id", tr("{place} has no id, so its _id is its file and row.", place=place))
        elif self._ids and self._ids.count(value) > 1:
            self._ids = None
            message = tr("{place} has the id of an earlier row; both are read, under the same _id.", place=place)
            self._warn_once("same id", message)
        return value or place

    def _day(self, table: Table, row: InputRow, columns: _Columns) -> date | None:
        if not columns.date or (self._reference_date and not self._options.since):
            return None
        value, place = _text(row, columns.date), f"{table.name}:{row.number}"
        if (day := day_in(value, columns.date_order)) or (row.content and row.content.fault and not value):
            return day
        if value and self._options.date_column:  # a mail's own date was not asked for, so a bad one stops nothing
            return parse_date(value, columns.date_order, tr("The date of {place}", place=place))
        self._warn_once("no date", tr("{place} has no date to count words such as 'tomorrow' from.", place=place))
        return None

    def _origin(self, table: Table, row: InputRow, columns: _Columns, other_identity: str | None) -> Origin:
        said = table.text_column, table.subject_column
        others = {name: value for name, value in row.cells.items() if name not in said}
        message_id = row.cells.get("message_id") if row.identity else None
        is_document = table.leaves_blank and not table.date_column
        is_recoded = table.encoding not in _USUAL_ENCODINGS and not _as_json(row.cells).isascii()
        return Origin(
            table.path or table.name,
            *_circumstances(others, columns.date_order, columns.date),
            # A chat's identity, and that of a mail with no Message-ID, come from what they say.
            has_id=bool(message_id or other_identity or (row.identity and not table.date_column)),
            is_mail=bool(message_id),
            row_identity=other_identity,
            lacks_attachments=bool(row.identity and row.cells.get("attachments") and not self._options.attachments),
            may_have_changed=is_document or message_id == "" or is_recoded,
        )


def _content(table: Table, row: InputRow) -> Content | None:
    """None where the text is no more than a cell."""
    content = row.content if table.text_column == "text" else None
    if not table.subject_column:
        return content
    return Content.join([Content(_text(row, table.subject_column)), content or Content(_text(row, table.text_column))])


def _text(row: InputRow, column: str | None) -> str:
    return "" if column is None else tidy(as_text(cell(row.cells, column)))


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """A name without its case, accents and punctuation. Stored identities depend on it, so it must not change."""
    bare = "".join(c for c in unicodedata.normalize("NFKD", name.casefold()) if not unicodedata.combining(c))
    return " ".join(re.findall(r"[^\W_]+", bare)) or name.strip()


def is_text_name(name: str) -> bool:
    usual = DEFAULT.regex("<files.text_columns>|<files.likely_columns>")
    return len(name) <= _LISTED_LENGTH and bool(usual.fullmatch(name_key(name)))


def matching(name: str, names: Iterable[str]) -> list[str]:
    """`name` itself where it is among `names`, else its other spellings."""
    names = list(names)
    return [name] if name in names else [other for other in names if name_key(other) == name_key(name)]


def message_column(name: str, columns: Sequence[str]) -> str | None:
    """The column of a mail or a chat that goes by that name, in any language."""
    return next(iter(matching(DEFAULT.table("files.mail_columns").get(name_key(name), name), columns)), None)


def find_column(name: str, columns: Sequence[str], file: str) -> str:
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
    if len(columns) == 1 or (named and columns):
        return (only := find_column(named or columns[0], columns, file)), (only,)
    values: dict[str, list[str]] = {column: [] for column in columns}
    for row in sample:
        for column, value in row.cells.items():
            if column in values and isinstance(value, str | int | float) and value != "":
                values[column].append(as_text(value)[:1000])
    worded = [one for one in columns if any(map(_LETTER.search, values[one]))]
    prose = [one for one in worded if 2 * sum(map(_is_sentence, values[one])) >= len(values[one])]
    text_names, likely_names = map(DEFAULT.regex, ("<files.text_columns>", "<files.likely_columns>"))
    usual = [one for one in columns if text_names.fullmatch(_own_name(one)) and (one in worded or not prose)]
    usual = [one for one in usual if "." not in one] or usual  # a row's own text before one nested in it
    likely = usual or [one for one in worded if one in prose or likely_names.fullmatch(_own_name(one))]
    return likely[0] if len(likely) == 1 else None, tuple(likely or worded or columns)


def _own_name(column: str) -> str:
    """Without the path to a nested key, or the number that tells a repeated header from the first."""
    return name_key(re.sub(r" \(\d+\)$", "", column).rstrip(".").rpartition(".")[2])


def _is_sentence(value: str) -> bool:
    """Several words, and not mostly the capitalised ones that names and addresses are made of."""
    words = value.split()
    return len(words) >= _PROSE_WORDS and 2 * sum(word.istitle() for word in words[1:]) < len(words) - 1


def identity_of(*facts: object) -> str:
    """Outputs keep these, so what goes into one must not change. The letter keeps Excel from seeing a number."""
    listed = f"[{', '.join(map(_as_json, facts))}]"  # the JSON of the list, which is slower to make in one call
    composed = unicodedata.normalize("NFC", listed)
    return "t" + hashlib.blake2b(composed.encode("utf-8", "surrogatepass"), digest_size=10).hexdigest()


def row_identity(cells: Mapping[str, object]) -> str:
    """The order of the columns, empty cells and spacing make no difference."""
    pairs = [(name_key(name), words) for name, value in cells.items() if (words := " ".join(as_text(value).split()))]
    return identity_of("row", sorted(pairs))


def numbered(identity: str, seen: KeyCounter) -> str:
    """The same words twice in one file are two orders."""
    times = seen.count(identity)
    return identity if times == 1 else identity_of(identity, times)


def origin_of(cells: Mapping[str, object], *, has_id: bool = False) -> Origin:
    """Of a text that came from no file, with these cells beside it."""
    return Origin("", *_circumstances(cells, None, None), has_id=has_id)


def _circumstances(
    cells: Mapping[str, object], order: DateOrder | None, date_column: str | None
) -> tuple[datetime | None, str, tuple[int, ...]]:
    """When a text was written, by whom, and a digest of each other cell beside it, however the cells are spelt."""
    values: dict[str, str] = {}
    dates: dict[str, datetime] = {}
    senders = []
    for name, given in cells.items():
        if value := " ".join(as_text(given).strip('"').split()):
            if _MAY_BE_A_DATE.match(value) and (moment := _day_and_time(value, order)):
                dates[name], value = moment, str(moment)
            elif name_key(name) in DEFAULT.words("files.sender_columns"):
                senders.append(name)
            values[name] = unicodedata.normalize("NFC", value).casefold()
    written = None
    if dates:  # where no column is named for it, the earliest date is the text's
        dated = date_column if date_column in dates else min(dates, key=dates.__getitem__)
        written = dates[dated]
        del values[dated]
    sender = values.pop(min(senders, key=name_key)) if senders else ""
    return written, sender, tuple(map(checksum, values.values()))


def checksum(text: str) -> int:
    return zlib.crc32(text.encode("utf-8", "surrogatepass"))


def _day_and_time(value: str, order: DateOrder | None) -> datetime | None:
    if not (day := day_in(value, order) or day_in(value, "dmy") or day_in(value, "mdy")):
        return None
    hour, minute, half = clock.groups() if (clock := _TIME.search(value)) else (0, 0, None)
    hour = int(hour) % 12 + 12 * (half.lower() == "p") if half else int(hour)
    return datetime.combine(day, time(hour % 24, int(minute) % 60))
