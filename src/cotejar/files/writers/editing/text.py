"""JSON, JSON Lines and CSV, which are copied as they are written, but for the rows that change."""

import codecs
import csv
import io
import json
import re
from abc import abstractmethod
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from cotejar.files.source import MAX_WHOLE_BYTES, Source
from cotejar.files.tables.separators import SEPARATORS, split_lines
from cotejar.files.writers.cells import Row, json_text
from cotejar.files.writers.editing.contract import (
    TOP_ROWS,
    Edits,
    Place,
    header_index,
    named,
    no_header,
    unnamed,
    unreadable,
)
from cotejar.files.writers.editing.files import FileEditor
from cotejar.files.writers.text import TextCells, json_object, text_cell

_CHUNK = 1 << 16
_SPACE = re.compile(r"\s*")
_decode = json.JSONDecoder().raw_decode


class _TextFile(FileEditor):
    @property
    @abstractmethod
    def _encoding(self) -> str: ...

    def _forget(self) -> None:
        super()._forget()
        for name in ("_encoding", "_layout"):
            vars(self).pop(name, None)

    def _open(self) -> TextIO:
        return self.path.open(encoding=self._encoding, newline="")


class JsonLines(_TextFile):
    _START, _BETWEEN, _END, _EMPTY = "", "\n", "\n", ""

    @cached_property
    def _encoding(self) -> str:
        with self.path.open("rb") as file:
            return json.detect_encoding(file.read(4))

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
            for text in chain(kept(), (json_object(row, edits.columns) for row in edits.add)):
                file.write((self._START if empty else self._BETWEEN) + text)
                empty = False
            file.write(self._EMPTY if empty else self._END)

    def _objects(self) -> Iterator[tuple[str, Row]]:
        with self._open() as file:
            count = 0
            try:
                for text, value in self._values(file):
                    if not isinstance(value, dict):
                        raise ValueError
                    yield text, value
                    count += 1
            except (ValueError, RecursionError):
                raise unreadable(self.path, f"from row {count + 1} on, it is not a table of JSON objects") from None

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


class Delimited(_TextFile):
    """Keeps the file's separator, line ends and encoding, since Excel may have saved it again in its own."""

    @cached_property
    def _encoding(self) -> str:
        with self.path.open("rb") as file:
            source = Source(str(self.path), file)
            return "utf-8-sig" if source.start(3) == codecs.BOM_UTF8 else source.encoding

    @cached_property
    def _layout(self) -> tuple[str, int, list[str], str]:
        """The separator, and the header's place, names and line end."""
        fits = []
        for separator in sorted(SEPARATORS, key=lambda mark: mark != ("\t" if self.path.suffix == ".tsv" else ",")):
            with closing(self._lines(separator, strict=False)) as lines:
                top = list(islice(lines, TOP_ROWS))
            if (at := header_index((cells for _, cells in top), self.columns)) is not None:
                text, cells = top[at]
                ending = text[len(text.rstrip("\r\n")) :] or "\r\n"
                fits.append((separator, at, named(cells, self.columns), ending))
        if not fits:
            raise no_header(str(self.path))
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
            self.warn(f"It is now in UTF-8, since {self._encoding} lacks a character of the new rows.")

    def _write(self, draft: Path, edits: Edits, encoding: str) -> None:
        separator, header, names, ending = self._layout
        labels = {column.name: text_cell(column.name) for column in edits.columns if column.name not in names}
        # A note beyond the header's last column must not fall under a new one.
        width = max(len(cells) for _, cells in self._lines(separator)) if labels else len(names)
        names = [*names, *map(unnamed, range(len(names), width)), *labels]
        cells_of = TextCells(edits.columns, separator == ";" or (self.style.spanish_csv and separator != ","))
        with draft.open("w", encoding=encoding, newline="") as file:
            buffer = io.StringIO()
            writer = csv.writer(buffer, delimiter=separator)  # with its own line end it quotes both kinds of break

            def put(cells: Sequence[str], given: Row) -> None:
                padded = [*cells, *[""] * (len(names) - len(cells))]
                writer.writerow([*map(given.get, names, padded), *padded[len(names) :]])
                file.write(buffer.getvalue()[:-2] + ending)
                buffer.seek(0)
                buffer.truncate()

            for place, (text, cells) in enumerate(self._lines(separator)):
                if (change := labels if place == header else edits.change.get(place, {})) is None:
                    continue
                if change or (labels and place > header and cells):
                    put(cells, change)
                else:
                    file.write(text if text.endswith(("\n", "\r")) else text + ending)
            for row in edits.add:
                put([], dict(zip((column.name for column in edits.columns), cells_of.of(row), strict=True)))
        cells_of.warn_of_excel(self.warn)

    def _lines(self, separator: str, *, strict: bool = True) -> Generator[tuple[str, list[str]]]:
        """Each row as it is written, and its cells."""
        taken: list[str] = []

        def take(file: TextIO) -> Iterator[str]:
            for line in file:
                taken.append(line)
                yield line

        with self._open() as file:
            reader = split_lines(take(file), separator, strict=strict)
            try:
                for cells in reader:
                    yield "".join(taken), cells
                    taken.clear()
            except csv.Error:
                line = reader.line_num - len(taken) + 1
                raise unreadable(self.path, f"a quote in line {line} is not closed at its cell's end") from None
            except UnicodeDecodeError:
                raise unreadable(self.path, f"it is not all in {self._encoding}") from None
