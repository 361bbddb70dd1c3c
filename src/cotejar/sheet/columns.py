"""The schema that a sheet stands for: which columns are fields, and the type of each."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence

from cotejar.errors import InputError
from cotejar.inputs.table import Warn
from cotejar.inputs.texts import listing, name_key
from cotejar.lang import lexicon
from cotejar.messages import tr
from cotejar.model import JsonSchema
from cotejar.schema.loading import optional
from cotejar.schema.schema import Schema
from cotejar.sheet.answers import is_rarer, reached, spread, untouched
from cotejar.sheet.cells import (
    SAYS_NOTHING,
    days_in,
    flag_in,
    is_empty,
    is_figure,
    is_unknown,
    items_in,
    likely_match,
    numbers_in,
    stem,
    time_in,
)
from cotejar.sheet.table import NEARLY_ALL, Sheet, SheetRow, share
from cotejar.text.source import Source

# A field is optional if more than this share of the finished rows lack it.
_SLIPS = 0.03
# Values that stand in their texts this often are copied. A ledger may spell a supplier in its own way.
_STATED, _SELDOM_STATED = 0.5, 0.2
_FEW_CHOICES, _MOST_CHOICES = 8, 300
_TRIED = 60
# So many rows that all say the same show a column that the texts have no bearing on.
_CONSTANT = 10
_CHANCE = 0.1
# A spelling is a slip beside one that is this many times as common.
_COMMONER = 4
_TYPE_NAMES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "date-time": "datetime"}


def partly_filled(sheet: Sheet) -> list[str]:
    """The columns that people fill in, as against those that came with the texts and may have a few gaps."""
    marks = {one: [not is_empty(row.cells[one]) for row in sheet.rows] for one in sheet.columns}
    partial = {one: own for one, own in marks.items() if any(own) and not all(own)}
    rests = {one: rest for one, own in partial.items() if (rest := untouched(own))}

    def is_field(column: str) -> bool:
        own = partial[column]
        if rests:
            return column in rests or is_rarer(own, min(rests.values(), key=len))
        sparser = [other for other in partial.values() if other is not own and sum(other) <= sum(own)]
        if share(own) < NEARLY_ALL or not sparser:
            return True
        # A field that is nearly finished lacks just the rows that the others lack, which chance doesn't explain.
        begun = [any(cells) for cells in zip(*sparser, strict=True)]
        gaps = [at for at, is_filled in enumerate(own) if not is_filled]
        are_last = gaps[0] == len(own) - len(gaps)
        return not any(begun[at] for at in gaps) and (are_last or (1 - share(begun)) ** len(gaps) < _CHANCE)

    return [
        one for one in marks if (one in partial and is_field(one)) or any(row.is_doubted(one) for row in sheet.rows)
    ]


def fields_to_learn(sheet: Sheet) -> list[str]:
    """A finished sheet may have fields in every row. They stand after the text, unless there are no others."""
    partial = partly_filled(sheet)
    if partial and untouched([any(map(row.says, partial)) for row in sheet.rows]):
        return partial
    after = sheet.table.columns[sheet.table.columns.index(sheet.text_column) :]
    return [one for one in sheet.columns if one in partial or one in after] or sheet.columns


def infer_schema(sheet: Sheet, columns: Collection[str], warn: Warn) -> Schema:
    """Of those of the columns that can be read from the texts."""
    forms, left = {}, []
    for column in columns:
        rows = [row for row in sheet.rows if row.says(column) not in SAYS_NOTHING and row.text.text]
        if not (rows := [row for row in rows if not is_unknown(row.says(column))]):
            continue
        if form := _form(column, rows, _SELDOM_STATED if sheet.file_column else _STATED, warn):
            forms[column] = form
        else:
            left.append(column)
    if left:
        message = tr("{file}: left aside {columns}, whose cells don't seem to come from the texts.")
        warn(message.format(file=sheet.name, columns=listing(left)))
    if empty := [one for one in sheet.columns if all(is_empty(row.cells[one]) for row in sheet.rows)]:
        warn(tr("{file}: left aside {columns}, which no row fills.", file=sheet.name, columns=listing(empty)))
    _mark_optional(sheet, forms, warn)
    if not forms:
        message = tr("{file} has no column of answers to learn from. Fill in some rows, or name the fields.")
        raise InputError(message.format(file=sheet.name))
    return Schema({"type": "object", "properties": forms, "required": [*forms], "additionalProperties": False})


def _mark_optional(sheet: Sheet, forms: dict[str, JsonSchema], warn: Warn) -> None:
    """It also drops a column that says the same in every row, as "Checked: x" does."""
    begun = [row for row in sheet.rows if not row.status and any(map(row.says, forms))]
    needed: list[str] = []
    # The fullest first, since they show which rows are only half done.
    for column in sorted(
        forms, key=lambda one: (forms[one]["type"] != "boolean", -share(row.says(one) for row in begun))
    ):
        form, cells = forms[column], [row.says(column) for row in reached(begun, column, forms, needed)]
        gaps = sum(cell in SAYS_NOTHING for cell in cells)
        flags = Counter(map(flag_in, cells)) if form["type"] == "boolean" else Counter()
        is_ticked = flags[True] and not flags[False]
        # Where people spell out a no, an empty cell is one that they have not done.
        is_always = gaps <= max(_SLIPS * len(cells), len(cells) >= _CONSTANT) or 2 * gaps < flags[False]
        if is_always and len(cells) >= _CONSTANT and len(forms) > 1 and (is_ticked or len(form.get("enum", ())) == 1):
            message = tr("{file}: left aside {column!r}, which says the same in every row that is filled.")
            warn(message.format(file=sheet.name, column=column))
            del forms[column]
        elif not is_ticked and form["type"] != "array":
            forms[column] = form if is_always else optional(form)
            needed += [column] * is_always


def _form(column: str, rows: Sequence[SheetRow], enough: float, warn: Warn) -> JsonSchema | None:
    """A column has a type if nearly all its cells do. The others are slips."""
    cells = [row.says(column) for row in rows]
    tried = [(row.says(column), Source.of(row.text)) for row in spread(rows, _TRIED)]

    def most(test: Callable[[str], object]) -> bool:
        return share(test(cell) for cell, _ in tried) > NEARLY_ALL

    choices = _choices(cells)
    is_closed = len(choices) <= min(_FEW_CHOICES, len(cells) / _COMMONER)
    # A few ones with no zero among them may be a count.
    is_count = most(str.isdigit) and {*cells} != {"0", "1"} and ({*cells} != {"1"} or len(cells) < _CONSTANT)
    if most(lambda cell: flag_in(cell) is not None) and not is_count:
        return {"type": "boolean"}
    if most(lambda cell: days_in(cell) and not cell.isdigit()):
        # Where each date keeps the spelling of its text, the column's rule is to copy it.
        spellings = Counter(re.sub(r"[^\W\d]+", "a", re.sub(r"\d\d?", "0", cell)) for cell in cells)
        is_copied = share(cell in text.text for cell, text in tried) > NEARLY_ALL
        if is_copied and max(spellings.values()) < NEARLY_ALL * len(cells):
            return {"type": "string"}
        stated = share(text.needs_reference_date or any(map(text.find_date, days_in(cell))) for cell, text in tried)
        has_times = most(lambda cell: time_in(cell) not in (None, "00:00:00"))
        return {"type": "string", "format": "date-time" if has_times else "date"} if stated >= _SELDOM_STATED else None
    form: JsonSchema | None
    if most(lambda cell: time_in(cell) and re.fullmatch(r"[\d:]+\D*", cell)):
        is_read = share(text.find_date(time_in(cell) or "") for cell, text in tried) >= _SELDOM_STATED
        form = {"type": "string", "format": "time"} if is_read else None
    elif most(is_figure) and not most(lambda cell: re.fullmatch(r"\+?(?:\d[ -]?){9,}", cell)):
        is_whole = all(any(one == int(one) for one in numbers_in(cell) or [0]) for cell in cells)
        has_places = any(re.search(r"[.,](?!0$)\d\d?(?!\d)|[$€£]", cell) for cell in cells)
        # An amount of money may have cents, though none of these has.
        has_places |= share(_is_money(*pair) for pair in tried) > _STATED
        # A priority or an account's code is a choice, though it is written in digits.
        stated = share(any(map(text.find_number, numbers_in(cell))) for cell, text in tried)
        is_read = stated >= (_STATED if is_closed else _SELDOM_STATED)
        form = {"type": "integer" if is_whole and not has_places else "number"} if is_read else None
    elif items := _listed_choices(cells):
        return {"type": "array", "items": {"type": "string", "enum": _without_slips(column, items, warn)}}
    else:
        stated = share(text.find_text(cell) for cell, text in tried)
        form = {"type": "string"} if stated >= (NEARLY_ALL if is_closed else enough) else None
    repeats = len(choices) <= min(NEARLY_ALL * len(cells), _MOST_CHOICES)
    if form or not repeats or lexicon().regex("<labels.notes>").fullmatch(name_key(column)):
        return form
    form = {"type": "string", "enum": _without_slips(column, choices, warn)}
    # A number that the text happens to hold says nothing against a choice that is written in digits.
    return form | {"x-derived": True} if most(is_figure) else form


def _is_money(cell: str, text: Source) -> bool:
    found = next(filter(None, map(text.find_number, numbers_in(cell))), None)
    around = text.text[max(found.start - 2, 0) : found.end + 8] if found else ""
    return bool(lexicon().regex(r"(?i)[$€£]|\b(?:<labels.money>)").search(around))


def _choices(cells: Sequence[str]) -> dict[str, int]:
    """Each in its commonest spelling, with its count."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for cell in cells:
        spellings[stem(cell)][cell] += 1
    return {own.most_common(1)[0][0]: own.total() for own in spellings.values()}


