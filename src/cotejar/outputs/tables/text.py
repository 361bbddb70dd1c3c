"""JSON, JSON Lines and CSV, which are copied as they are written, but for the rows that change."""

import codecs
import csv
import io
import json
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TextIO

from cotejar.inputs.stream import InputFile
from cotejar.inputs.table import MAX_WHOLE_BYTES, Warn
from cotejar.inputs.tables.delimited import SEPARATORS, split_lines
from cotejar.lang import lexicon
from cotejar.messages import tr
from cotejar.outputs.tables.base import (
    TOP_ROWS,
    Edits,
    FileEditor,
    Place,
    header_index,
    named,
    no_header,
    unnamed,
    unreadable,
)
from cotejar.outputs.tables.cells import MAX_CELL, MAX_DIGITS, MAX_ROWS, Column, Row, json_text, scalar

_CHUNK = 1 << 16
_SPACE = re.compile(r"\s*")
_decode = json.JSONDecoder().raw_decode
# Where a spreadsheet could start a formula: at the start of a cell and, where Excel is set to split lines at
# semicolons and so pays no heed to the quotes, after one of those or a line break.
_FORMULA_START = re.compile(r'^(?=\s*[=+\-@＝＋－＠]|[\t\r])|(?<=;)(?="*[=+\-@])|(?<=[\n\r])(?="*=)')
_NEGATIVE_NUMBER = re.compile(r"-\d+([.,]\d+)*")
_CHANGED_BY_EXCEL = re.compile(rf"0\d+|-?\d{{{MAX_DIGITS + 1},}}")


class JsonLines(FileEditor):
    has_header = False
    _START, _BETWEEN, _END, _EMPTY = "", "\n", "\n", ""

    def names(self) -> list[str]:
        return list({name: None for _, row in self.rows() for name in row})

    def rows(self) -> Iterator[tuple[Place | None, Row]]:
        return ((place, row) for place, (_, row) in enumerate(self._objects()))

    def write(self, draft: Path, edits: Edits) -> None:
        def kept() -> Iterator[str]:
            for place, (text, row) in enumerate(self._objects()):
                if (change := edits.change.get(place, {})) is not None:
                    yield json_text({**row, **change}) if change else text

        with draft.open("w", encoding="utf-8", newline="") as file:
            empty = True
            for text in chain(kept(), (_json_object(row, edits.columns) for row in edits.add)):
                file.write((self._START if empty else self._BETWEEN) + text)
                empty = False
            file.write(self._EMPTY if empty else self._END)

    def _objects(self) -> Iterator[tuple[str, Row]]:
        if self.is_empty:
            return
        with self.path.open("rb") as start:
            encoding = json.detect_encoding(start.read(4))
        with self.path.open(encoding=encoding, newline="") as file:
            count = 0
            try:
                for text, value in self._values(file):
                    if not isinstance(value, dict):
                        raise ValueError
                    yield text, value
                    count += 1
            except (ValueError, RecursionError):
                cause = tr("from row {row} on, it is not a table of JSON objects", row=count + 1)
                raise unreadable(self.path, cause) from None

    def _values(self, file: TextIO) -> Iterator[tuple[str, Any]]:
        return ((line.rstrip("\r\n"), json.loads(line)) for line in file if line.strip())


class JsonList(JsonLines):
    _START, _BETWEEN, _END, _EMPTY = "[\n  ", ",\n  ", "\n]\n", "[]\n"

    def _values(self, file: TextIO) -> Iterator[tuple[str, Any]]:
        """One at a time, so that a long list takes no more memory than a short one."""
        text, at = "", 0

        def more() -> bool:
            nonlocal text, at
            chunk = file.read(max(_CHUNK, len(text) - at)) if len(text) - at < MAX_WHOLE_BYTES else ""
            text, at = text[at:] + chunk, 0
            return bool(chunk)

        def peek() -> str:
            nonlocal at
            while (at := _SPACE.match(text, at).end()) == len(text) and more():  # type: ignore[union-attr]
                pass
            return text[at : at + 1]

        expected = "["
        while peek() == expected:
            at += 1
            expected = ","
            while peek() != "]":
                try:
                    value, end = _decode(text, at)
                except ValueError:
                    if more():
                        continue
                    raise
                yield text[at:end], value
                at = end
                break
        if expected != "," or (text[at:] + file.read(_CHUNK)).strip() != "]":
            raise ValueError


