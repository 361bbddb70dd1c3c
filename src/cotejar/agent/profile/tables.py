"""Profiles of CSV files and workbooks: where the table is, what its columns hold, and how pandas should read it."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Literal

from cotejar.agent.profile import Mask, Profile, masked_under, shortened
from cotejar.errors import InputError
from cotejar.inputs.dates import is_numeric_date, is_year_first, orders_shown_by
from cotejar.inputs.stream import Source
from cotejar.inputs.table import ReadOptions, as_text
from cotejar.inputs.tables.delimited import layout_of, split_lines
from cotejar.inputs.tables.grid import MAX_TITLE_ROWS, TOTAL, Line, filled, first_wide_row, header_index, is_value
from cotejar.inputs.tables.workbook import opened_workbook, stored_lines
from cotejar.messages import tr

DecimalMark = Literal[".", ","]
Kind = Literal["empty", "text", "codes", "numbers", "amounts", "mostly numbers", "dates"]

_SPELT = {
    ".": re.compile(r"[-+]?(?:(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"),
    ",": re.compile(r"[-+]?(?:(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d+)?|,\d+)(?:[eE][-+]?\d+)?"),
}
_UNIT = re.compile(r"[$€£%]|\b(?:EUR|USD)\b|(?<=\d)[ \xa0\u202f](?=\d{3}\b)")
_MISSING = frozenset({"", "N/A", "NA", "n/a", "NaN", "nan", "null", "NULL", "#N/A"})  # as pandas has it
_DATE_ALONE = re.compile(r"\d+([-/.])\d+\1\d+(?:[ T]\d{1,2}:\d\d.*)?")  # with no words, which pandas wouldn't take
_MOST_CATEGORIES, _SELDOM = 8, 3

Cells = Sequence[object]

_STUDIED_CELLS = 200_000
_RULE = re.compile(r"[-=_*]{3,}")

_MOST_COLUMNS, _MOST_SHEETS, _LONGEST_CELL = 60, 5, 60


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    kind: Kind
    # The decimal mark that its numbers show; None where they fit both, as 12 and 1.500 do.
    mark: DecimalMark | None = None
    signs: frozenset[str] = frozenset()  # the points and commas that its numbers are written with
    # For dates: None where no day tells, and the year is not first.
    order: Literal["ymd", "dmy", "mdy"] | None = None
    # For text, the few values that it repeats; for mostly numbers, the cells that are not.
    values: tuple[str, ...] = ()
    blanks: int = 0
    padded: bool = False  # a text has spaces around it, which would make it a category of its own
    # Where it is read as text: each different cell.
    texts: tuple[str, ...] = field(default=(), repr=False, compare=False)


def study(name: str, cells: Sequence[object]) -> Column:
    texts = [text for cell in cells if (text := as_text(cell).strip()) not in _MISSING]
    blanks = len(cells) - len(texts)
    counts = Counter(texts)
    if not texts:
        return Column(name, "empty", blanks=blanks)
    if all(_DATE_ALONE.fullmatch(text) and is_numeric_date(text) for text in counts):
        shown = orders_shown_by(counts)
        if len(shown) < 2:
            order: Literal["ymd", "dmy", "mdy"] | None = (
                "ymd" if all(map(is_year_first, counts)) else min(shown, default=None)
            )
            return Column(name, "dates", order=order, blanks=blanks)
    if all(map(str.isdecimal, counts)) and any(len(text) > 15 or re.match(r"0\d\d", text) for text in counts):
        return Column(name, "codes", blanks=blanks)
    typed = {as_text(cell) for cell in cells if not isinstance(cell, str)}  # a workbook's numbers have no spelling
    marks = {text: {"."} if text in typed and _marks(text) else _marks(text) for text in counts}
    others = [text for text, fits in marks.items() if not fits]
    if 3 * sum(counts[text] for text in others) > len(texts):
        repeated = len(counts) <= _MOST_CATEGORIES and min(counts.values()) >= _SELDOM
        padded = not typed and any(as_text(cell) != as_text(cell).strip() for cell in cells)
        values = tuple(counts) if repeated else ()
        return Column(name, "text", values=values, blanks=blanks, padded=padded, texts=tuple(counts))
    told = Counter(min(fits) for text, fits in marks.items() if len(fits) == 1 and not text.lstrip("-").isdecimal())
    mark: DecimalMark | None = None if not told else "," if told[","] > told["."] else "."
    others += [text for text, fits in marks.items() if mark and fits and mark not in fits and not text.isdecimal()]
    kind: Kind = "mostly numbers" if others else "amounts" if any(map(_UNIT.search, counts)) else "numbers"
    signs = frozenset(sign for sign in ".," for text in counts if sign in text and text not in typed)
    return Column(name, kind, mark, signs, values=tuple(others[:3]), blanks=blanks)


def _marks(text: str) -> set[str]:
    """The decimal marks under which this is a number."""
    bare = _UNIT.sub("", text).strip() if len(text) < 40 else ""
    return {mark for mark, number in _SPELT.items() if number.fullmatch(bare)}


@dataclass(frozen=True, slots=True)
class Sheet:
    skipped: int  # rows above the header
    header: Cells | None
    columns: tuple[Column, ...]
    first_rows: Sequence[Cells]
    rows: int
    studied: int
    has_blank_rows: bool
    has_longer_rows: bool
    repeats_header: bool
    ends_in_total: bool
    notes: int  # rows that look like a note or a rule, and not like data


def find_sheet(lines: Iterable[Line]) -> Sheet | None:
    """None where every row is blank."""
    numbered = ((number - 1, row) for number, row in lines if filled(row))
    top = list(islice(numbered, 5 * MAX_TITLE_ROWS))
    if not top:
        return None
    rows = [row for _, row in top]
    found = header_index(rows, ReadOptions(), of_messages=False)
    skipped, first = top[at := first_wide_row(rows) if found is None else found]
    header = None if found is None else first
    sample: list[Cells] = []
    count = repeats = 0
    last_index, last, longer = skipped, first, False
    for last_index, last in chain(top[at + (header is not None) :], numbered):  # noqa: B007
        longer |= len(last) > len(first)
        if last == header:
            repeats += 1
            continue
        count += 1
        if len(sample) * len(first) < _STUDIED_CELLS:
            sample.append(last)
    ends_in_total = count > 1 and bool(TOTAL.fullmatch(filled(last)[0]))
    if ends_in_total and sample[-1] is last:
        sample.pop()
    columns = tuple(
        study(
            as_text(name) if header else f"column {index + 1}",
            [row[index] if index < len(row) else "" for row in sample],
        )
        for index, name in enumerate(first)
    )
    has_blank_rows = last_index - skipped + (header is None) > count + repeats
    count -= ends_in_total
    notes = sum(
        len(first) > 2 and (len(filled(row)) == 1 or bool(_RULE.fullmatch("".join(filled(row))))) for row in sample
    )
    return Sheet(
        skipped,
        header,
        columns,
        sample[:3],
        count,
        len(sample),
        has_blank_rows,
        longer,
        repeats > 0,
        ends_in_total,
        notes,
    )


@dataclass(frozen=True, slots=True)
class Spelling:
    """How a whole table writes numbers and dates, for the columns that don't show it themselves."""

    mark: DecimalMark
    day_first: bool
    assumptions: tuple[str, ...]

    @classmethod
    def of(cls, sheet: Sheet, separator: str | None) -> "Spelling":
        marks = [column.mark for column in sheet.columns if column.mark]
        orders = [column.order for column in sheet.columns if column.order in ("dmy", "mdy")]
        # Excel writes semicolons where the comma is the decimal mark.
        mark: DecimalMark = "," if (marks.count(",") > marks.count(".") if marks else separator == ";") else "."
        assumptions = []
        if not marks and any(column.signs for column in sheet.columns):
            assumptions.append(f"no number shows the decimal mark, which is taken to be {literal(mark)}")
        if not orders and any(column.kind == "dates" and not column.order for column in sheet.columns):
            assumptions.append("no date shows whether the day or the month is first, and the day is taken to be")
        return cls(mark, "dmy" in orders or not orders, tuple(assumptions))

    def mark_of(self, column: Column) -> DecimalMark:
        return column.mark or self.mark

    def is_day_first(self, column: Column) -> bool:
        return column.order == "dmy" if column.order else self.day_first


