"""JSON, JSON Lines and CSV, which are copied as they are written, but for the rows that change."""

import codecs
import csv
import json
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple, TextIO

from cotejar.inputs.stream import InputFile
from cotejar.inputs.table import MAX_WHOLE_BYTES
from cotejar.inputs.tables.delimited import SEPARATORS, written_rows
from cotejar.inputs.tables.grid import unnamed
from cotejar.lang import lexicon
from cotejar.messages import tr
from cotejar.outputs.tables.base import TOP_ROWS, Edits, FileEditor, Place, header_index, named, no_header, unreadable
from cotejar.outputs.tables.cells import MAX_CELL, MAX_DIGITS, MAX_ROWS, Row, json_text, scalar

_CHUNK = 1 << 16
_LIST_START, _COMMA = re.compile(r"\s*\[\s*"), re.compile(r"\s*,\s*")
_decode = json.JSONDecoder().raw_decode
# Where a spreadsheet could start a formula: at the start of a cell and, where Excel is set to split lines at
# semicolons and so pays no heed to the quotes, after one of those or a line break.
_FORMULA_START = re.compile(r'^(?=\s*[=+\-@＝＋－＠]|[\t\r])|(?<=;)(?="*[=+\-@])|(?<=[\n\r])(?="*=)')
_NEGATIVE_NUMBER = re.compile(r"-\d+([.,]\d+)*")
_CHANGED_BY_EXCEL = re.compile(rf"0\d+|-?\d{{{MAX_DIGITS + 1},}}|.{{{MAX_CELL + 1},}}", re.DOTALL)


class JsonLines(FileEditor):
    has_header = False
    _START, _BETWEEN, _END, _EMPTY = "", "\n", "\n", ""

    def names(self) -> list[str]:
        return list({name: None for _, row in self.rows() for name in row})

    def rows(self) -> Iterator[tuple[Place | None, Row]]:
        return ((place, row) for place, (_, row) in enumerate(self._objects()))

    def write(self, draft: Path, edits: Edits) -> None:
        changes = ((text, row, edits.change.get(place, {})) for place, (text, row) in enumerate(self._objects()))
        kept = (json_text({**row, **change}) if change else text for text, row, change in changes if change is not None)
        # A key that the row lacks stays out, since a schema may not allow it to be null.
        added = (json_text({one.name: row[one.name] for one in edits.columns if one.name in row}) for row in edits.add)
        with draft.open("w", encoding="utf-8", newline="") as file:
            count = 0
            for count, text in enumerate(chain(kept, added), 1):
                file.write((self._BETWEEN if count > 1 else self._START) + text)
            file.write(self._END if count else self._EMPTY)

    def _objects(self) -> Iterator[tuple[str, Row]]:
        if self.is_empty:
            return
        with self.path.open("rb") as start:
            encoding, number = json.detect_encoding(start.read(4)), 1
        with self.path.open(encoding=encoding, newline="") as file, suppress(ValueError, RecursionError):
            for text, value in self._values(file):
                if not isinstance(value, dict):
                    break
                yield text, value
                number += 1
            else:
                return
        raise unreadable(self.path, tr("from row {row} on, it is not a table of JSON objects", row=number))

    def _values(self, file: TextIO) -> Iterator[tuple[str, Any]]:
        return ((line.rstrip("\r\n"), json.loads(line)) for line in file if line.strip())


class JsonList(JsonLines):
    _START, _BETWEEN, _END, _EMPTY = "[\n  ", ",\n  ", "\n]\n", "[]\n"

    def _values(self, file: TextIO) -> Iterator[tuple[str, Any]]:
        """One at a time, so that a long list takes no more memory than a short one."""
        text, at, before = "", 0, _LIST_START
        while len(text) - at < MAX_WHOLE_BYTES and (chunk := file.read(max(_CHUNK, len(text) - at))):
            text, at = text[at:] + chunk, 0
            with suppress(json.JSONDecodeError):  # the rest of that value may be in the next chunk
                while mark := before.match(text, at):
                    value, at = _decode(text, mark.end())
                    yield text[mark.end() : at], value
                    before = _COMMA
        if "".join(text[at:].split()) not in (("]", ",]") if before is _COMMA else ("[]",)):
            raise ValueError


class _Layout(NamedTuple):
    encoding: str
    separator: str
    header: int = 0  # its place
    names: Sequence[str] = ()
    line_end: str = "\r\n"