class Delimited(FileEditor):
    """Keeps the file's separator, line ends and encoding, since Excel may have saved it again in its own."""

    is_delimited = True

    def _forget(self) -> None:
        super()._forget()
        for name in ("_encoding", "_layout"):
            vars(self).pop(name, None)

    @cached_property
    def _encoding(self) -> str:
        if self.is_empty:
            return "utf-8-sig"  # Excel takes a file for UTF-8 only if it has a byte order mark
        with self.path.open("rb") as file:
            source = InputFile(str(self.path), file)
            return "utf-8-sig" if source.start(3) == codecs.BOM_UTF8 else source.encoding

    @cached_property
    def _layout(self) -> tuple[str, int, list[str], str]:
        """The separator, and the header's place, names and line end."""
        usual = "\t" if self.path.suffix.lower() == ".tsv" else ";" if self.style.spanish_csv else ","
        if self.is_empty:
            return usual, 0, [], "\r\n"
        fits = []
        for separator in sorted(SEPARATORS, key=lambda mark: mark != usual):
            with closing(self._lines(separator, strict=False)) as lines:
                top = list(islice(lines, TOP_ROWS))
            if (at := header_index((cells for _, cells in top), self.columns)) is not None:
                text, cells = top[at]
                ending = text[len(text.rstrip("\r\n")) :] or "\r\n"
                fits.append((separator, at, named(cells, self.columns), ending))
        if not fits:
            raise no_header(tr("{path} has no header with the columns that this run writes.", path=self.path))
        return max(fits, key=lambda fit: len(fit[2]))

    def names(self) -> list[str]:
        return self._layout[2]

    def holds_more(self) -> bool:
        return self._layout[1] > 0

    def rows(self) -> Iterator[tuple[Place | None, Row]]:
        separator, header, names, _ = self._layout
        for place, (_, cells) in islice(enumerate(self._lines(separator)), header + 1, None):
            if any(cells):
                yield place, dict(zip(chain(names, map(unnamed, range(len(names), len(cells)))), cells, strict=False))

    def write(self, draft: Path, edits: Edits) -> None:
        try:
            self._write(draft, edits, self._encoding)
        except UnicodeEncodeError:
            self._write(draft, edits, "utf-8-sig")
            self.warn(
                tr("It is now in UTF-8, since {encoding} lacks a character of the new rows.", encoding=self._encoding)
            )

    def _write(self, draft: Path, edits: Edits, encoding: str) -> None:
        separator, header, names, ending = self._layout
        labels = {column.name: _text_cell(column.name) for column in edits.columns if column.name not in names}
        # A note beyond the header's last column must not fall under a new one.
        width = max((len(cells) for _, cells in self._lines(separator)), default=0) if labels else len(names)
        names = [*names, *map(unnamed, range(len(names), width)), *labels]
        cells_of = _TextCells(edits.columns, separator == ";" or (self.style.spanish_csv and separator != ","))
        with draft.open("w", encoding=encoding, newline="") as file:
            # Only with its own line end does the writer quote both kinds of break.
            lines = SimpleNamespace(write=lambda line: file.write(line[:-2] + ending))
            write_row = csv.writer(lines, delimiter=separator).writerow

            def put(cells: Sequence[str], given: Row) -> None:
                padded = [*cells, *[""] * (len(names) - len(cells))]
                write_row([*map(given.get, names, padded), *padded[len(names) :]])

            for place, (text, cells) in enumerate([("", [])] if self.is_empty else self._lines(separator)):
                if (change := edits.change.get(place, {})) is None:
                    continue
                if place == header and labels:
                    put(cells, labels)
                elif change or (labels and place > header and cells):
                    put(cells, cells_of.of(change))
                else:
                    file.write(text if text.endswith(("\n", "\r")) else text + ending)
            for row in edits.add:
                write_row(map(cells_of.of(row).get, names))
        cells_of.warn_of_excel(len(edits.add), self.warn)

    def _lines(self, separator: str, *, strict: bool = True) -> Generator[tuple[str, list[str]]]:
        """Each row as it is written, and its cells."""
        taken: list[str] = []

        def take(file: TextIO) -> Iterator[str]:
            for line in file:
                taken.append(line)
                yield line

        with io.StringIO() if self.is_empty else self.path.open(encoding=self._encoding, newline="") as file:
            reader = split_lines(take(file), separator, strict=strict)
            try:
                for cells in reader:
                    yield "".join(taken), cells
                    taken.clear()
            except csv.Error:
                line = reader.line_num - len(taken) + 1
                cause = tr("a quote in line {line} is not closed at its cell's end", line=line)
                raise unreadable(self.path, cause) from None
            except UnicodeDecodeError:
                raise unreadable(self.path, tr("it is not all in {encoding}", encoding=self._encoding)) from None


class _TextCells:
    """Spells rows, and notes what Excel would make of them."""

    def __init__(self, columns: Sequence[Column], spanish: bool) -> None:
        self._columns, self._spanish = columns, spanish
        self._flags = {flag: word.upper() for word, flag in lexicon("es").table("outputs.flags").items()}
        self._at_risk: dict[str, None] = {}

    def of(self, row: Row) -> dict[str, str]:
        cells = {column.name: _text_cell(row[column.name]) for column in self._columns if column.name in row}
        for name, cell in cells.items():
            if len(cell) > MAX_CELL or _CHANGED_BY_EXCEL.fullmatch(cell):
                self._at_risk[repr(name)] = None
            if self._spanish and isinstance(value := row.get(name), bool | float):
                cells[name] = self._flags[cell] if isinstance(value, bool) else cell.replace(".", ",")
        return cells

    def warn_of_excel(self, added: int, warn: Warn) -> None:
        if self._at_risk:
            names = ", ".join(self._at_risk)
            warn(
                tr("Excel would drop leading zeros or cut long values in {names}. For Excel, write .xlsx.", names=names)
            )
        if added >= MAX_ROWS:
            warn(tr("Excel would show only the first {most:,} rows. For Excel, write .xlsx.", most=MAX_ROWS))


def _text_cell(value: object) -> str:
    value = scalar(value)
    if not isinstance(value, str):
        return "" if value is None else json_text(value)
    return value if _NEGATIVE_NUMBER.fullmatch(value) else _FORMULA_START.sub("'", value)


def _json_object(row: Row, columns: Sequence[Column]) -> str:
    """A key that the row lacks stays out, since a schema may not allow it to be null."""
    return json_text({column.name: row[column.name] for column in columns if column.name in row})
