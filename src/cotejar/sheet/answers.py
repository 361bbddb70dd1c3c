"""What people have said in a sheet's rows. A blank row is not an answer, and nor is a cell that can't be read."""

import zlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import groupby
from math import log
from typing import Any, Literal

from cotejar.errors import InputError
from cotejar.inputs.table import Warn, as_text, first_names
from cotejar.inputs.texts import listing, matching
from cotejar.messages import joined, tr, trn
from cotejar.schema.schema import Field, Schema
from cotejar.schema.shapes import Path
from cotejar.sheet.cells import (
    SAYS_NOTHING,
    days_in,
    flag_in,
    is_empty,
    is_unknown,
    likely_match,
    same_as,
    stem,
    time_in,
)
from cotejar.sheet.table import NO_RECORD, Sheet, SheetRow

BlankRows = Literal["auto", "skip", "no-record"]

_LISTED_VARIANTS = 12
# Below this many filled rows, their texts show nothing.
_FEWEST, _MOST = 20, 600
_ENOUGH_WITHOUT_RECORD = 5
# The log-likelihood that a change in the rate must gain, which chance seldom does.
_CLEAR_CHANGE = 7
# With fewer unfinished rows than this share, the blank ones are all taken at their word.
_FEW_UNFINISHED = 0.15
# Teaching one unfinished row as "no record" costs as much as leaving out this many that hold none.
_COST = 5
# Two and a half standard deviations of a rank that is drawn at random.
_SURE = 0.72
_CHARACTERS, _BUCKETS, _RIDGE = 300, 4096, 1.0


def match_columns(sheet: Sheet, schema: Schema | None, warn: Warn, addable: Collection[str] = ()) -> None:
    """Gives the sheet its `places`. A column for the items of a list makes each row one of them.

    Those of the `addable` fields that have no column get one.
    """
    if schema is None:
        sheet.places = {column: (column,) for column in sheet.columns}
        return
    wanted: dict[str, Path] = {name: (name,) for name in schema.columns}
    for name in (name for name in schema.fields if not matching(name, sheet.columns)):
        for key in schema.keys_at((name, 0)):
            wanted |= dict.fromkeys({f"{name}.{key}", key} - schema.fields.keys(), (name, 0, key))
    places = sheet.places = {
        found[0]: path for name, path in wanted.items() if (found := matching(name, sheet.columns))
    }
    free = [column for column in sheet.columns if column not in places]
    for name, path in wanted.items():
        if path not in places.values() and (near := same_as(name, free) or likely_match(name, free)):
            places[near] = path
            free.remove(near)
            warn(tr("{file}: the column {column!r} is taken for {field}.", file=sheet.name, column=near, field=name))
    lacking = [name for name in schema.columns if name not in {path[0] for path in places.values()}]
    added = [name for name in lacking if name in addable]
    if not places and not added:
        raise other_fields(schema, free)
    advice = [tr("If one of {columns} is meant, give it the field's name.", columns=listing(free))] * bool(free)
    if added:
        message = tr("{file} has no column for {fields}, so one is added.", file=sheet.name, fields=listing(added))
        warn(joined(" ", [message, *advice]))
    if left := [one for one in lacking if one in schema.fields and one not in added]:
        warn(joined(" ", [tr("{file} has no column for {fields}.", file=sheet.name, fields=listing(left)), *advice]))
    places |= {name: (name,) for name in added}
    for row in sheet.rows:
        row.cells |= dict.fromkeys(added)


def other_fields(schema: Schema, found: Sequence[str]) -> InputError:
    message = tr("The labels have none of the fields {wanted}. Theirs are {found}.")
    return InputError(message.format(wanted=listing(list(schema.fields)), found=listing(found)))


def read_answers(
    sheet: Sheet,
    schema: Schema | None,
    blank_rows: BlankRows,
    warn: Warn,
    *,
    to_fill: bool = False,
    exact: bool = False,
) -> None:
    """Gives each row its `answer`. A sheet that is there `to_fill` is known to have unfinished rows.

    With `exact`, an odd cell is kept, so that a slip in an example or a case is there to be refused.
    """
    rows = [row for row in sheet.rows if row.text.text]
    marks = [any(map(row.says, sheet.places)) for row in rows]
    begun = [row for row, is_begun in zip(rows, marks, strict=True) if is_begun]
    fields = {column: schema.field_at(path) if schema else None for column, path in sheet.places.items()}
    # Where a document has a row for each line, its own values may stand in the first alone.
    is_whole = to_fill and not sheet.file_column
    needed = [column for column, field in fields.items() if is_whole and field and _is_needed(field, column, begun)]
    for column, field in fields.items():
        asked = [row for row in begun if column in row.given]
        if blank_rows != "no-record":
            asked = reached(asked, column, sheet.places, needed)
        odd = _odd_cells(asked, column, field, warn) if field and not exact else ()
        for row in asked:
            if row.answer is not None and row.says(column) not in odd:
                row.answer[column] = _in_iso(row.cells[column], field.format if field else None, sheet.date_order)
    # A row that names a document is there to be read.
    if blank_rows == "auto" and not sheet.file_column:
        none = without_record([row.text.text for row in rows], marks, has_rest=to_fill)
    else:
        none = set(range(len(rows)) if blank_rows == "no-record" else ())
    for at, row in enumerate(rows):
        row.has_none |= bool(row.status) and row.given >= sheet.places.keys()
        if not marks[at] and (row.has_none or (at in none and row.status in ("", NO_RECORD))):
            row.answer = None
    if not all(marks) and blank_rows != "no-record" and not to_fill:
        count = marks.count(False) - sheet.without_record
        waiting = trn("{n:,} blank row is taken as unfinished", "{n:,} blank rows are taken as unfinished", count)
        told = tr(
            "{unfinished}, and {count:,} as texts with no record.", unfinished=waiting, count=sheet.without_record
        )
        warn(joined(" ", [f"{sheet.name}:", told, tr("To say otherwise, pass --blank-rows skip or no-record.")]))


