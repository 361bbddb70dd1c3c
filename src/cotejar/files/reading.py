"""Texts out of files, folders and standard input."""

import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from datetime import date
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

from cotejar.core.errors import InputError
from cotejar.core.texts import Text
from cotejar.files.columns import cell, find_column, fold, listing, matching
from cotejar.files.dates import order_shown_by, parse_date
from cotejar.files.formats import READERS, format_of
from cotejar.files.identity import Occurrences, identity_of, row_identity
from cotejar.files.inputs import Input, find_inputs, input_files
from cotejar.files.seen_ids import SeenIds
from cotejar.files.source import Source
from cotejar.files.table import SAMPLE_ROWS, DateOrder, FirstOfEachKind, ReadOptions, Row, Table, Warn, as_text

__all__ = ["ReadOptions", "Row", "Table", "TextMaker", "count_texts", "input_files", "read_tables", "read_texts"]


def read_texts(inputs: Sequence[str | Path], options: ReadOptions, warn: Warn) -> Iterator[Text]:
    maker = TextMaker(options, warn)
    for table in read_tables(inputs, options, warn):
        yield from maker.texts(table, table.rows)


def count_texts(inputs: Sequence[str | Path], options: ReadOptions) -> int:
    """Raises as `read_texts` would, and warns of nothing."""
    maker = TextMaker(options, lambda _: None, notices_repeats=False)
    return sum(1 for table in read_tables(inputs, options, lambda _: None) for _ in maker.texts(table, table.rows))


def read_tables(inputs: Sequence[str | Path], options: ReadOptions, warn: Warn) -> Iterator[Table]:
    for found in find_inputs(inputs, warn):
        with ExitStack() as stack:
            source = Source(found.name, _open(found, stack), options.encoding)
            kind = format_of(source, found.path.suffix.lower() if found.path else "", found.in_folder, options)
            if options.sheet and kind != "workbook" and not found.in_folder:
                warn(f"{found.name} is not a workbook, so --sheet does not apply to it.")
            yield READERS[kind](source, options, warn)


def _open(found: Input, stack: ExitStack) -> BinaryIO:
    """A pipe is copied to a nameless private file, since readers look at the top before they start."""
    try:
        file = stack.enter_context(found.path.open("rb")) if found.path else sys.stdin.buffer
        if found.path and file.seekable():
            return file
        copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(file, copy)
    except OSError as error:
        raise InputError(f"Can't read {found.path or found.name}: {error.strerror}.") from None
    return copy


class TextMaker:
    """Turns rows into texts. One serves a whole run, to notice an id that two files share."""

    def __init__(self, options: ReadOptions, warn: Warn, *, notices_repeats: bool = True) -> None:
        if options.reference_date and options.date_column:
            raise InputError("Pass --reference-date or --date-column, not both.")
        if options.date_order not in (None, "dmy", "mdy"):
            raise InputError("--date-order must be dmy or mdy.")
        self._options = options
        self._warn = warn
        self._warn_once = FirstOfEachKind(warn)
        self._ids = SeenIds() if notices_repeats else None
        given = options.reference_date
        self._reference_date = parse_date(str(given), options.date_order, "--reference-date") if given else None

    def texts(self, table: Table, rows: Iterable[Row]) -> Iterator[Text]:
        """The texts of `rows`, which are the table's or the first of them."""
        rows = iter(rows)
        sample = list(islice(rows, SAMPLE_ROWS if self._options.date_column else 1))
        if not sample:
            self._warn(f"{table.name} holds no messages.")
            return
        if table.text_column is None:
            raise InputError(
                f"{table.name}: it is not plain which column holds the text. Name it with --text-column."
                f" The columns are {listing(table.columns)}."
            )

        def column(name: str) -> str:
            return find_column(table.aliases.get(fold(name), name), table.columns, table.name)

        options = self._options
        asked = options.text_column
        if asked and not matching(table.aliases.get(fold(asked), asked), table.columns):
            self._warn_once("no column", f"{table.name} has no column {asked!r} and is read as {table.how}.")
        id_column = column(options.id_column) if options.id_column else None
        kept = {name: column(name) for name in options.keep_columns}
        date_column = column(options.date_column) if options.date_column else table.date_column
        order = options.date_order or order_shown_by(_text(row, date_column) for row in sample)
        in_file = Occurrences()
        for row in chain(sample, rows):
            own_id = _text(row, id_column)
            place, text, subject = f"{table.name}:{row.number}", _text(row, table.text_column), table.subject_column
            yield Text(
                self._id(own_id, place) if id_column else place,
                "\n\n".join(filter(None, (_text(row, subject), text))) if subject else text,
                self._reference_date or (self._date(_text(row, date_column), order, place) if date_column else None),
                {name: cell(row.cells, source) for name, source in kept.items()},
                row.identity or in_file.numbered(identity_of("id", own_id) if own_id else row_identity(row.cells)),
            )

    def _id(self, value: str, place: str) -> str:
        if not value:
            self._warn_once("no id", f"{place} has no id, so its _id is its file and row.")
            return place
        if self._ids and self._ids.is_first_repeat(value):
            self._warn_once("same id", f"{place} has the id of an earlier row; both are read, under the same _id.")
        return value

    def _date(self, value: str, order: DateOrder | None, place: str) -> date | None:
        try:
            if value:
                return parse_date(value, order, f"The date of {place}")
        except InputError:
            if self._options.date_column:
                raise  # a mail's own date was not asked for, so a bad one doesn't stop the run
        self._warn_once("no date", f"{place} has no date to count words such as 'tomorrow' from.")
        return None


def _text(row: Row, column: str | None) -> str:
    if column is None:
        return ""
    # JSON can spell half a character, which no model or database accepts.
    return as_text(cell(row.cells, column)).strip().encode("utf-16", "surrogatepass").decode("utf-16", "replace")
