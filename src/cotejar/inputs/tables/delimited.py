"""CSV and its relatives, and what separates their columns if anything does: messages have commas of their own."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import Any, NamedTuple

from cotejar.errors import InputError
from cotejar.inputs.stream import InputFile
from cotejar.inputs.table import MAX_LINE, ReadOptions, Table, Warn, WarnOnce
from cotejar.inputs.tables.grid import MAX_TITLE_ROWS, Line, filled, grid_table, is_heading, names_a_column
from cotejar.inputs.texts import name_key
from cotejar.lang import DEFAULT
from cotejar.messages import tr

# In order of preference: the rarer a mark is in prose, the likelier that it separates.
SEPARATORS = {
    "\t": tr("separated by tabs"),
    ";": tr("separated by semicolons"),
    "|": tr("separated by bars"),
    ",": tr("separated by commas"),
}
_ONE_COLUMN = "\x1f"  # a separator that nobody types
_DECLARATION = re.compile(r'"?sep=([^"\n])"?[,;\t]*\n?', re.IGNORECASE)
_SNIFFED_LINES = 300


class CsvDialect(NamedTuple):
    """With how well its separator explains the top of a file."""

    separator: str | None  # None for a file of one column
    padded: bool = False  # a space follows each separator
    named: bool = False  # it gives a row that is certainly a header
    headed: bool = False  # it gives a row that could be one
    regular: float = 0  # the share of rows that have the usual number of cells
    declared: bool = False  # the first line is Excel's `sep=;`


def read_delimited(source: InputFile, options: ReadOptions, warn: Warn) -> Table:
    dialect = layout_of(source, options)
    found, separator = dialect.separator, dialect.separator or _ONE_COLUMN
    layout = SEPARATORS.get(found, tr("separated by {mark!r}", mark=found)) if found else tr("one column")
    records = _records(islice(source.lines(), dialect.declared, None), separator, dialect.padded, source.name, warn)
    how = "CSV, " + layout + f", {source.encoding}"
    return grid_table(source.name, how, records, options, warn, None if dialect.padded else separator)


def layout_of(source: InputFile, options: ReadOptions) -> CsvDialect:
    top = list(islice(source.lines(), _SNIFFED_LINES))
    if top and (declared := _DECLARATION.fullmatch(top[0])):
        return CsvDialect(declared[1], named=True, declared=True)
    fits = filter(None, (_fit(top, separator, options) for separator in SEPARATORS))
    best = max(fits, key=lambda fit: (fit.named, fit.headed, fit.regular), default=None)
    first = next((line for line in top if line.strip()), "")
    # A lone "mensaje" heads one column; "Mensajes" may be the title of a table with a header of its own.
    if best and not best.named and str(best.separator) not in first and names_a_column([first], options):
        is_plural = DEFAULT.regex("<files.plural_endings>$").search(name_key(first))
        best = best if is_plural and best.headed and not best.padded else None
    return best or CsvDialect(None, named=options.header is not False and names_a_column(top[:1], options))


def has_columns(source: InputFile, options: ReadOptions) -> bool:
    """Whether text that doesn't say what it is holds a table with a header."""
    fit = layout_of(source, options)
    return fit.named or (fit.headed and fit.regular == 1 and not fit.padded and any(islice(source.lines(), 1, 2)))


def split_lines(lines: Iterable[str], separator: str, padded: bool = False, strict: bool = False) -> Iterator[Any]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    return csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=strict)


def written_rows(lines: Iterable[str], separator: str, *, padded: bool = False) -> Iterator[tuple[list[str], Any]]:
    """The lines of each row, and its cells, or None if its quotes are wrong."""
    taken: list[str] = []

    def take(line: str) -> str:
        taken.append(line)
        return line

    reader = split_lines(map(take, lines), separator, padded=padded, strict=True)
    while True:
        try:
            for cells in reader:
                yield taken, cells
                taken = []
            return
        except csv.Error:
            yield taken, None
            taken = []