def _is_needed(field: Field, column: str, rows: Sequence[SheetRow]) -> bool:
    """Whether an empty cell can't be an answer. In a column of ticks it is a no."""
    if field.kinds == {"boolean"}:
        cells = [row.says(column) for row in rows]
        return not field.nullable and 2 * cells.count("") < sum(flag_in(cell) is False for cell in cells)
    return field.required and not field.nullable and "array" not in field.kinds


def reached(rows: Sequence[SheetRow], column: str, columns: Collection[str], needed: Sequence[str]) -> list[SheetRow]:
    """Of rows that people have begun, those where this column's cell is their answer, even if it is empty."""
    own = [row for row in rows if not row.status]
    marks = [bool(row.says(column)) for row in own]
    rest = {*untouched(marks)} if any(marks) else {*range(len(own))}
    for other in columns if rest and any(marks) else ():
        # In a sheet that is sorted by a choice, a field that only one choice has stops too.
        runs = [value for value, _ in groupby(stem(row.says(other)) for row in own) if value]
        if 1 < len(set(runs)) == len(runs) < len(own) / 4:
            rest = set()
    half_done = [at for at, row in enumerate(own) if not all(map(row.says, needed))]
    if column in needed or is_rarer(marks, half_done):
        rest.update(half_done)
    waiting = {own[at].number for at in rest if not marks[at]}
    return [row for row in rows if row.number not in waiting and (row.says(column) or column not in needed)]


def _odd_cells(rows: Sequence[SheetRow], column: str, field: Field, warn: Warn) -> Collection[str]:
    """Those that are none of the field's choices, or say that nobody knows. They are shown, and not learnt from."""
    choices = field.choices or () if field.kinds == {"string"} else ()
    numbers = defaultdict(list)
    for row in rows:
        numbers[row.says(column)].append(row.number)
    said = sorted((one for one in numbers if one not in SAYS_NOTHING), key=lambda one: -len(numbers[one]))
    odd = [one for one in said if (not same_as(one, choices) if choices else is_unknown(one))]
    for written in odd[:_LISTED_VARIANTS]:
        told = trn(
            "{column}: {value} is in {n:,} row ({rows}), and is not learnt from.",
            "{column}: {value} is in {n:,} rows ({rows}), and is not learnt from.",
            len(numbers[written]),
            column=column,
            value=listing([written]),
            rows=first_names(numbers[written]),
        )
        match = likely_match(written, choices)
        warn(told + " " + tr("Did you mean {name!r}?", name=match) if match else told)
    if others := odd[_LISTED_VARIANTS:]:
        warn(tr("{column}: nor are these: {values}.", column=column, values=listing(others)))
    return set(odd)


def _in_iso(cell: Any, format: str | None, order: str | None) -> Any:
    """A date that can still be read in two ways is left for its text to decide."""
    written = as_text(cell).strip()
    days = days_in(written, order) if format in ("date", "date-time") else ()
    if format == "date-time":
        return f"{days[0]}T{clock}" if len(days) == 1 and (clock := time_in(written)) else cell
    return time_in(written) or cell if format == "time" else days[0] if len(days) == 1 else cell


def joined_rows(sheet: Sheet, rows: Sequence[SheetRow]) -> tuple[tuple[str, ...], tuple[dict[str, Any], ...]]:
    """The fields that all the rows of one text answer, and its records."""
    answers = [row.answer for row in rows if row.answer]
    places = {column: path for column, path in sheet.places.items() if all(column in one for one in answers)}
    lists = {str(path[0]) for path in places.values() if len(path) > 1}
    records: list[dict[str, Any]] = []
    for answer in answers:
        own = {str(path[0]): answer[column] for column, path in places.items() if len(path) == 1}
        if lists and records:
            # A ledger may give a document's own values on its first line alone.
            records[0] |= {name: value for name, value in own.items() if is_empty(records[0][name])}
        elif own not in records:
            records.append(own)
        for name in lists:
            item = {str(path[2]): answer[column] for column, path in places.items() if path[0] == name}
            records[0].setdefault(name, []).extend([item] * (not all(map(is_empty, item.values()))))
    return tuple(dict.fromkeys(str(path[0]) for path in places.values())), tuple(records)


