"""Texts as a program gives them."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import date, datetime, time
from itertools import chain, islice
from typing import Any, TypeAlias

from cotejar.errors import InputError
from cotejar.inputs.dates import parse_date
from cotejar.inputs.stream import KeyCounter
from cotejar.inputs.table import SAMPLE_ROWS, InputRow, ReadOptions, Table, Warn, mended
from cotejar.inputs.texts import TextMaker, choose_text_column, identity_of, matching, numbered
from cotejar.messages import tr
from cotejar.text.message import Text

OneText: TypeAlias = str | Text | Mapping[str, Any]
Texts: TypeAlias = OneText | Iterable[OneText | None]


def given_texts(texts: Texts, day: date | None) -> Iterator[Text]:
    if isinstance(texts, str | Text | Mapping):
        texts = [texts]
    # Iterating over a data frame gives the names of its columns, which would pass for texts.
    if not isinstance(texts, Iterable) or isinstance(texts, bytes) or is_frame(texts):
        raise InputError(tr("Pass the texts themselves, such as a list or one column, or cotejar.read_texts(path)."))
    seen = KeyCounter()
    return (given_text(given, number, day, seen) for number, given in enumerate(texts, 1))


def given_text(given: object, number: int, day: date | None, seen: KeyCounter | None = None) -> Text:
    """An id that is given tells the text from others, as an id column does. A position doesn't."""
    match _as_python(given):
        case Text(text=str()) as text:
            has_id = True
        case str() | None as words:
            text, has_id = Text(str(number), str(words or "")), False
        case {"text": cell, **others} if isinstance(words := _as_python(cell), str | None):
            id, written = _as_python(others.pop("id", None)), _as_python(others.pop("reference_date", None))
            written = given_day(written, tr("The reference_date of text {number}", number=number))
            kept, has_id = {str(key): value for key, value in others.items()}, id is not None
            text = Text(str(id if has_id else number), words or "", written, kept)
        case _:
            message = tr('Text {number} must be a string, a Text or a mapping with a "text", not {type}.')
            raise InputError(message.format(number=number, type=type(given).__name__))
    identity = text.identity or (numbered(identity_of("id", str(text.id)), seen) if has_id and seen else None)
    day = given_day(text.reference_date, tr("A reference_date")) or day
    return replace(text, text=mended(text.text), reference_date=day, identity=identity)


def is_frame(given: object) -> bool:
    return hasattr(given, "columns")


def texts_in_frame(frame: Any, options: ReadOptions, warn: Warn) -> Iterator[Text]:
    """One for each row of a pandas, Polars or Arrow table, whose columns are found and read as a file's are."""
    keys = list(getattr(frame, "column_names", frame.columns))
    columns, name = [*map(str, keys)], tr("The data frame")
    if len(set(columns)) < len(columns):
        raise InputError(tr("The data frame has two columns of the same name."))
    values = zip(*(map(_as_json, frame[key]) for key in keys), strict=True)
    rows = (InputRow(number, dict(zip(columns, row, strict=True))) for number, row in enumerate(values, 1))
    if not (sample := [*islice(rows, SAMPLE_ROWS)]):
        return
    table = Table(name, name, tuple(columns), *choose_text_column(columns, sample, options.text_column, name), rows)
    by_name = dict(zip(columns, keys, strict=True))
    as_given = {name: iter(frame[by_name[one]]) for name in options.keep_columns for one in matching(name, columns)}
    for number, text in enumerate(TextMaker(options, warn).texts(table, chain(sample, rows)), 1):
        # Kept cells go on as they came, so that `to_pandas` gives back their types.
        kept = {name: _as_python(next(cells)) for name, cells in as_given.items()}
        yield replace(text, id=text.id if options.id_column else str(number), kept=kept)


def _as_json(value: Any) -> object:
    """As a file's row holds it: a JSON value."""
    value = _as_python(value.item() if type(value).__module__ == "numpy" and not value.ndim else value)
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return value if isinstance(value, str | int | float | None) else str(value)


def _as_python(cell: Any) -> Any:
    """A cell of pandas, Polars or Arrow as Python has it. An empty one is None."""
    cell = cell.as_py() if hasattr(cell, "as_py") else cell
    pandas = sys.modules.get("pandas")
    is_empty = (isinstance(cell, float) and cell != cell) or (pandas and (cell is pandas.NA or cell is pandas.NaT))
    return None if is_empty else cell


def given_day(given: object, subject: str) -> date | None:
    if isinstance(given, datetime):
        return given.date()
    return given if given is None or isinstance(given, date) else parse_date(str(given), None, subject)
