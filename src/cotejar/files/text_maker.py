"""From the rows of a table to texts, each with its id, its day and its identity."""

from collections.abc import Iterable, Iterator
from datetime import date
from itertools import chain, islice

from cotejar.core.errors import InputError
from cotejar.core.notation import Notation
from cotejar.core.phrases import Phrase
from cotejar.core.texts import Text
from cotejar.files.columns import cell, find_column, fold, listing, matching
from cotejar.files.content import Content, joined, tidy
from cotejar.files.dates import first_day, order_shown_by, parse_date
from cotejar.files.identity import Occurrences, identity_of, origin_of, row_identity
from cotejar.files.table import SAMPLE_ROWS, DateOrder, FirstOfEachKind, ReadOptions, Row, Table, Warn, as_text, refusal


class TextMaker:
    """One serves a whole run, to notice an id that two files share."""

    def __init__(self, options: ReadOptions, warn: Warn, *, only_counts: bool = False) -> None:
        if options.reference_date and options.date_column:
            raise InputError("Pass --reference-date or --date-column, not both.")
        self._notation = Notation(options.date_order, options.decimal_mark)
        self._options = options
        self._warn = warn
        self._warn_once = FirstOfEachKind(warn)
        self._only_counts = only_counts
        self._ids = None if only_counts else Occurrences()
        given = options.reference_date
        self._reference_date = parse_date(str(given), options.date_order, "--reference-date") if given else None
        self._since = first_day(options)

    def texts(self, table: Table, rows: Iterable[Row]) -> Iterator[Text]:
        """The texts of `rows`, which are the table's or the first of them."""
        options, rows = self._options, iter(rows)
        sample = list(islice(rows, SAMPLE_ROWS if options.date_column and not table.date_column else 1))
        if not sample:
            self._warn(Phrase(f"{table.name} holds no messages.", f"{table.name} no contiene mensajes."))
            return
        self._check_text_column(table)
        id_column = self._column(table, options.id_column)
        kept = {name: self._column(table, name) for name in options.keep_columns}
        date_column = self._column(table, options.date_column) or table.date_column
        if self._since and not date_column:
            self._warn_once("undated", f"{table.name} has no dates, so --since leaves none of it out.")
        order = options.date_order or order_shown_by(_text(row, date_column) for row in sample)
        is_dated = date_column and (self._since or not self._reference_date)
        in_file, early = Occurrences(), 0
        said = {table.text_column, table.subject_column}
        for row in chain(sample, rows):
            place, own_id = f"{table.name}:{row.number}", _text(row, id_column)
            identity, origin = row.identity, None
            if not self._only_counts:
                by_row = None if identity else in_file.numbered(row_identity(row.cells))
                is_mail = "message_id" in row.cells and bool(identity)
                origin = origin_of(
                    {name: value for name, value in row.cells.items() if name not in said},
                    order,
                    date_column,
                    file=table.path or table.name,
                    # A chat's identity, and that of a mail with no Message-ID, come from what they say.
                    has_id=bool(row.cells.get("message_id") or not table.date_column if identity else own_id),
                    is_mail=is_mail and bool(row.cells["message_id"]),
                    row_identity=by_row if own_id else None,
                    lacks_attachments=bool(identity and row.cells.get("attachments") and not options.attachments),
                )
                identity = identity or (in_file.numbered(identity_of("id", own_id)) if own_id else by_row)
            fault = row.content.fault if row.content else None
            day = (
                self._date(_text(row, date_column), order, place)
                if is_dated and (not fault or _text(row, date_column))
                else None
            )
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
            self._warn(f"{table.name}: --since leaves out {early:,} text(s) dated before {self._since}.")

    def _check_text_column(self, table: Table) -> None:
        if table.text_column is None:
            raise refusal(
                f"{table.name}: it is not plain which column holds the text. Name it with --text-column."
                f" The columns are {listing(table.columns)}.",
                f"{table.name}: no está claro qué columna lleva el texto. Las columnas son {listing(table.columns)}.",
            )
        asked = self._options.text_column
        if asked and not matching(table.aliases.get(fold(asked), asked), table.columns):
            lacks = Phrase(
                f"{table.name} has no column {asked!r} and is read as ",
                f"{table.name} no tiene la columna {asked!r} y se lee como ",
            )
            self._warn_once("no column", lacks + table.how + ".")

    def _column(self, table: Table, name: str | None) -> str | None:
        if not name:
            return None
        own = table.aliases.get(fold(name), name)
        if table.leaves_blank and not matching(own, table.columns):
            lacks = Phrase(
                f"{table.name} has no column {name!r}, which is left blank.",
                f"{table.name} no tiene la columna {name!r}, que queda en blanco.",
            )
            self._warn_once(f"blank {name}", lacks)
            return None
        return find_column(own, table.columns, table.name)

    def _id(self, value: str, place: str) -> str:
        if not value:
            self._warn_once(
                "no id",
                Phrase(
                    f"{place} has no id, so its _id is its file and row.",
                    f"{place} no tiene identificador, y se usan su archivo y su fila.",
                ),
            )
            return place
        if self._ids and self._ids.count(value) > 1:
            self._ids = None
            self._warn_once(
                "same id",
                Phrase(
                    f"{place} has the id of an earlier row; both are read, under the same _id.",
                    f"{place} repite el identificador de una fila anterior; se leen las dos.",
                ),
            )
        return value

    def _date(self, value: str, order: DateOrder | None, place: str) -> date | None:
        try:
            if value:
                return parse_date(value, order, Phrase(f"The date of {place}", f"La fecha de {place}", place))
        except InputError:
            if self._options.date_column:
                raise  # a mail's own date was not asked for, so a bad one doesn't stop the run
        self._warn_once(
            "no date",
            Phrase(
                f"{place} has no date to count words such as 'tomorrow' from.",
                f"{place} no tiene fecha desde la que contar palabras como «mañana».",
            ),
        )
        return None


def _content(table: Table, row: Row) -> Content:
    content = row.content if row.content and table.text_column == "text" else Content(_text(row, table.text_column))
    return joined([Content(_text(row, table.subject_column)), content]) if table.subject_column else content


def _text(row: Row, column: str | None) -> str:
    return "" if column is None else tidy(as_text(cell(row.cells, column)))