def literal(value: object) -> str:
    """As Python source, in which a name stays text."""
    return json.dumps(value, ensure_ascii=False)


def name_of(column: Column, index: int) -> str:
    return column.name.strip() if column.name else f"Unnamed: {index}"


def load_csv(frame: str, name: str, sheet: Sheet, spelling: Spelling, options: dict[str, object]) -> list[str]:
    converted = [column for column in sheet.columns if _is_converted(column, spelling, sheet)]
    signs = {sign for each in sheet.columns if each.kind == "numbers" and each not in converted for sign in each.signs}
    thousands = "." if spelling.mark == "," else ","
    if spelling.mark == ",":
        options = options | {"decimal": ","}
    if thousands in signs or sheet.studied < sheet.rows:
        options = options | {"thousands": thousands}
    if sheet.has_longer_rows:
        options = options | {"index_col": False}
    return _load(frame, "read_csv", name, sheet, spelling, options, converted)


def load_sheet(frame: str, name: str, sheet: Sheet, spelling: Spelling, options: dict[str, object]) -> list[str]:
    converted = [column for column in sheet.columns if column.kind in ("numbers", "amounts") and column.signs]
    return _load(frame, "read_excel", name, sheet, spelling, options, converted)


def _is_converted(column: Column, spelling: Spelling, sheet: Sheet) -> bool:
    """Whether pandas would leave these numbers as text, or read them with the wrong mark."""
    is_apart = sheet.repeats_header or sheet.ends_in_total or spelling.mark_of(column) != spelling.mark
    return column.kind == "amounts" or (column.kind == "numbers" and is_apart)