def _listed_choices(cells: Sequence[str]) -> dict[str, int]:
    """Those of a column in which some cells list several, each of which also stands alone in others."""
    lists = [items for cell in cells if len(items := items_in(cell)) > 1]
    alone = {*map(stem, cells)}
    is_listing = len(lists) > 2 and share(stem(item) in alone for items in lists for item in items) > NEARLY_ALL
    return _choices([item for cell in cells for item in items_in(cell)]) if is_listing else {}


def _without_slips(column: str, counts: dict[str, int], warn: Warn) -> list[str]:
    """A spelling near a commoner one is a slip if it is rare or has lost its vowels. Otherwise it is asked about."""
    kept = []
    for name, count in sorted(counts.items()):
        match = likely_match(name, (one for one in counts if counts[one] > count))
        own, other = set(stem(name).split()), set(stem(match or "").split())
        # Long names that differ by a whole word are different choices.
        if not match or not likely_match("".join(sorted(own - other)), ["".join(sorted(other - own))]):
            kept.append(name)
        elif counts[match] < _COMMONER * count and re.search("[aeiou]", stem(name)[1:]):
            kept.append(name)
            told = tr("{column}: {name!r} ({count:,}) is taken for a choice of its own, though it is like {match!r}.")
            warn(told.format(column=column, name=name, count=count, match=match))
    return kept


def fields_line(schema: Schema) -> str:
    """As --fields would say it."""

    def spec(*path: str | int) -> str:
        field = schema.field_at(path)
        kind = field.format or "|".join(sorted(field.kinds))
        if kind == "array" and len(path) == 1:
            kind = f"list[{spec(*path, 0)}]"
        return ("|".join(map(str, field.choices or ())) or _TYPE_NAMES.get(kind, kind)) + "?" * field.nullable

    return ", ".join(f"{name}:{spec(name)}" for name in schema.fields)