def _fit(top: Sequence[str], separator: str, options: ReadOptions) -> CsvDialect | None:
    try:
        rows = [row for row in split_lines(top, separator) if filled(row)]
        spaced = [row for row in split_lines(top, separator, padded=True) if filled(row)]
    except csv.Error:
        return None
    split = [row for row in rows if len(row) > 1]
    if not split:
        return None
    widths = Counter(len(row) for row in spaced if len(row) > 1) or Counter(map(len, split))
    width, count = widths.most_common(1)[0]
    regular = count / len(rows)
    start = next((index for index, row in enumerate(rows) if len(row) == width), 0)
    wide = [row for row in rows[:MAX_TITLE_ROWS] if len(row) == width and len(filled(row)) > 1][:3]
    prose = separator in ",;" and 2 * sum(map(_reads_as_prose, split)) > len(split)

    for row in (*rows[: start + 1], *wide):
        if len(row) > 1 and names_a_column(row, options) and not (prose and _is_padded(row) and row is not rows[0]):
            return CsvDialect(separator, _is_padded(row), True, True, regular)
    headed = any(is_heading(filled(row)) for row in wide[:1] or split[:1])
    padded = _is_padded((wide or split)[0])
    if prose:
        plausible = headed and regular == 1 and len(rows) > 1 and (width > 2 or not padded)
    elif headed:
        plausible = 2 * len(split) > len(rows) - (0 if padded else start) and len(split) > min(start, 1)
    else:
        plausible = regular > 0.5 or (len(rows[0]) > 1 and is_heading(filled(rows[0])) and len(split) == len(rows))
    return CsvDialect(separator, padded, False, headed, regular) if plausible else None


def _is_padded(row: Sequence[str]) -> bool:
    return all(cell.startswith(" ") for cell in row[1:])


def _reads_as_prose(row: Sequence[str]) -> bool:
    """A comma in prose has a space after it or, in a number, a digit on each side."""
    return any(len(cell.split()) > 1 for cell in row) and all(
        after.startswith(" ") or (re.search(r"(^|\s)\d+$", before[-20:]) and re.match(r"\d+(\s|\W*$)", after))
        for before, after in pairwise(row)
    )


def _records(lines: Iterable[str], separator: str, padded: bool, name: str, warn: Warn) -> Iterator[Line]:
    warn_once, marks, line = WarnOnce(warn), re.compile(rf"{re.escape(separator)}(?!\s)"), 1
    for number, (taken, cells) in enumerate(written_rows(lines, separator, padded=padded), 1):
        if cells is None and (len(taken) > 1 or taken[0].count('"') % 2):
            message = tr(
                "{name}, row {row} (line {line}): a quote opens a cell and is not closed at its end,"
                " so the next rows would be read as part of it. Close or remove the quote."
            )
            raise InputError(message.format(name=name, row=number, line=line))
        cells, line = _with_inner_quotes(taken[0], separator, padded) if cells is None else cells, line + len(taken)
        if len(taken) > 1 and len(cells) > 1 and all(len(marks.findall(one)) == len(cells) - 1 for one in taken):
            message = tr("{name}, row {row}: a quoted cell holds lines that look like rows. Check its quotes.")
            warn_once("quote", message.format(name=name, row=number))
        yield number, cells


def _with_inner_quotes(line: str, separator: str, padded: bool) -> list[str]:
    """A line such as `7,"Urgente" 3 tizas` or `7,"tizas "blancas", 3 cajas"`, whose quotes were not doubled."""
    mark = re.escape(separator)
    cell = re.compile(rf'(?:^|{mark}){" *" if padded else ""}(?:"(.*?)" *(?=$|{mark}(?! ))|([^{mark}]*))')
    return [quoted.replace('""', '"').replace('\\"', '"') or bare for quoted, bare in cell.findall(line.rstrip("\n"))]