def _load(
    frame: str,
    reader: str,
    name: str,
    sheet: Sheet,
    spelling: Spelling,
    options: dict[str, object],
    converted: list[Column],
) -> list[str]:
    names = [column.name for column in sheet.columns]
    # pandas renames the columns that share a name.
    named = [column for column in sheet.columns if column.name.strip() and names.count(column.name) == 1]
    arguments = [
        literal(name),
        *(f"{key}={literal(value) if isinstance(value, str) else value}" for key, value in options.items()),
    ]
    if sheet.skipped:
        arguments.append(f"skiprows={sheet.skipped}")
    if sheet.header is None:
        arguments.append(f"names={literal(names)}, header=None")
    # Or pandas would drop a code's zeros, and take 01.02.2023 for a number with thousands.
    is_text = ("codes", "dates", "mostly numbers") if "thousands" in options else ("codes",)
    if as_text := [column.name for column in named if column in converted or column.kind in is_text]:
        arguments.append("dtype={" + ", ".join(f"{literal(each)}: str" for each in as_text) + "}")
    lines = [f"{frame} = pd.{reader}({', '.join(arguments)})"]
    if sheet.has_blank_rows or sheet.ends_in_total:
        lines[0] += '.dropna(how="all")'
    if any(each != each.strip() for each in names):
        lines.append(f"{frame}.columns = {frame}.columns.str.strip()")
    if sheet.repeats_header:
        lines.append(f"{frame} = {frame}[{frame}.iloc[:, 0] != {literal(names[0])}]  # the header is repeated")
    if sheet.ends_in_total:
        lines.append(f"{frame} = {frame}.iloc[:-1]  # the last row is a total")
    for column in named:
        cells = f"{frame}[{literal(column.name.strip())}]"
        if column in converted:
            mark = spelling.mark_of(column)
            digits = f'{cells}.str.replace(r"[^-\\deE{mark}]|EUR", "", regex=True)' + '.str.replace(",", ".")' * (
                mark == ","
            )
            lines.append(f"{cells} = pd.to_numeric({digits})")
        elif column.padded:
            lines.append(f"{cells} = {cells}.str.strip()")
        elif column.kind == "dates":
            lines.append(
                f'{cells} = pd.to_datetime({cells}, format="mixed"{", dayfirst=True" * spelling.is_day_first(column)})'
            )
    return lines


def profile_csv(source: Source, mask: Mask, new_frame: Callable[[], str]) -> Profile:
    layout = layout_of(source, ReadOptions())
    top = [line.strip() for line in islice(source.lines(), 300) if line.strip()]
    is_one_column = not layout.separator or ("," not in top[0] and all(map(is_value, top[1:])))
    # A single column gets a separator that its cells don't hold.
    separator = "\t" if is_one_column and any("," in line for line in top) else layout.separator or ","
    rows = split_lines(source.lines(), separator, padded=layout.padded)
    try:
        sheet = find_sheet(islice(enumerate(rows, 1), layout.declared, None))
    except csv.Error:
        raise InputError(tr("{name} has a quote that is never closed.", name=source.name)) from None
    if sheet is None:
        return Profile(f"{source.name}: an empty file.")
    spelling = Spelling.of(sheet, separator)
    options: dict[str, object] = {"sep": separator} if separator != "," else {}
    if source.encoding != "utf-8":
        options["encoding"] = source.encoding
    if layout.padded:
        options["skipinitialspace"] = True
    mark = ", with a byte order mark" * source.start(3).startswith(b"\xef\xbb\xbf")
    heading = f"{source.name}: CSV, separator {literal(separator)}, encoding {source.encoding}{mark}"
    frame = new_frame()
    return Profile(
        _describe(heading, sheet, spelling, separator, mask),
        tuple(load_csv(frame, source.name, sheet, spelling, options)),
        tuple(_warnings(source.name, sheet, spelling)),
        "table",
        *_texts([sheet]),
    )


