"""What a model is told of the input files: enough to read them right, and never the whole of one."""

import csv
import io
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal

from cotejar.errors import InputError
from cotejar.inputs.dates import is_numeric_date, is_year_first, orders_shown_by
from cotejar.inputs.formats import BY_ENDING, format_of
from cotejar.inputs.stream import InputFile
from cotejar.inputs.table import MAX_WHOLE_BYTES, MEGABYTE, ReadOptions, as_text
from cotejar.inputs.tables.delimited import layout_of, split_lines
from cotejar.inputs.tables.grid import MAX_TITLE_ROWS, Line, filled, first_wide_row, header_index, is_total, is_value
from cotejar.inputs.tables.workbook import opened_workbook, stored_lines
from cotejar.messages import tr
from cotejar.util.values import shortened

_Mark = Literal[".", ","]
_Order = Literal["ymd", "dmy", "mdy"]
_Holds = Literal["empty", "text", "codes", "numbers", "amounts", "mostly numbers", "dates"]

_STAND_IN = re.compile(r"(\[[A-Z]+_X\d+\])")
_LARGEST_PARSED_JSON = 32 * MEGABYTE
_MOST_KEYS, _DEEPEST_SHOWN, _SHOWN_ITEMS, _LONGEST_LINE = 30, 5, 3, 200
_MOST_COLUMNS, _MOST_SHEETS, _LONGEST_CELL = 60, 5, 60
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


