"""What a model is told of an input file: enough to read it right, and never the whole of it."""

import csv
import io
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count, islice, repeat
from pathlib import Path
from typing import Literal

from cotejar.agent.tables import ColumnSurvey, TableSurvey, literal, load_csv, load_sheet, survey
from cotejar.errors import InputError
from cotejar.inputs.formats import BY_ENDING, format_of
from cotejar.inputs.stream import InputFile
from cotejar.inputs.table import MAX_WHOLE_BYTES, MEGABYTE, ReadOptions, as_text
from cotejar.inputs.tables.delimited import layout_of, split_lines
from cotejar.inputs.tables.grid import is_value
from cotejar.inputs.tables.workbook import opened_workbook, stored_lines
from cotejar.messages import tr
from cotejar.util.values import shortened

# Applied to a piece of a file before it is shortened: half a card number would no longer be known for one.
Mask = Callable[[str], str]
_STAND_IN = re.compile(r"(\[[A-Z]+_X\d+\])")
_LARGEST_PARSED_JSON = 32 * MEGABYTE
_MOST_KEYS, _DEEPEST_SHOWN, _SHOWN_ITEMS, _LONGEST_LINE = 30, 5, 3, 200
_MOST_COLUMNS, _MOST_SHEETS, _LONGEST_CELL = 60, 5, 60


@dataclass(frozen=True, slots=True)
class FileProfile:
    text: str = field(repr=False)
    # Lines of Python that read it right.
    loading: tuple[str, ...] = field(default=(), repr=False)
    # What the file left open, and how that was settled.
    warnings: tuple[str, ...] = ()
    kind: Literal["table", "json", "other"] = "other"
    # The name and the different cells of each column of text, unmasked, and whether every row was looked at.
    cells: tuple[tuple[str, tuple[str, ...]], ...] = field(default=(), repr=False)
    is_whole: bool = True

    def masked(self, mask: Mask) -> "FileProfile":
        """Its values are masked already, but the names of files, sheets and columns can be personal too."""

        def around_stand_ins(text: str) -> str:
            parts = _STAND_IN.split(text)
            return "".join(part if index % 2 else mask(part) for index, part in enumerate(parts))

        return replace(self, text=around_stand_ins(self.text), loading=tuple(map(mask, self.loading)))


def profile_files(files: Mapping[str, Path], mask: Mask) -> list[FileProfile]:
    frames, values = _names("df"), _names("data")
    profiles = []
    for name, path in files.items():
        with path.open("rb") as file:
            source, size = InputFile(name, file), path.stat().st_size
            try:
                profiles.append(_profile(source, size, mask, frames, values))
            except InputError as error:
                # The program may still be able to read it, or the task may be to find what is wrong with it.
                is_ours = BY_ENDING.get(_ending(name)) not in (None, "scan", "chat", "msg")
                warnings = (tr("{error} The model is told only its name and size.", error=error),) * is_ours
                profiles.append(FileProfile(f"{name}: {size} bytes.", warnings=warnings))
    return profiles


def _names(stem: str) -> Callable[[], str]:
    return (f"{stem}{number}" if number > 1 else stem for number in count(1)).__next__


def _ending(name: str) -> str:
    return Path(name).suffix.lower()


