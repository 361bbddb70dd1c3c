"""CSV and its relatives."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from cotejar.core.errors import InputError
from cotejar.files.grid import Line, filled, grid_table, is_label, names_a_column
from cotejar.files.source import MAX_LINE, Source
from cotejar.files.table import FirstOfEachKind, ReadOptions, Table, Warn

# In order of preference: the rarer a mark is in prose, the likelier that it separates.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_ONE_COLUMN = "\x1f"
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*\n?', re.IGNORECASE)
_SNIFFED_LINES = 300


@dataclass(frozen=True, slots=True)
class _Fit:
    """How well a separator explains the top of a file."""

    separator: str
    named: bool  # it gives a row that is certainly a header
    labelled: bool  # it gives a row that could be one
    regular: float  # the share of rows that have the usual number of cells
    padded: bool  # the first row that it splits has a space after each separator


def read_delimited(source: Source, options: ReadOptions, warn: Warn) -> Table:
    top = list(islice(source.lines(), _SNIFFED_LINES))
    declared = _DECLARATION.fullmatch(top[0]) if top else None
    if declared and declared[1] != '"':
        separator, padded = declared[1], False
    else:
        fit = _best_fit(top, options)
        separator, padded = (fit.separator, fit.padded) if fit else (_ONE_COLUMN, False)
    lines = islice(source.lines(), 1 if declared else 0, None)
    layout = "one column" if separator == _ONE_COLUMN else f"separated by {_SEPARATORS.get(separator, repr(separator))}"
    records = _records(lines, separator, padded, source.name, warn)
    how = f"CSV, {layout}, {source.encoding}"
    return grid_table(source.name, how, records, options, warn, None if padded else separator)


def has_columns(source: Source, options: ReadOptions) -> bool:
    """Whether text that doesn't say what it is holds a table with a header."""
    top = list(islice(source.lines(), _SNIFFED_LINES))
    if top and _DECLARATION.fullmatch(top[0]):
        return True
    fit = _best_fit(top, options)
    if fit is None:
        return names_a_column(top[:1], options)
    return fit.named or (fit.labelled and fit.regular == 1 and not fit.padded and len(top) > 1)


def _best_fit(top: list[str], options: ReadOptions) -> _Fit | None:
    """None for a file of one column, whose commas belong to its messages."""
    fits = [fit for separator in _SEPARATORS if (fit := _fit(top, separator, options))]
    best = max(fits, key=lambda fit: (fit.named, fit.labelled, round(fit.regular, 1)), default=None)
    first = next((line.strip().strip('"') for line in top if line.strip()), "")
    if best and not best.named and best.separator not in first and names_a_column([first], options):
        return best if best.labelled and not best.padded and best.regular > 0.5 else None
    return best


def _fit(top: list[str], separator: str, options: ReadOptions) -> _Fit | None:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    try:
        rows = [row for row in csv.reader(top, delimiter=separator) if filled(row)]
    except csv.Error:
        return None
    split = [row for row in rows if len(row) > 1]
    if not split:
        return None
    padded = _is_padded(split[0])
    if padded:
        spaced = csv.reader(top, delimiter=separator, skipinitialspace=True)
        rows = [row for row in spaced if filled(row)]
    width, count = Counter(len(row) for row in rows if len(row) > 1).most_common(1)[0]
    start = next(index for index, row in enumerate(rows) if len(row) == width)
    header = next((row for row in rows[: start + 1] if len(row) > 1 and names_a_column(row, options)), None)
    if header is None:  # the rows of a title may be padded to the table's width
        header = next(
            (r for r in rows[:20] if len(r) == width and not _is_padded(r) and names_a_column(r, options)), None
        )
    regular = count / (len(rows) - start)
    if header is not None:
        padded = _is_padded(next((row for row in split if filled(row) == filled(header)), header))
        return _Fit(separator, True, True, regular, padded)
    labelled = all(map(is_label, filled(rows[start])))
    # A comma in prose has a space after it or, in a number, a digit on each side.
    prose = separator in ",;" and 2 * sum(map(_reads_as_prose, split)) > len(split)
    if prose and not (labelled and regular == 1 and start == 0 and (width > 2 or not padded) and len(rows) > 1):
        return None
    if regular < 0.6 and not (labelled and start == 0 and 2 * len(split) > len(rows)):
        return None
    if not labelled and 2 * count <= len(rows):
        return None
    return _Fit(separator, False, labelled, regular, padded)


def _is_padded(row: list[str]) -> bool:
    return all(cell.startswith(" ") for cell in row[1:])


def _reads_as_prose(row: list[str]) -> bool:
    return all(
        after.startswith(" ") or bool(re.search(r"(^| )\d+$", before[-20:]) and re.match(r"\d+( |\W*$)", after))
        for before, after in zip(row, row[1:], strict=False)
    ) and any(len(cell.split()) > 1 for cell in row)


def _records(lines: Iterable[str], separator: str, padded: bool, name: str, warn: Warn) -> Iterator[Line]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    warn_once = FirstOfEachKind(warn)
    taken: list[str] = []

    def take() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    reader = csv.reader(take(), delimiter=separator, skipinitialspace=padded, strict=True)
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
                raise InputError(
                    f"{name}, row {number} (line {reader.line_num - len(taken) + 1}): a quote opens a cell and is not"
                    " closed at its end, so the next rows would be read as part of it. Close or remove the quote."
                ) from None
            cells = _with_inner_quotes(taken[0], separator, padded)
        if len(taken) > 1 and len(cells) > 1 and all(_looks_like_a_row(line, separator, len(cells)) for line in taken):
            warn_once(
                "quote", f"{name}, row {number}: a quoted cell holds lines that look like rows. Check its quotes."
            )
        yield number, cells


def _with_inner_quotes(line: str, separator: str, padded: bool) -> list[str]:
    """A line such as `7,"Urgente" 3 tizas` or `7,"tizas "blancas", 3 cajas"`, whose quotes were not doubled."""
    mark = re.escape(separator)
    cell = re.compile(rf'(?:^|{mark}){" *" if padded else ""}(?:"(.*?)" *(?=$|{mark}(?! ))|([^{mark}]*))')
    return [quoted.replace('""', '"').replace('\\"', '"') or bare for quoted, bare in cell.findall(line.rstrip("\n"))]


def _looks_like_a_row(line: str, separator: str, width: int) -> bool:
    return len(re.findall(rf"{re.escape(separator)}(?!\s)", line)) == width - 1