class Profile:
    """`mask` is applied to a piece of a file before it is shortened: half a card number would not be known for one."""

    def __init__(self, files: Mapping[str, Path], mask: Callable[[str], str], has_pandas: bool) -> None:
        self.files, self.mask, self._has_pandas = files, mask, has_pandas
        self.loading: list[str] = []  # lines of Python that read the files right
        self.values: dict[str, list[Any]] = {}  # by its variable in those, the first items of a JSON file
        self.warnings: list[str] = []  # what a file left open, and how that was settled
        self._tables: list[Table] = []
        texts = [self._describe(name, path) for name, path in files.items()]
        # The values are masked already, but the names of files, sheets and columns can be personal too.
        split = (enumerate(_STAND_IN.split(text)) for text in texts)
        self.texts = ["".join(part if index % 2 else mask(part) for index, part in parts) for parts in split]
        self.loading = [*map(mask, self.loading)]

    def cells(self, *, only_whole: bool = False) -> dict[str, list[str]]:
        """The different cells of each column of text, unmasked. A table is whole if every row was looked at."""
        cells = defaultdict[str, list[str]](list)
        for column in (one for table in self._tables if table.is_whole or not only_whole for one in table.columns):
            cells[column.name.strip()] += column.texts
        return {name: texts for name, texts in cells.items() if texts}

    def _describe(self, name: str, path: Path) -> str:
        ending = path.suffix.lower()
        if not (size := path.stat().st_size):
            self.warnings.append(tr("{name} is empty.", name=name))
            return f"{name}: an empty file."
        try:
            with path.open("rb") as file:
                return self._content(InputFile(name, file), ending, size)
        except InputError as error:
            # The program may still be able to read it, or the task may be to find what is wrong with it.
            if BY_ENDING.get(ending) not in (None, "scan", "chat", "msg"):
                self.warnings.append(tr("{error} The model is told only its name and size.", error=error))
            return f"{name}: {size} bytes."

    def _content(self, source: InputFile, ending: str, size: int) -> str:
        is_code = ending in (".py", ".js", ".mjs", ".sql", ".sh", ".xml")
        kind = "lines" if is_code else format_of(source, ending, False, ReadOptions())
        if kind in ("csv", "workbook"):
            return self._csv(source) if kind == "csv" else self._workbook(source, ending)
        if kind in ("scan", "msg") or (kind == "chat" and source.members()):
            return f"{source.name}: {size} bytes."
        if kind in ("pdf", "docx"):
            return f"{source.name}: a {kind.upper()} document of {size} bytes."
        if kind == "json" and size <= _LARGEST_PARSED_JSON and (text := self._json(source, ending)):
            return text
        lines = sum(1 for _ in source.lines(MAX_WHOLE_BYTES))
        top = islice((line for line in source.lines(MAX_WHOLE_BYTES) if line.strip()), min(5, max(1, lines // 2)))
        shown = [shortened(self.mask(line[:2000].rstrip("\n")), _LONGEST_LINE) for line in top]
        return "\n".join([f"{source.name}: text, encoding {source.encoding}, {lines} lines. First lines:", *shown])

    def _json(self, source: InputFile, ending: str) -> str | None:
        encoding = "utf-8-sig" if source.start(3) == b"\xef\xbb\xbf" else source.encoding
        opened = f"open({literal(source.name)}, encoding={literal(encoding)})"
        for label in ("JSON", "JSON Lines")[ending in (".jsonl", ".ndjson") :]:
            with suppress(ValueError, RecursionError):
                if label == "JSON":
                    value, loading = json.loads(source.text()), f"json.load({opened})"
                else:
                    value = [json.loads(line) for line in source.lines() if line.strip()]
                    loading = f"[json.loads(line) for line in {opened} if line.strip()]"
                variable = _numbered("data", len(self.values))
                self.values[variable] = value[:20] if isinstance(value, list) else []
                self.loading.append(f"{variable} = {loading}")
                start = shortened(self._start_of(value, _DEEPEST_SHOWN), 1200)
                return f"{source.name}: {label}, {_shape(value)}. Its start:\n{start}"
        return None

    def _start_of(self, value: object, depth: int, label: str = "") -> str:
        """The value with only the first items of each list and object."""
        if isinstance(value, list | dict) and value and not depth:
            return "…"
        if isinstance(value, list):
            most = min(_SHOWN_ITEMS, max(1, len(value) // 2)) if depth == _DEEPEST_SHOWN else _SHOWN_ITEMS
            items = [self._start_of(item, depth - 1, label) for item in value[:most]]
            return f"[{', '.join(items + ['…'] * (len(value) > most))}]"
        if isinstance(value, dict):
            most = _MOST_KEYS if depth >= _DEEPEST_SHOWN - 2 else _SHOWN_ITEMS
            pairs = [
                f"{self._start_of(key, 0)}: {self._start_of(item, depth - 1, key)}"
                for key, item in islice(value.items(), most)
            ]
            return f"{{{', '.join(pairs + ['…'] * (len(value) > most))}}}"
        shown = self._masked(label, value if isinstance(value, str) else json.dumps(value), 80)
        return literal(shown) if isinstance(value, str) else shown

    def _csv(self, source: InputFile) -> str:
        layout = layout_of(source, ReadOptions())
        top = [line.strip() for line in islice(source.lines(), 300) if line.strip()]
        is_one_column = not layout.separator or ("," not in top[0] and all(map(is_value, top[1:])))
        # A single column gets a separator that its cells don't hold.
        separator = "\t" if is_one_column and any("," in line for line in top) else layout.separator or ","
        rows = split_lines(source.lines(), separator, padded=layout.padded)
        try:
            table = self._survey(islice(enumerate(rows, 1), layout.declared, None), separator)
        except csv.Error:
            raise InputError(tr("{name} has a quote that is never closed.", name=source.name)) from None
        if table is None:
            return f"{source.name}: an empty file."
        options: dict[str, object] = {"sep": separator} if separator != "," else {}
        if source.encoding != "utf-8":
            options["encoding"] = source.encoding
        if layout.padded:
            options["skipinitialspace"] = True
        mark = ", with a byte order mark" * source.start(3).startswith(b"\xef\xbb\xbf")
        heading = f"{source.name}: CSV, separator {literal(separator)}, encoding {source.encoding}{mark}"
        self._add(table, source.name, table.read_csv(source.name, options))
        return self._table_in_words(heading, table, separator)

    def _workbook(self, source: InputFile, ending: str) -> str:
        texts, engine = [], "openpyxl" if ending in (".xlsx", ".xlsm") else "calamine"
        with opened_workbook(source) as sheets:
            pages = (page for page in sheets if page.has_cells())
            for page in islice(pages, _MOST_SHEETS):
                if table := self._survey(stored_lines(page)):
                    name = tr("{file}, sheet {sheet!r}", file=source.name, sheet=page.name)
                    self._add(table, name, table.read_excel(source.name, {"sheet_name": page.name, "engine": engine}))
                    texts.append(self._table_in_words(f"{source.name}: workbook, sheet {literal(page.name)}", table))
            if others := [page.name for page in pages]:
                texts.append(f"Its other sheets: {shortened(literal(others), 500)}")
        return "\n".join(texts) or f"{source.name}: an empty workbook."

    def _survey(self, lines: Iterable[Line], separator: str | None = None) -> "Table | None":
        numbered = ((number - 1, row) for number, row in lines if filled(row))
        top = list(islice(numbered, 5 * MAX_TITLE_ROWS))
        return Table(top, numbered, _numbered("df", len(self._tables)), separator) if top else None

    def _add(self, table: "Table", name: str, loading: list[str]) -> None:
        self.loading += loading * self._has_pandas
        self.warnings += table.warnings(name)
        self._tables.append(table)

    def _table_in_words(self, heading: str, table: "Table", separator: str = ",") -> str:
        lines, columns = [f"{heading}, {table.facts()}. Columns:"], table.columns[:_MOST_COLUMNS]
        for index, column in enumerate(columns):
            name = column.name.strip() if column.name else f"Unnamed: {index}"  # as pandas has it
            values = ", ".join(literal(self._masked(column.name, value)) for value in column.values)
            lines.append(f"- {literal(shortened(name, 200))}: {column.holds(values)}")
        if len(table.columns) > _MOST_COLUMNS:
            lines.append(f"- and {len(table.columns) - _MOST_COLUMNS} more")
        shown, rows = io.StringIO(), table.first_rows[: max(1, table.rows // 2)]
        cells = (map(self._masked, (one.name for one in columns), map(as_text, row)) for row in rows)
        csv.writer(shown, delimiter=separator, lineterminator="\n").writerows(cells)
        return "\n".join([*lines, *(["First rows:", shown.getvalue().rstrip("\n")] if rows else [])])

    def _masked(self, label: str, text: str, most: int = _LONGEST_CELL) -> str:
        """Alone, or its digits would run into the next value's, but under a label that may say "phone"."""
        words = " ".join(re.findall(r"[^\W\d_]+", label[-40:]))
        return shortened(self.mask(f"{words}: {text[:2000]}").partition(": ")[2], most)


def _numbered(stem: str, earlier: int) -> str:
    return f"{stem}{earlier + 1}" if earlier else stem


def _shape(value: object) -> str:
    if not isinstance(value, list):
        return "an object" if isinstance(value, dict) else "one value"
    lengths = {len(item) if isinstance(item, list) else None for item in value}
    each = f", each a list of {lengths.pop()}" if len(lengths) == 1 and None not in lengths else ""
    return f"a list of {len(value)} items{each}"


def literal(value: object) -> str:
    """As Python source, in which a name stays text."""
    return json.dumps(value, ensure_ascii=False)


@dataclass(frozen=True, slots=True)
class Column:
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
    texts: tuple[str, ...] = ()  # for text, each different cell

    def holds(self, values: str) -> str:
        marks = " with a decimal comma" if self.signs and self.mark == "," else ""
        order = "year" if self.order == "ymd" else "day" if self.order == "dmy" else "month"
        kind = {
            "text": f"text, one of {values}" if values else "text",
            "codes": "digits to keep as text",
            "numbers": f"numbers{marks}",
            "amounts": f"numbers{marks}, with a unit or spaces",
            "mostly numbers": f"text; most are numbers{marks}, but not {values}",
            "dates": f"dates, {order} first",
            "empty": "empty",
        }[self.kind]
        return kind + f"; {self.blanks} blank" * (self.blanks > 0 and self.kind != "empty")


def _study(name: str, cells: Sequence[object]) -> Column:
    texts = [text for cell in cells if (text := as_text(cell).strip()) not in _MISSING]
    blanks = len(cells) - len(texts)
    counts = Counter(texts)
    if not texts:
        return Column(name, "empty", blanks=blanks)
    if all(_DATE_ALONE.fullmatch(text) and is_numeric_date(text) for text in counts):
        shown = orders_shown_by(counts)
        if len(shown) < 2:
            order: _Order | None = "ymd" if all(map(is_year_first, counts)) else min(shown, default=None)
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
    mark: _Mark | None = None if not told else "," if told[","] > told["."] else "."
    others += [text for text, fits in marks.items() if mark and fits and mark not in fits and not text.isdecimal()]
    kind: _Holds = "mostly numbers" if others else "amounts" if any(map(_UNIT.search, counts)) else "numbers"
    signs = frozenset(sign for sign in ".," for text in counts if sign in text and text not in typed)
    return Column(name, kind, mark, signs=signs, values=tuple(others[:3]), blanks=blanks)


def _marks(text: str) -> set[str]:
    """The decimal marks under which this is a number."""
    bare = _UNIT.sub("", text).strip() if len(text) < 40 else ""
    return {mark for mark, number in _SPELT.items() if number.fullmatch(bare)}


class Table:
    """What a table holds and how it is spelt, and the lines of pandas that read it right into `frame`."""

    def __init__(self, top: list[Line], rest: Iterable[Line], frame: str, separator: str | None) -> None:
        """The rows are those that are not blank, numbered from 0."""
        rows = [row for _, row in top]
        header = header_index(rows, ReadOptions(), of_messages=False)
        self.frame, self.has_header = frame, header is not None
        at = first_wide_row(rows) if header is None else header
        self.skipped, first = last_index, last = top[at]  # the rows above the header
        self.rows, self.repeated_headers, self.has_longer_rows = 0, 0, False
        sample: list[Sequence[object]] = []
        for last_index, last in chain(top[at + self.has_header :], rest):  # noqa: B007
            self.has_longer_rows |= len(last) > len(first)
            if self.has_header and last == first:
                self.repeated_headers += 1
                continue
            self.rows += 1
            if len(sample) * len(first) < _STUDIED_CELLS:
                sample.append(last)
        self.has_blank_rows = last_index - self.skipped + (not self.has_header) > self.rows + self.repeated_headers
        self.ends_in_total = self.rows > 1 and is_total(filled(last)[0])
        self.rows -= self.ends_in_total
        del sample[self.rows :]
        self.first_rows, self.studied, self.is_whole = sample[:3], len(sample), len(sample) == self.rows
        # Rows that look like a note or a rule, and not like data.
        notes = (len(cells) == 1 or bool(_RULE.fullmatch("".join(cells))) for cells in map(filled, sample))
        self.notes = sum(notes) if len(first) > 2 else 0
        names = [as_text(name) if self.has_header else f"column {number}" for number, name in enumerate(first, 1)]
        columns = [_study(name, [row[at] if at < len(row) else "" for row in sample]) for at, name in enumerate(names)]
        marks = Counter(column.mark for column in columns if column.mark)
        orders = {column.order for column in columns} & {"dmy", "mdy"}
        # Excel writes semicolons where the comma is the decimal mark.
        self.mark: _Mark = "," if (marks[","] > marks["."] if marks else separator == ";") else "."
        order: _Order = "mdy" if orders == {"mdy"} else "dmy"
        self.guessed_mark = not marks and any(column.signs for column in columns)
        self.guessed_order = not orders and any(column.kind == "dates" and not column.order for column in columns)
        self.columns = [replace(one, mark=one.mark or self.mark, order=one.order or order) for one in columns]

    def facts(self) -> str:
        notes = {
            f"{self.skipped} rows of title or blank come first": self.skipped,
            "there is no header": not self.has_header,
            "some rows are blank": self.has_blank_rows,
            "some rows have more cells than the header": self.has_longer_rows,
            "the header is repeated further down": self.repeated_headers,
            f"{self.notes} of them are notes or rules": self.notes,
            "a row of totals follows them": self.ends_in_total,
            f"the types are those of the first {self.studied} rows": not self.is_whole,
        }
        return "; ".join([f"{self.rows} rows", *filter(notes.get, notes)])

    def warnings(self, name: str) -> list[str]:
        mixed = [repr(shortened(column.name, 40)) for column in self.columns if column.kind == "mostly numbers"]
        doubts = {
            tr('{name}: no number shows the decimal mark, which is taken to be "{mark}".'): self.guessed_mark,
            tr("{name}: no date shows whether the day or the month is first, and the day is taken to be."): (
                self.guessed_order
            ),
            tr("{name}: there is text among the numbers of {columns}; see how the program treats it."): mixed,
            tr("{name}: {notes} row(s) hold one cell or only dashes, and may be counted as data."): self.notes,
            tr("{name}: some rows have more cells than the header."): self.has_longer_rows,
        }
        facts = {"name": name, "mark": self.mark, "columns": ", ".join(mixed[:5]), "notes": self.notes}
        return [doubt.format(**facts) for doubt, holds in doubts.items() if holds]

    def read_csv(self, name: str, options: dict[str, object]) -> list[str]:
        numbers = [column for column in self.columns if column.kind == "numbers"]
        # pandas takes one decimal mark for a whole file, and no unit.
        converted = [column for column in self.columns if column.kind == "amounts"]
        converted += [one for one in numbers if self.repeated_headers or self.ends_in_total or one.mark != self.mark]
        thousands = "." if self.mark == "," else ","
        if self.mark == ",":
            options = options | {"decimal": ","}
        if not self.is_whole or any(thousands in one.signs for one in numbers if one not in converted):
            options = options | {"thousands": thousands}
        if self.has_longer_rows:
            options = options | {"index_col": False}
        return self._load("read_csv", name, options, converted)

    def read_excel(self, name: str, options: dict[str, object]) -> list[str]:
        converted = [column for column in self.columns if column.kind in ("numbers", "amounts") and column.signs]
        return self._load("read_excel", name, options, converted)

    def _load(self, reader: str, name: str, options: dict[str, object], converted: list[Column]) -> list[str]:
        frame, names = self.frame, [column.name for column in self.columns]
        # pandas renames the columns that share a name.
        named = [column for column in self.columns if column.name.strip() and names.count(column.name) == 1]
        arguments = [literal(name)]
        arguments += [f"{key}={literal(value) if isinstance(value, str) else value}" for key, value in options.items()]
        if self.skipped:
            arguments.append(f"skiprows={self.skipped}")
        if not self.has_header:
            arguments.append(f"names={literal(names)}, header=None")
        # Or pandas would drop a code's zeros, and take 01.02.2023 for a number with thousands.
        is_text = ("codes", "dates", "mostly numbers") if "thousands" in options else ("codes",)
        if texts := [f"{literal(one.name)}: str" for one in named if one in converted or one.kind in is_text]:
            arguments.append(f"dtype={{{', '.join(texts)}}}")
        lines = [f"{frame} = pd.{reader}({', '.join(arguments)})"]
        if self.has_blank_rows or self.ends_in_total:
            lines[0] += '.dropna(how="all")'
        if any(each != each.strip() for each in names):
            lines.append(f"{frame}.columns = {frame}.columns.str.strip()")
        if self.repeated_headers:
            lines.append(f"{frame} = {frame}[{frame}.iloc[:, 0] != {literal(names[0])}]  # the header is repeated")
        if self.ends_in_total:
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