def profile_workbook(source: Source, mask: Mask, new_frame: Callable[[], str]) -> Profile:
    texts, loading, warnings, found = [], [], [], []
    with opened_workbook(source) as sheets:
        pages = (page for page in sheets if page.has_cells())
        for page in islice(pages, _MOST_SHEETS):
            if sheet := find_sheet(stored_lines(page)):
                found.append(sheet)
                spelling = Spelling.of(sheet, None)
                engine = "openpyxl" if source.name.lower().endswith((".xlsx", ".xlsm")) else "calamine"
                options: dict[str, object] = {"sheet_name": page.name, "engine": engine}
                heading = f"{source.name}: workbook, sheet {literal(page.name)}"
                texts.append(_describe(heading, sheet, spelling, ",", mask))
                frame = new_frame()
                loading += load_sheet(frame, source.name, sheet, spelling, options)
                warnings += _warnings(f"{source.name}, sheet {page.name!r}", sheet, spelling)
        if others := [page.name for page in pages]:
            texts.append(f"Its other sheets: {shortened(literal(others), 500)}")
    text = "\n".join(texts) or f"{source.name}: an empty workbook."
    return Profile(text, tuple(loading), tuple(warnings), "table", *_texts(found))


def _texts(sheets: list[Sheet]) -> tuple[tuple[tuple[str, tuple[str, ...]], ...], bool]:
    columns = (column for sheet in sheets for column in sheet.columns if column.texts)
    return tuple((one.name.strip(), one.texts) for one in columns), all(one.studied >= one.rows for one in sheets)


def _warnings(name: str, sheet: Sheet, spelling: Spelling) -> list[str]:
    doubts = [*spelling.assumptions]
    if mixed := [repr(shortened(column.name, 40)) for column in sheet.columns if column.kind == "mostly numbers"]:
        doubts.append(f"there is text among the numbers of {', '.join(mixed[:5])}; see how the program treats it")
    if sheet.notes:
        doubts.append(f"{sheet.notes} row(s) hold one cell or only dashes, and may be counted as data")
    if sheet.has_longer_rows:
        doubts.append("some rows have more cells than the header")
    return [f"{name}: {doubt}." for doubt in doubts]


def _describe(heading: str, sheet: Sheet, spelling: Spelling, separator: str, mask: Mask) -> str:
    facts = [f"{heading}, {sheet.rows} rows"]
    if sheet.skipped:
        facts.append(f"{sheet.skipped} rows of title or blank come first")
    notes = {
        "there is no header": sheet.header is None,
        "some rows are blank": sheet.has_blank_rows,
        "some rows have more cells than the header": sheet.has_longer_rows,
        "the header is repeated further down": sheet.repeats_header,
        f"{sheet.notes} of them are notes or rules": sheet.notes > 0,
        "a row of totals follows them": sheet.ends_in_total,
        f"the types are those of the first {sheet.studied} rows": sheet.studied < sheet.rows,
    }
    facts += [note for note, holds in notes.items() if holds]
    lines = ["; ".join(facts) + ". Columns:"]
    for index, column in enumerate(sheet.columns[:_MOST_COLUMNS]):
        lines.append(f"- {literal(shortened(name_of(column, index), 200))}: {_holds(column, spelling, mask)}")
    if len(sheet.columns) > _MOST_COLUMNS:
        lines.append(f"- and {len(sheet.columns) - _MOST_COLUMNS} more")
    shown = io.StringIO()
    rows = sheet.first_rows[: max(1, sheet.rows // 2)]
    csv.writer(shown, delimiter=separator, lineterminator="\n").writerows(_cells(row, sheet, mask) for row in rows)
    return "\n".join([*lines, *(["First rows:", shown.getvalue().rstrip("\n")] if rows else [])])


def _holds(column: Column, spelling: Spelling, mask: Mask) -> str:
    values = ", ".join(literal(_cell(value, column, mask)) for value in column.values)
    marks = " with a decimal comma" if column.signs and spelling.mark_of(column) == "," else ""
    order = "year" if column.order == "ymd" else "day" if spelling.is_day_first(column) else "month"
    kind = {
        "text": f"text, one of {values}" if values else "text",
        "codes": "digits to keep as text",
        "numbers": f"numbers{marks}",
        "amounts": f"numbers{marks}, with a unit or spaces",
        "mostly numbers": f"text; most are numbers{marks}, but not {values}",
        "dates": f"dates, {order} first",
        "empty": "empty",
    }[column.kind]
    return kind + f"; {column.blanks} blank" * (column.blanks > 0 and column.kind != "empty")


def _cells(row: Cells, sheet: Sheet, mask: Mask) -> Iterator[str]:
    return (_cell(cell, column, mask) for cell, column in zip(row, sheet.columns[:_MOST_COLUMNS], strict=False))


def _cell(cell: object, column: Column, mask: Mask) -> str:
    return shortened(masked_under(column.name, as_text(cell), mask), _LONGEST_CELL)
