"""The schema that a sheet stands for: which columns are fields, and the type of each."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from cotejar.errors import InputError
from cotejar.inputs.table import Warn, as_text
from cotejar.inputs.texts import listing
from cotejar.messages import tr
from cotejar.model import JsonSchema
from cotejar.schema.schema import Schema
from cotejar.sheet.blanks import untouched
from cotejar.sheet.cells import SAYS_NOTHING, days_in, flag_in, is_empty, is_unknown, likely_match, numbers_in, stem
from cotejar.sheet.table import REVIEW, Sheet, SheetRow, is_doubted
from cotejar.text.source import Source

# A column has a type if this share of its cells do. The others are slips.
_MOST = 0.8
_ALWAYS = 0.97
# Values that stand in their texts this often are copied. A ledger may spell a supplier in its own way.
_STATED, _SELDOM_STATED = 0.5, 0.2
_FEW_CHOICES, _MOST_CHOICES = 8, 300
_TRIED = 60
# So many rows that all say the same show a column that the texts have no bearing on.
_CONSTANT = 10
_CHANCE = 0.1
# A spelling is a slip beside one that is this many times as common.
_COMMONER = 4
_TYPE_NAMES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}


def partly_filled(sheet: Sheet) -> list[str]:
    """The columns that people fill in, as against those that came with the texts and may have a few gaps."""
    marks = {one: [not is_empty(row.cells[one]) for row in sheet.rows] for one in _undated(sheet)}
    reviews = {as_text(row.cells.get(REVIEW)) for row in sheet.rows if row.status}
    doubted = {one for one in marks if any(is_doubted(one, review) for review in reviews)}
    partial = {one: own for one, own in marks.items() if any(own) and not all(own)}
    rests = {one: rest for one, own in partial.items() if (rest := untouched(own))}

    def is_field(column: str) -> bool:
        own = partial[column]
        if rests:
            rest = min(rests.values(), key=len)
            return column in rests or 2 * sum(own[at] for at in rest) / len(rest) < sum(own) / len(own)
        sparser = [other for other in partial.values() if other is not own and sum(other) <= sum(own)]
        begun = [any(cells) for cells in zip(*sparser, strict=True)]
        if sum(own) < _MOST * len(own) or not sparser:
            return True
        # A field that is nearly finished lacks just the rows that the others lack, which chance doesn't explain.
        gaps = [at for at, is_filled in enumerate(own) if not is_filled]
        return not any(begun[at] for at in gaps) and (1 - sum(begun) / len(own)) ** len(gaps) < _CHANCE

    return [one for one in marks if one in doubted or (one in partial and is_field(one))]


def fields_to_learn(sheet: Sheet) -> list[str]:
    """A finished sheet may have fields in every row. They stand after the text, unless there are no others."""
    partial = partly_filled(sheet)
    if partial and untouched([any(not is_empty(row.says(one)) for one in partial) for row in sheet.rows]):
        return partial
    after = sheet.table.columns[sheet.table.columns.index(sheet.text_column) :]
    return [one for one in _undated(sheet) if one in partial or one in after] or _undated(sheet)


def _undated(sheet: Sheet) -> list[str]:
    return [column for column in sheet.columns if column != sheet.date_column]


def infer_schema(sheet: Sheet, columns: Collection[str], warn: Warn) -> Schema:
    """Of those of the columns that can be read from the texts."""
    worked = [row for row in sheet.rows if not row.status and any(not is_empty(row.says(one)) for one in columns)]
    forms, left = {}, []
    for column in columns:
        rows = [row for row in sheet.rows if as_text(row.says(column)).strip() not in SAYS_NOTHING]
        rows = [row for row in rows if row.text.text and not is_unknown(row.cells[column])]
        if not (rows and (form := _form(column, rows, _SELDOM_STATED if sheet.file_column else _STATED))):
            left += [column] * bool(rows)
            continue
        marks = [as_text(row.cells[column]).strip() not in SAYS_NOTHING for row in worked]
        if "enum" in form:
            form["enum"] = _without_slips(column, form["enum"], warn)
        is_ticked = form["type"] == "boolean" and all(flag_in(as_text(row.cells[column])) for row in rows)
        is_always = sum(marks) >= _ALWAYS * len(marks)
        if is_always and len(rows) >= _CONSTANT and (is_ticked or len(form.get("enum", ())) == 1):
            # Such as "Checked: x", which says that a person has done the row.
            message = tr("{file}: left aside {column!r}, which says the same in every row that is filled.")
            warn(message.format(file=sheet.name, column=column))
            continue
        if not is_always and not is_ticked:
            form |= {"type": [form["type"], "null"]} | ({"enum": [*form["enum"], None]} if "enum" in form else {})
        forms[column] = form
    if left:
        message = tr("{file}: left aside {columns}, whose cells neither stand in the texts nor repeat as choices do.")
        warn(message.format(file=sheet.name, columns=listing(left)))
    if not forms:
        message = tr("{file} has no column of answers to learn from. Fill in some rows, or name the fields.")
        raise InputError(message.format(file=sheet.name))
    return Schema({"type": "object", "properties": forms, "required": [*forms], "additionalProperties": False})


def _form(column: str, rows: Sequence[SheetRow], enough: float) -> JsonSchema | None:
    cells = [as_text(row.cells[column]).strip() for row in rows]
    step = -(-len(rows) // _TRIED)
    tried = [(cell, Source.of(row.text)) for cell, row in zip(cells[::step], rows[::step], strict=True)]

    def share(test: Any) -> float:
        return sum(bool(test(*pair)) for pair in tried) / len(tried)

    choices = _choices(cells)
    repeats = len(choices) <= min(_MOST * len(cells), _MOST_CHOICES)
    is_counted = share(lambda cell, _: cell.isdigit()) > _MOST and not {*cells} <= {"0", "1"}
    if share(lambda cell, _: flag_in(cell) is not None) > _MOST and not is_counted:
        return {"type": "boolean"}
    if share(lambda cell, _: days_in(cell) and not cell.isdigit()) > _MOST:
        # Where each date keeps the spelling of its text, the column's rule is to copy it.
        spellings = Counter(re.sub(r"[^\W\d]+", "a", re.sub(r"\d\d?", "0", cell)) for cell in cells)
        if max(spellings.values()) < _MOST * len(cells) and share(lambda cell, text: cell in text.text) > _MOST:
            return {"type": "string"}
        is_read = share(lambda cell, text: text.needs_reference_date or any(map(text.find_date, days_in(cell))))
        return {"type": "string", "format": "date"} if is_read >= _SELDOM_STATED else None
    if share(lambda cell, _: re.fullmatch(r"\d\d:\d\d:\d\d", cell)) > _MOST:
        return {"type": "string", "format": "time"}
    # A code has letters or leading zeros, and words after a number are part of the value.
    is_code = share(lambda cell, _: re.search(r"^0\d|[^\W\d]", re.sub(r"EUR|USD|GBP|(?<=\d)[eE][-+]", "", cell)))
    if share(lambda cell, _: numbers_in(cell)) > _MOST and is_code < 1 - _MOST:
        is_whole = all(any(one % 1 == 0 for one in numbers_in(cell) or [0]) for cell in cells)
        has_places = any(re.search(r"[.,](?!0$)\d\d?(?!\d)|[$€£]", cell) for cell in cells)
        is_read = share(lambda cell, text: any(map(text.find_number, numbers_in(cell)))) >= _SELDOM_STATED
        return {"type": "integer" if is_whole and not has_places else "number"} if is_read or repeats else None
    stated = share(lambda cell, text: text.find_text(cell))
    is_closed = len(choices) <= min(_FEW_CHOICES, len(cells) / _COMMONER) and stated < _MOST
    if stated >= enough and not is_closed:
        return {"type": "string"}
    return {"type": "string", "enum": choices} if repeats else None


def _choices(cells: Sequence[str]) -> dict[str, int]:
    """Each in its commonest spelling, with its count."""
    spellings: dict[str, Counter[str]] = {}
    for cell in cells:
        spellings.setdefault(stem(cell), Counter())[cell] += 1
    return {own.most_common(1)[0][0]: own.total() for own in spellings.values()}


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
            message = tr(
                "{column}: {name!r} ({count:,}) is taken for a choice of its own, though it is like {match!r}."
            )
            warn(message.format(column=column, name=name, count=count, match=match))
    return kept


def fields_line(schema: Schema) -> str:
    """As --fields would say it."""

    def spec(name: str) -> str:
        field = schema.fields[name]
        kind = field.format or _TYPE_NAMES.get(min(field.kinds, default=""), "|".join(sorted(field.kinds)))
        return f"{name}:{'|'.join(map(str, field.choices)) if field.choices else kind}{'?' * field.nullable}"

    return ", ".join(map(spec, schema.fields))
