"""What a table holds and how it is spelt, and the lines of pandas that read it right."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Literal

from cotejar.inputs.dates import is_numeric_date, is_year_first, orders_shown_by
from cotejar.inputs.table import ReadOptions, as_text
from cotejar.inputs.tables.grid import MAX_TITLE_ROWS, Line, filled, first_wide_row, header_index, is_total

_Mark = Literal[".", ","]
_Order = Literal["ymd", "dmy", "mdy"]
_Holds = Literal["empty", "text", "codes", "numbers", "amounts", "mostly numbers", "dates"]

# Numbers as pandas reads them, by their decimal mark.
_SPELT = {
    ".": re.compile(r"[-+]?(?:(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"),
    ",": re.compile(r"[-+]?(?:(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d+)?|,\d+)(?:[eE][-+]?\d+)?"),
}
_UNIT = re.compile(r"[$€£%]|\b(?:EUR|USD)\b|(?<=\d)[ \xa0\u202f](?=\d{3}\b)")
_MISSING = frozenset({"", "N/A", "NA", "n/a", "NaN", "nan", "null", "NULL", "#N/A"})  # as pandas has it
_DATE_ALONE = re.compile(r"\d+([-/.])\d+\1\d+(?:[ T]\d{1,2}:\d\d.*)?")  # with no words, which pandas wouldn't take
_MOST_CATEGORIES, _SELDOM = 8, 3
_STUDIED_CELLS = 200_000
_RULE = re.compile(r"[-=_*]{3,}")


@dataclass(frozen=True, slots=True)
class ColumnSurvey:
    name: str
    kind: _Holds
    # Where its own cells don't tell, as 12, 1.500 and 1/2/23 don't, these two are the table's.
    mark: _Mark | None = None
    order: _Order | None = None
    signs: frozenset[str] = frozenset()  # the points and commas that its numbers are written with
    # For text, the few values that it repeats; for mostly numbers, the cells that are not.
    values: tuple[str, ...] = ()
    blanks: int = 0
    padded: bool = False  # a text has spaces around it, which would make it a category of its own
    # Where it is read as text: each different cell.
    texts: tuple[str, ...] = field(default=(), repr=False, compare=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class TableSurvey:
    columns: list[ColumnSurvey]
    first_rows: list[Sequence[object]]
    rows: int
    studied: int
    skipped: int  # rows above the header
    notes: int  # rows that look like a note or a rule, and not like data
    mark: _Mark
    guessed_mark: bool
    guessed_order: bool
    has_header: bool
    has_blank_rows: bool
    has_longer_rows: bool
    repeats_header: bool
    ends_in_total: bool


def survey(lines: Iterable[Line], separator: str | None = None) -> TableSurvey | None:
    """None where every row is blank."""
    numbered = ((number - 1, row) for number, row in lines if filled(row))
    top = list(islice(numbered, 5 * MAX_TITLE_ROWS))
    if not top:
        return None
    rows = [row for _, row in top]
    found = header_index(rows, ReadOptions(), of_messages=False)
    has_header, at = found is not None, first_wide_row(rows) if found is None else found
    skipped, first = top[at]
    sample: list[Sequence[object]] = []
    count = repeats = 0
    last_index, last, longer = skipped, first, False
    for last_index, last in chain(top[at + has_header :], numbered):  # noqa: B007
        longer |= len(last) > len(first)
        if has_header and last == first:
            repeats += 1
            continue
        count += 1
        if len(sample) * len(first) < _STUDIED_CELLS:
            sample.append(last)
    ends_in_total = count > 1 and is_total(filled(last)[0])
    if ends_in_total and sample[-1] is last:
        sample.pop()
    names = [as_text(name) if has_header else f"column {number}" for number, name in enumerate(first, 1)]
    columns = [_study(name, [row[at] if at < len(row) else "" for row in sample]) for at, name in enumerate(names)]
    marks = Counter(column.mark for column in columns if column.mark)
    orders = {column.order for column in columns} & {"dmy", "mdy"}
    # Excel writes semicolons where the comma is the decimal mark.
    mark: _Mark = "," if (marks[","] > marks["."] if marks else separator == ";") else "."
    order: _Order = "mdy" if orders == {"mdy"} else "dmy"
    return TableSurvey(
        columns=[replace(column, mark=column.mark or mark, order=column.order or order) for column in columns],
        first_rows=sample[:3],
        rows=count - ends_in_total,
        studied=len(sample),
        skipped=skipped,
        notes=sum(map(_is_note, sample)) if len(first) > 2 else 0,
        mark=mark,
        guessed_mark=not marks and any(column.signs for column in columns),
        guessed_order=not orders and any(column.kind == "dates" and not column.order for column in columns),
        has_header=has_header,
        has_blank_rows=last_index - skipped + (not has_header) > count + repeats,
        has_longer_rows=longer,
        repeats_header=repeats > 0,
        ends_in_total=ends_in_total,
    )


def _is_note(row: Sequence[object]) -> bool:
    return len(filled(row)) == 1 or bool(_RULE.fullmatch("".join(filled(row))))


def _study(name: str, cells: Sequence[object]) -> ColumnSurvey:
    texts = [text for cell in cells if (text := as_text(cell).strip()) not in _MISSING]
    blanks = len(cells) - len(texts)
    counts = Counter(texts)
    if not texts:
        return ColumnSurvey(name, "empty", blanks=blanks)
    if all(_DATE_ALONE.fullmatch(text) and is_numeric_date(text) for text in counts):
        shown = orders_shown_by(counts)
        if len(shown) < 2:
            order: _Order | None = "ymd" if all(map(is_year_first, counts)) else min(shown, default=None)
            return ColumnSurvey(name, "dates", order=order, blanks=blanks)
    if all(map(str.isdecimal, counts)) and any(len(text) > 15 or re.match(r"0\d\d", text) for text in counts):
        return ColumnSurvey(name, "codes", blanks=blanks)
    typed = {as_text(cell) for cell in cells if not isinstance(cell, str)}  # a workbook's numbers have no spelling
    marks = {text: {"."} if text in typed and _marks(text) else _marks(text) for text in counts}
    others = [text for text, fits in marks.items() if not fits]
    if 3 * sum(counts[text] for text in others) > len(texts):
        repeated = len(counts) <= _MOST_CATEGORIES and min(counts.values()) >= _SELDOM
        padded = not typed and any(as_text(cell) != as_text(cell).strip() for cell in cells)
        values = tuple(counts) if repeated else ()
        return ColumnSurvey(name, "text", values=values, blanks=blanks, padded=padded, texts=tuple(counts))
    told = Counter(min(fits) for text, fits in marks.items() if len(fits) == 1 and not text.lstrip("-").isdecimal())
    mark: _Mark | None = None if not told else "," if told[","] > told["."] else "."
    others += [text for text, fits in marks.items() if mark and fits and mark not in fits and not text.isdecimal()]
    kind: _Holds = "mostly numbers" if others else "amounts" if any(map(_UNIT.search, counts)) else "numbers"
    signs = frozenset(sign for sign in ".," for text in counts if sign in text and text not in typed)
    return ColumnSurvey(name, kind, mark, signs=signs, values=tuple(others[:3]), blanks=blanks)


def _marks(text: str) -> set[str]:
    """The decimal marks under which this is a number."""
    bare = _UNIT.sub("", text).strip() if len(text) < 40 else ""
    return {mark for mark, number in _SPELT.items() if number.fullmatch(bare)}


def literal(value: object) -> str:
    """As Python source, in which a name stays text."""
    return json.dumps(value, ensure_ascii=False)


def load_csv(frame: str, name: str, table: TableSurvey, options: dict[str, object]) -> list[str]:
    numbers = [column for column in table.columns if column.kind == "numbers"]
    # pandas takes one decimal mark for a whole file, and no unit.
    converted = [column for column in table.columns if column.kind == "amounts"]
    converted += [
        column for column in numbers if table.repeats_header or table.ends_in_total or column.mark != table.mark
    ]
    thousands = "." if table.mark == "," else ","
    if table.mark == ",":
        options = options | {"decimal": ","}
    if table.studied < table.rows or any(thousands in one.signs for one in numbers if one not in converted):
        options = options | {"thousands": thousands}
    if table.has_longer_rows:
        options = options | {"index_col": False}
    return _load(frame, "read_csv", name, table, options, converted)


def load_sheet(frame: str, name: str, table: TableSurvey, options: dict[str, object]) -> list[str]:
    converted = [column for column in table.columns if column.kind in ("numbers", "amounts") and column.signs]
    return _load(frame, "read_excel", name, table, options, converted)


def _load(
    frame: str, reader: str, name: str, table: TableSurvey, options: dict[str, object], converted: list[ColumnSurvey]
) -> list[str]:
    names = [column.name for column in table.columns]
    # pandas renames the columns that share a name.
    named = [column for column in table.columns if column.name.strip() and names.count(column.name) == 1]
    arguments = [literal(name)]
    arguments += [f"{key}={literal(value) if isinstance(value, str) else value}" for key, value in options.items()]
    if table.skipped:
        arguments.append(f"skiprows={table.skipped}")
    if not table.has_header:
        arguments.append(f"names={literal(names)}, header=None")
    # Or pandas would drop a code's zeros, and take 01.02.2023 for a number with thousands.
    is_text = ("codes", "dates", "mostly numbers") if "thousands" in options else ("codes",)
    if texts := [f"{literal(column.name)}: str" for column in named if column in converted or column.kind in is_text]:
        arguments.append(f"dtype={{{', '.join(texts)}}}")
    lines = [f"{frame} = pd.{reader}({', '.join(arguments)})"]
    if table.has_blank_rows or table.ends_in_total:
        lines[0] += '.dropna(how="all")'
    if any(each != each.strip() for each in names):
        lines.append(f"{frame}.columns = {frame}.columns.str.strip()")
    if table.repeats_header:
        lines.append(f"{frame} = {frame}[{frame}.iloc[:, 0] != {literal(names[0])}]  # the header is repeated")
    if table.ends_in_total:
        lines.append(f"{frame} = {frame}.iloc[:-1]  # the last row is a total")
    for column in named:
        cells = f"{frame}[{literal(column.name.strip())}]"
        if column in converted:
            digits = f'{cells}.str.replace(r"[^-\\deE{column.mark}]|EUR", "", regex=True)'
            with_points = '.str.replace(",", ".")' if column.mark == "," else ""
            lines.append(f"{cells} = pd.to_numeric({digits}{with_points})")
        elif column.padded:
            lines.append(f"{cells} = {cells}.str.strip()")
        elif column.kind == "dates":
            order = ", dayfirst=True" if column.order == "dmy" else ""
            lines.append(f'{cells} = pd.to_datetime({cells}, format="mixed"{order})')
    return lines