def _profile(
    source: InputFile, size: int, mask: Mask, frames: Callable[[], str], values: Callable[[], str]
) -> FileProfile:
    if not size:
        return FileProfile(f"{source.name}: an empty file.", warnings=(tr("{name} is empty.", name=source.name),))
    is_code = _ending(source.name) in (".py", ".js", ".mjs", ".sql", ".sh", ".xml")
    kind = "lines" if is_code else format_of(source, _ending(source.name), False, ReadOptions())
    if kind == "csv":
        return _profile_csv(source, mask, frames)
    if kind == "workbook":
        return _profile_workbook(source, mask, frames)
    if kind in ("scan", "msg") or (kind == "chat" and source.members()):
        return FileProfile(f"{source.name}: {size} bytes.")
    if kind in ("pdf", "docx"):
        return FileProfile(f"{source.name}: a {kind.upper()} document of {size} bytes.")
    if kind == "json" and size <= _LARGEST_PARSED_JSON and (profile := _profile_json(source, mask, values)):
        return profile
    lines = sum(1 for _ in source.lines(MAX_WHOLE_BYTES))
    top = islice((line for line in source.lines(MAX_WHOLE_BYTES) if line.strip()), min(5, max(1, lines // 2)))
    shown = [shortened(mask(line[:2000].rstrip("\n")), _LONGEST_LINE) for line in top]
    return FileProfile(
        "\n".join([f"{source.name}: text, encoding {source.encoding}, {lines} lines. First lines:", *shown])
    )


def _profile_json(source: InputFile, mask: Mask, values: Callable[[], str]) -> FileProfile | None:
    marked = source.start(3) == b"\xef\xbb\xbf"
    opened = f"open({literal(source.name)}, encoding={literal('utf-8-sig' if marked else source.encoding)})"
    readings: list[tuple[str, Callable[[], object], str]] = [
        ("JSON", lambda: json.loads(source.text()), f"json.load({opened})"),
        (
            "JSON Lines",
            lambda: [json.loads(line) for line in source.lines() if line.strip()],
            f"[json.loads(line) for line in {opened} if line.strip()]",
        ),
    ]
    for label, parse, loading in readings[_ending(source.name) in (".jsonl", ".ndjson") :]:
        try:
            value = parse()
        except (ValueError, RecursionError):
            continue
        start = shortened(_start_of(value, mask, _DEEPEST_SHOWN), 1200)
        text = f"{source.name}: {label}, {_shape(value)}. Its start:\n{start}"
        return FileProfile(text, (f"{values()} = {loading}",), kind="json")
    return None


def _shape(value: object) -> str:
    if not isinstance(value, list):
        return "an object" if isinstance(value, dict) else "one value"
    lengths = {len(item) if isinstance(item, list) else None for item in value}
    each = f", each a list of {lengths.pop()}" if len(lengths) == 1 and None not in lengths else ""
    return f"a list of {len(value)} items{each}"


def _start_of(value: object, mask: Mask, depth: int, label: str = "") -> str:
    """The value with only the first items of each list and object."""
    if isinstance(value, list | dict) and value and not depth:
        return "…"
    if isinstance(value, list):
        most = min(_SHOWN_ITEMS, max(1, len(value) // 2)) if depth == _DEEPEST_SHOWN else _SHOWN_ITEMS
        items = [_start_of(item, mask, depth - 1, label) for item in value[:most]]
        return f"[{', '.join(items + ['…'] * (len(value) > most))}]"
    if isinstance(value, dict):
        most = _MOST_KEYS if depth >= _DEEPEST_SHOWN - 2 else _SHOWN_ITEMS
        pairs = [
            f"{_start_of(key, mask, 0)}: {_start_of(item, mask, depth - 1, key)}"
            for key, item in islice(value.items(), most)
        ]
        return f"{{{', '.join(pairs + ['…'] * (len(value) > most))}}}"
    is_text = isinstance(value, str)
    shown = shortened(_masked_under(label, value if isinstance(value, str) else json.dumps(value), mask), 80)
    return literal(shown) if is_text else shown


def _profile_csv(source: InputFile, mask: Mask, new_frame: Callable[[], str]) -> FileProfile:
    layout = layout_of(source, ReadOptions())
    top = [line.strip() for line in islice(source.lines(), 300) if line.strip()]
    is_one_column = not layout.separator or ("," not in top[0] and all(map(is_value, top[1:])))
    # A single column gets a separator that its cells don't hold.
    separator = "\t" if is_one_column and any("," in line for line in top) else layout.separator or ","
    rows = split_lines(source.lines(), separator, padded=layout.padded)
    try:
        sheet = survey(islice(enumerate(rows, 1), layout.declared, None), separator)
    except csv.Error:
        raise InputError(tr("{name} has a quote that is never closed.", name=source.name)) from None
    if sheet is None:
        return FileProfile(f"{source.name}: an empty file.")
    options: dict[str, object] = {"sep": separator} if separator != "," else {}
    if source.encoding != "utf-8":
        options["encoding"] = source.encoding
    if layout.padded:
        options["skipinitialspace"] = True
    mark = ", with a byte order mark" * source.start(3).startswith(b"\xef\xbb\xbf")
    heading = f"{source.name}: CSV, separator {literal(separator)}, encoding {source.encoding}{mark}"
    frame = new_frame()
    return FileProfile(
        _describe(heading, sheet, separator, mask),
        tuple(load_csv(frame, source.name, sheet, options)),
        tuple(_warnings(source.name, sheet)),
        "table",
        *_texts([sheet]),
    )


def _profile_workbook(source: InputFile, mask: Mask, new_frame: Callable[[], str]) -> FileProfile:
    texts, loading, warnings, found = [], [], [], []
    with opened_workbook(source) as sheets:
        pages = (page for page in sheets if page.has_cells())
        for page in islice(pages, _MOST_SHEETS):
            if sheet := survey(stored_lines(page)):
                found.append(sheet)
                engine = "openpyxl" if source.name.lower().endswith((".xlsx", ".xlsm")) else "calamine"
                options: dict[str, object] = {"sheet_name": page.name, "engine": engine}
                heading = f"{source.name}: workbook, sheet {literal(page.name)}"
                texts.append(_describe(heading, sheet, ",", mask))
                frame = new_frame()
                loading += load_sheet(frame, source.name, sheet, options)
                warnings += _warnings(tr("{file}, sheet {sheet!r}", file=source.name, sheet=page.name), sheet)
        if others := [page.name for page in pages]:
            texts.append(f"Its other sheets: {shortened(literal(others), 500)}")
    text = "\n".join(texts) or f"{source.name}: an empty workbook."
    return FileProfile(text, tuple(loading), tuple(warnings), "table", *_texts(found))


def _texts(sheets: list[TableSurvey]) -> tuple[tuple[tuple[str, tuple[str, ...]], ...], bool]:
    columns = (column for sheet in sheets for column in sheet.columns if column.texts)
    return tuple((one.name.strip(), one.texts) for one in columns), all(one.studied >= one.rows for one in sheets)


def _warnings(name: str, sheet: TableSurvey) -> list[str]:
    mixed = [repr(shortened(column.name, 40)) for column in sheet.columns if column.kind == "mostly numbers"]
    doubts = {
        tr('{name}: no number shows the decimal mark, which is taken to be "{mark}".'): sheet.guessed_mark,
        tr("{name}: no date shows whether the day or the month is first, and the day is taken to be."): (
            sheet.guessed_order
        ),
        tr("{name}: there is text among the numbers of {columns}; see how the program treats it."): mixed,
        tr("{name}: {notes} row(s) hold one cell or only dashes, and may be counted as data."): sheet.notes,
        tr("{name}: some rows have more cells than the header."): sheet.has_longer_rows,
    }
    facts = {"name": name, "mark": sheet.mark, "columns": ", ".join(mixed[:5]), "notes": sheet.notes}
    return [doubt.format(**facts) for doubt, holds in doubts.items() if holds]


def _describe(heading: str, sheet: TableSurvey, separator: str, mask: Mask) -> str:
    facts = [f"{heading}, {sheet.rows} rows"]
    if sheet.skipped:
        facts.append(f"{sheet.skipped} rows of title or blank come first")
    notes = {
        "there is no header": not sheet.has_header,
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
        name = column.name.strip() if column.name else f"Unnamed: {index}"  # as pandas has it
        lines.append(f"- {literal(shortened(name, 200))}: {_holds(column, mask)}")
    if len(sheet.columns) > _MOST_COLUMNS:
        lines.append(f"- and {len(sheet.columns) - _MOST_COLUMNS} more")
    shown = io.StringIO()
    rows = sheet.first_rows[: max(1, sheet.rows // 2)]
    cells = (map(_cell, row, sheet.columns[:_MOST_COLUMNS], repeat(mask)) for row in rows)
    csv.writer(shown, delimiter=separator, lineterminator="\n").writerows(cells)
    return "\n".join([*lines, *(["First rows:", shown.getvalue().rstrip("\n")] if rows else [])])


def _holds(column: ColumnSurvey, mask: Mask) -> str:
    values = ", ".join(literal(_cell(value, column, mask)) for value in column.values)
    marks = " with a decimal comma" if column.signs and column.mark == "," else ""
    order = "year" if column.order == "ymd" else "day" if column.order == "dmy" else "month"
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


def _cell(cell: object, column: ColumnSurvey, mask: Mask) -> str:
    return shortened(_masked_under(column.name, as_text(cell), mask), _LONGEST_CELL)


def _masked_under(label: str, text: str, mask: Mask) -> str:
    """A value is masked alone, or its digits would run into the next one's, but under a label that may say "phone"."""
    words = " ".join(re.findall(r"[^\W\d_]+", label[-40:]))
    return mask(f"{words}: {text[:2000]}").partition(": ")[2]
