"""CSV and its relatives."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from cotejar.core.phrases import Phrase
from cotejar.files.source import Source
from cotejar.files.table import FirstOfEachKind, ReadOptions, Table, Warn, refusal
from cotejar.files.tables.grid import Line, grid_table
from cotejar.files.tables.header import names_a_column
from cotejar.files.tables.separators import SEPARATORS, best_fit, split_lines

_ONE_COLUMN = "\x1f"  # a separator that nobody types
_DECLARATION = re.compile(r'"?sep=([^"\n])"?[,;\t]*\n?', re.IGNORECASE)
_SNIFFED_LINES = 300


class Layout(NamedTuple):
    separator: str | None  # None for a file of one column
    padded: bool = False  # a space follows each separator
    declared: bool = False  # the first line is Excel's `sep=;`


def layout_of(source: Source, options: ReadOptions) -> Layout:
    top = list(islice(source.lines(), _SNIFFED_LINES))
    if top and (declared := _DECLARATION.fullmatch(top[0])):
        return Layout(declared[1], declared=True)
    fit = best_fit(top, options)
    return Layout(fit.separator, fit.padded) if fit else Layout(None)


def read_delimited(source: Source, options: ReadOptions, warn: Warn) -> Table:
    found, padded, declared = layout_of(source, options)
    separator = found or _ONE_COLUMN
    lines = islice(source.lines(), 1 if declared else 0, None)
    layout = (
        Phrase("separated by ", "separado por ") + SEPARATORS.get(found, repr(found))
        if found
        else Phrase("one column", "una columna")
    )
    records = _records(lines, separator, padded, source.name, warn)
    how = "CSV, " + layout + f", {source.encoding}"
    return grid_table(source.name, how, records, options, warn, None if padded else separator)


def has_columns(source: Source, options: ReadOptions) -> bool:
    """Whether text that doesn't say what it is holds a table with a header."""
    top = list(islice(source.lines(), _SNIFFED_LINES))
    if top and _DECLARATION.fullmatch(top[0]):
        return True
    fit = best_fit(top, options)
    if fit is None:
        return options.header is not False and names_a_column(top[:1], options)
    return fit.named or (fit.headed and fit.regular == 1 and not fit.padded and len(top) > 1)


def _records(lines: Iterable[str], separator: str, padded: bool, name: str, warn: Warn) -> Iterator[Line]:
    warn_once = FirstOfEachKind(warn)
    taken: list[str] = []

    def take() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    reader = split_lines(take(), separator, padded=padded, strict=True)
    number = 0
    while True:
        number += 1
        taken.clear()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            if len(taken) > 1 or taken[0].count('"') % 2:
                raise refusal(
                    f"{name}, row {number} (line {reader.line_num - len(taken) + 1}): a quote opens a cell and is not"
                    " closed at its end, so the next rows would be read as part of it. Close or remove the quote.",
                    f"En la fila {number} de {name} se abren unas comillas que no se cierran. Ciérralas o quítalas.",
                ) from None
            cells = _with_inner_quotes(taken[0], separator, padded)
        if len(taken) > 1 and len(cells) > 1 and all(_looks_like_a_row(line, separator, len(cells)) for line in taken):
            warn_once(
                "quote",
                Phrase(
                    f"{name}, row {number}: a quoted cell holds lines that look like rows. Check its quotes.",
                    f"En la fila {number} de {name}, una celda contiene líneas que parecen filas. Revisa sus comillas.",
                ),
            )
        yield number, cells


def _with_inner_quotes(line: str, separator: str, padded: bool) -> list[str]:
    """A line such as `7,"Urgente" 3 tizas` or `7,"tizas "blancas", 3 cajas"`, whose quotes were not doubled."""
    mark = re.escape(separator)
    cell = re.compile(rf'(?:^|{mark}){" *" if padded else ""}(?:"(.*?)" *(?=$|{mark}(?! ))|([^{mark}]*))')
    return [quoted.replace('""', '"').replace('\\"', '"') or bare for quoted, bare in cell.findall(line.rstrip("\n"))]


def _looks_like_a_row(line: str, separator: str, width: int) -> bool:
    return len(re.findall(rf"{re.escape(separator)}(?!\s)", line)) == width - 1