def untouched(filled: Sequence[bool]) -> range:
    """The rows at one end that people have hardly begun, if there is a clear point at which the work stops."""

    def fit(count: int, size: int) -> float:
        return sum(part * log(part / size) for part in (count, size - count) if part)

    total, size, above = sum(filled), len(filled), 0
    best, found = fit(total, size) + _CLEAR_CHANGE, range(0)
    for at, is_filled in enumerate(filled[:-1], 1):
        above += is_filled
        top, bottom = above / at, (total - above) / (size - at)
        gain = fit(above, at) + fit(total - above, size - at)
        if gain > best and 2 * min(top, bottom) < max(top, bottom):
            best, found = gain, range(at, size) if bottom < top else range(at)
    return found


def is_rarer(filled: Sequence[bool], among: Sequence[int]) -> bool:
    """Whether those rows are filled less than half as often as all are."""
    return 2 * sum(filled[at] for at in among) * len(filled) < sum(filled) * len(among)


def without_record(texts: Sequence[str], filled: Sequence[bool], *, has_rest: bool = False) -> set[int]:
    """The places of the blank rows that hold no record, by where they stand and by what their texts are like.

    With `has_rest`, some rows are known to be unfinished.
    """
    rest = untouched(filled)
    known = [text for text, is_filled in zip(texts, filled, strict=True) if is_filled]
    # Past the point where the work stops, texts that are unlike the others may just be of a new kind.
    blank = {at: texts[at] for at, is_filled in enumerate(filled) if not is_filled and at not in rest}
    if len(known) < _FEWEST:
        return set() if has_rest or len(blank) > len(known) else set(blank)
    return _unlike(known, blank, has_rest) if blank else set()


def _unlike(filled: Sequence[str], blank: dict[int, str], has_rest: bool) -> set[int]:
    """Unfinished rows look like filled ones, so they are spread over the scores as those are. The excess holds none."""
    import numpy as np

    filled, places = spread(filled, _MOST), spread([*blank], _MOST)
    scores = _scores([*filled, *(blank[at] for at in places)], len(filled))
    ours, theirs = np.sort(scores[: len(filled)]), scores[len(filled) :]
    # Unfinished rows for each filled one, going by the half that is least like a text with no record.
    ratio = (theirs > np.median(ours)).sum() / (len(ours) / 2)
    if ratio * len(ours) <= _FEW_UNFINISHED * len(theirs):
        ranks = np.searchsorted(ours, theirs) / len(ours)
        # A few rows may all score low by chance.
        if ranks.mean() > 0.5 - _SURE / len(ranks) ** 0.5:
            return set()
        return set(blank) - {at for at, rank in zip(places, ranks, strict=True) if has_rest and rank > _FEW_UNFINISHED}
    order = np.argsort(theirs)
    expected = ratio * (np.searchsorted(ours, theirs[order]) + 1)
    gains = np.arange(1, len(order) + 1) - _COST * expected
    count = int(gains.argmax()) + 1 if gains.max() >= _ENOUGH_WITHOUT_RECORD * max(ratio, 0.5) else 0
    return {places[at] for at in order[:count]}


def spread(items: Sequence[Any], most: int) -> list[Any]:
    """A sample from all over them."""
    return [*items[:: -(-len(items) // most)]]


def _scores(texts: Sequence[str], filled: int) -> Any:
    """How like the first `filled` each text is, by a kernel ridge regression that has left that text out."""
    import numpy as np

    from cotejar.models.encoder.model import open_encoder

    starts = [" ".join(text.split())[:_CHARACTERS] for text in texts]
    grams = np.zeros((len(texts), _BUCKETS), np.float32)
    for row, start in zip(grams, starts, strict=True):
        plain = f" {start.casefold()} ".translate(str.maketrans("123456789", "0" * 9))
        row[[zlib.crc32(plain[at : at + 4].encode()) % _BUCKETS for at in range(len(plain))]] = 1
    kernel = np.zeros((len(texts), len(texts)))
    for vectors in (grams * np.log(len(texts) / (1 + grams.sum(0)) + 1), open_encoder().meanings(starts)):
        centred = vectors - vectors.mean(0)
        centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9
        kernel += np.exp(2 * (centred @ centred.T - 1)) / 2
    targets = (np.arange(len(texts)) < filled) - filled / len(texts)
    inverse = np.linalg.inv(kernel + _RIDGE * np.eye(len(texts)))
    return targets - inverse @ targets / inverse.diagonal()