class Delimited(FileEditor):
    """Keeps the file's separator, line ends and encoding, since Excel may have saved it again in its own."""

    is_delimited = True

    def _forget(self) -> None:
        super()._forget()
        vars(self).pop("_layout", None)

    @cached_property
    def _layout(self) -> _Layout:
        usual = "\t" if self.path.suffix.lower() == ".tsv" else ";" if self.style.spanish_csv else ","
        if self.is_empty:
            return _Layout("utf-8-sig", usual)  # Excel takes a file for UTF-8 only if it has a byte order mark
        with self.path.open("rb") as file:
            source, fits = InputFile(str(self.path), file), []
            encoding = "utf-8-sig" if source.start(3) == codecs.BOM_UTF8 else source.encoding
        for separator in sorted(SEPARATORS, key=lambda mark: mark != usual):
            with closing(self._lines(_Layout(encoding, separator), strict=False)) as lines:
                top = list(islice(lines, TOP_ROWS))
            if (at := header_index((cells for _, cells in top), self.columns)) is not None:
                text, cells = top[at]
                line_end = text[len(text.rstrip("\r\n")) :] or "\r\n"
                fits.append(_Layout(encoding, separator, at, named(cells, self.columns), line_end))
        if not fits:
            raise no_header(tr("{path} has no header with the columns that this run writes.", path=self.path))
        return max(fits, key=lambda fit: len(fit.names))

    def names(self) -> list[str]:
        return list(self._layout.names)

    def holds_more(self) -> bool:
        return self._layout.header > 0

    def rows(self) -> Iterator[tuple[Place | None, Row]]:
        names = self._layout.names
        for place, (_, cells) in islice(enumerate(self._lines(self._layout)), self._layout.header + 1, None):
            if any(cells):
                yield place, dict(zip(chain(names, map(unnamed, range(len(names), len(cells)))), cells, strict=False))

    def write(self, draft: Path, edits: Edits) -> None:
        try:
            at_risk = self._write(draft, edits, encoding := self._layout.encoding)
        except UnicodeEncodeError:
            at_risk = self._write(draft, edits, "utf-8-sig")
            self.warn(tr("It is now in UTF-8, since {encoding} lacks a character of the new rows.", encoding=encoding))
        if at_risk:
            changed = tr("Excel would drop leading zeros or cut long values in {names}. For Excel, write .xlsx.")
            self.warn(changed.format(names=", ".join(map(repr, at_risk))))
        if len(edits.add) >= MAX_ROWS:
            self.warn(tr("Excel would show only the first {most:,} rows. For Excel, write .xlsx.", most=MAX_ROWS))

    def _write(self, draft: Path, edits: Edits, encoding: str) -> list[str]:
        """Gives the columns whose values Excel would change."""
        _, separator, header, names, line_end = layout = self._layout
        labels = {column.name: _text_cell(column.name) for column in edits.columns if column.name not in names}
        # A note beyond the header's last column must not fall under a new one.
        width = max((len(cells) for _, cells in self._lines(layout)), default=0) if labels else len(names)
        names, at_risk = [*names, *[""] * (width - len(names)), *labels], dict[str, None]()
        is_spanish = separator == ";" or (self.style.spanish_csv and separator != ",")

        def spelled(row: Row) -> dict[str, str]:
            cells = {one.name: _text_cell(row[one.name], is_spanish) for one in edits.columns if one.name in row}
            at_risk.update((name, None) for name, cell in cells.items() if _CHANGED_BY_EXCEL.fullmatch(cell))
            return cells

        with draft.open("w", encoding=encoding, newline="") as file:
            # Only with its own line end does the writer quote both kinds of break.
            lines = SimpleNamespace(write=lambda line: file.write(line[:-2] + line_end))
            write_row = csv.writer(lines, delimiter=separator).writerow
            for place, (text, cells) in enumerate([("", [])] if self.is_empty else self._lines(layout)):
                if (change := edits.change.get(place, {})) is None:
                    continue
                if change or (labels and (place == header or (place > header and cells))):
                    given = labels if place == header else spelled(change)
                    padded = cells + [""] * (len(names) - len(cells))
                    write_row([*map(given.get, names, padded), *padded[len(names) :]])
                else:
                    file.write(text if text.endswith(("\n", "\r")) else text + line_end)
            for row in edits.add:
                write_row(map(spelled(row).get, names))
        return list(at_risk)

    def _lines(self, layout: _Layout, *, strict: bool = True) -> Generator[tuple[str, list[str]]]:
        """Each row as it is written, and its cells."""
        if self.is_empty:
            return
        with self.path.open(encoding=layout.encoding, newline="") as file, suppress(UnicodeDecodeError):
            line = 1
            for lines, cells in written_rows(file, layout.separator):
                if cells is None and strict:
                    raise unreadable(self.path, tr("a quote in line {line} is not closed at its cell's end", line=line))
                yield "".join(lines), cells or []
                line += len(lines)
            return
        raise unreadable(self.path, tr("it is not all in {encoding}", encoding=layout.encoding))


def _text_cell(value: object, is_spanish: bool = False) -> str:
    if isinstance(value := scalar(value), str):
        return value if _NEGATIVE_NUMBER.fullmatch(value) else _FORMULA_START.sub("'", value)
    text = "" if value is None else str(value).lower()
    if is_spanish and isinstance(value, bool):
        return str(next(word for word, flag in lexicon("es").table("outputs.flags").items() if flag == text).upper())
    return text.replace(".", ",") if is_spanish else text
