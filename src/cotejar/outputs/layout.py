"""Outcomes as rows of two tables: the records, and the rejects beside them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any, cast

from cotejar.errors import InputError
from cotejar.inputs.texts import listing, matching
from cotejar.messages import Language, for_people, tr
from cotejar.outcome import Outcome, Reason, Record, Rejection
from cotejar.outputs.tables.cells import ID, ITEM, KEY, Column, Kind, moment
from cotejar.schema.schema import Schema
from cotejar.schema.shapes import Path
from cotejar.task import Task

# JOINED: A schema's fields as typed columns.

_EXACT_INTEGERS = 2**53


class SeenTypes:
    """Computed fields and a catalogue's columns have no declared type, so their values tell it."""

    def __init__(self, schema: Schema) -> None:
        self._seen: dict[tuple[str, ...], set[Column]] = {path: set() for path in schema.added if len(path) <= 2}

    def see(self, record: Mapping[str, Any]) -> None:
        for (*within, name), seen in self._seen.items():
            holders = record.get(within[0]) if within else [record]
            for holder in holders if isinstance(holders, list) else ():
                if isinstance(holder, dict) and (value := holder.get(name)) is not None:
                    seen.add(_column_for(name, value))

    def within(self, *fields: str) -> list[Column]:
        own = ((path[-1], seen) for path, seen in self._seen.items() if path[:-1] == fields)
        return [next(iter(seen)) if len(seen) == 1 else Column(name) for name, seen in own]


def columns_of(schema: Schema, added: SeenTypes) -> list[Column]:
    return [*(_with_items(schema, _column(schema, (name,), name), added) for name in schema.fields), *added.within()]


def declared(columns: Sequence[Column], schema: Schema, *within: str) -> list[Column]:
    """Without those that are computed or looked up."""
    own = (column for column in columns if (*within, column.name) not in schema.added)
    return [replace(one, items=tuple(declared(one.items, schema, one.name))) for one in own]


def _with_items(schema: Schema, column: Column, added: SeenTypes) -> Column:
    if column.kind != "array" or schema.fields[column.name].ordered:
        return column
    item = _column(schema, path := (column.name, 0), column.name)
    if item.kind == "object" and (keys := schema.keys_at(path)):
        fields = (*(_column(schema, (*path, key), key) for key in keys), *added.within(column.name))
        return replace(column, items=fields, holds_objects=True)
    return replace(column, items=(item,))


def _column(schema: Schema, path: Path, name: str) -> Column:
    field = schema.field_at(path)
    kind = cast(Kind, next(iter(field.kinds))) if len(field.kinds) == 1 else "any"
    choices = tuple(dict.fromkeys(field.choices or ())) if kind == "string" else ()
    return Column(name, kind, field.format, choices=choices)


def _column_for(name: str, value: object) -> Column:
    if isinstance(value, bool):
        return Column(name, "boolean")
    # Never "integer": tomorrow's value may have decimals.
    if isinstance(value, int | float) and abs(value) < _EXACT_INTEGERS:
        return Column(name, "number")
    if when := moment(value):
        return Column(name, "string", "date-time" if isinstance(when, datetime) else "date")
    return Column(name)


# JOINED: Outcomes as rows of two tables: the records, and the rejects beside them.

Row = dict[str, Any]

# Where a person says that a text which was held as a duplicate is none.
LET_IN = "_let_in"
# What the message beside a record may be called.
TEXT_COLUMNS = ("_text", "Mensaje")
# These appear only in a table that has a row to mark.
MARKS = (
    Column("_fallback", "string"),
    Column("_recorded", "boolean"),
    Column("_corrected", "boolean"),
    Column(LET_IN, "string"),
)
_RECORD, _REVIEW, _EVIDENCE = "_record", "_review", "_evidence"
_REJECT_COLUMNS: dict[str, tuple[Kind, str]] = {
    "text": ("string", "Mensaje"),
    "reason": ("string", "Motivo"),
    "detail": ("string", "Detalle"),
    "draft": ("object", "Borrador"),
    "objections": ("array", "Objeciones"),
}
_SPANISH_REASONS = {
    "no_record": "sin registro",
    "invalid": "no válido",
    "not_in_source": "no está en el mensaje",
    "uncertain": "dudoso",
    "truncated": "respuesta cortada",
    "refused": "el modelo se negó",
    "too_long": "demasiado largo",
    "empty": "vacío",
    "contradicted": "el mensaje lo contradice",
    "incomplete": "incompleto",
    "broken_rule": "incumple una regla",
    "not_in_catalogue": "no está en el catálogo",
    "unreadable": "ilegible",
    "duplicate": "posible duplicado",
}
# The rows of one text repeat it up to this many characters in all. Past that, only the first has it whole.
_MOST_REPEATED = 10_000
_EXCERPT = 80


@dataclass(frozen=True)
class Layout:
    schema: Schema
    kept: Sequence[str] = ()
    evidence: bool = False
    _: KW_ONLY
    many: bool = False
    review: bool = False
    with_text: bool = False
    rows_from: str | None = None
    language: Language = "en"
    types: SeenTypes | None = None

    def __post_init__(self) -> None:
        if self.language not in ("en", "es"):
            raise InputError(tr("--language must be en or es."))
        own = {ID, KEY, _EVIDENCE, "_fallback", "_recorded", *(column.name for column in self._asked_for)}
        for name in [*self.schema.columns, *self.kept]:
            if name in own:
                raise InputError(
                    tr("{name!r} is a column that Cotejar adds; give the field or column another name.", name=name)
                )
        for name in self.kept:
            if name in self.schema.columns:
                raise InputError(
                    tr("{name!r} is both a field of the schema and a kept column; rename one of them.", name=name)
                )

    @classmethod
    def of(cls, task: Task, kept: Sequence[str] = (), **options: Any) -> "Layout":
        return cls(task.schema, kept, many=task.many, review=task.keep_doubtful, **options)

    @cached_property
    def values(self) -> list[Column]:
        """What a row says of its record and its input."""
        listed, names = self._list, self._item_names
        items = [replace(one, name=names[one.name]) for one in listed.items] if listed else []
        fields = (one for field in self._fields for one in (items if field is listed else [field]))
        return [*fields, *map(Column, self.kept)]

    @property
    def record_columns(self) -> list[Column]:
        return [Column(ID, "string"), *self.values, *self._asked_for]

    @property
    def reject_columns(self) -> list[Column]:
        own = (Column(self.header(name), kind) for name, (kind, _) in _REJECT_COLUMNS.items())
        return [Column(ID, "string"), *own, *(Column(self._beside(name)) for name in self.kept)]

    def header(self, name: str) -> str:
        """Of one of the rejects' own columns."""
        return _REJECT_COLUMNS[name][1] if self.language == "es" else name

    def record_rows(self, outcome: Outcome[Any]) -> Iterator[Row]:
        return (row for rows in self.rows_by_record(outcome) for row in rows)

    def rows_by_record(self, outcome: Outcome[Any]) -> list[list[Row]]:
        found = [self._rows(outcome, record, number) for number, record in enumerate(outcome.records, 1)]
        if self.with_text:
            rows = [row for rows in found for row in rows]
            starts = [_start(record) for record, own in zip(outcome.records, found, strict=True) for _ in own]
            for row, text in zip(rows, self._texts(outcome, starts), strict=True):
                row[self._text_column] = text
        return found

    def reject_rows(self, outcome: Outcome[Any]) -> Iterator[Row]:
        kept = {self._beside(name): outcome.text.kept.get(name) for name in self.kept}
        starts = [next((span[0] for one in each.objections for span in one.spans), 0) for each in outcome.rejections]
        for rejection, text in zip(outcome.rejections, self._texts(outcome, starts), strict=True):
            reason, detail = str(rejection.reason), full_detail(outcome, rejection)
            if self.language == "es":
                reason, detail = _SPANISH_REASONS.get(reason, reason), for_people(detail, "es")
            values = (text, reason, detail[:], rejection.draft, [one.as_json() for one in rejection.objections])
            own = dict(zip(map(self.header, _REJECT_COLUMNS), values, strict=True))
            asks = {LET_IN: None} if rejection.reason is Reason.DUPLICATE else {}
            yield {ID: outcome.id, **own, **kept, **_marks(outcome), **asks}

    @cached_property
    def _fields(self) -> list[Column]:
        return columns_of(self.schema, self.types or SeenTypes(self.schema))

    @cached_property
    def _list(self) -> Column | None:
        if self.rows_from is None:
            return None
        lists = {column.name: column for column in self._fields if column.items}
        if len(found := matching(str(self.rows_from), lists)) != 1:
            others = f"The lists are {listing(list(lists))}." if lists else "The schema has none."
            raise InputError(
                tr(
                    "--rows-from takes a field that is a list, which {rows_from!r} is not. {others}",
                    rows_from=self.rows_from,
                    others=others,
                )
            )
        return lists[found[0]]

    @cached_property
    def _item_names(self) -> dict[str, str]:
        """An item's field that is named like another column has the list's name before its own."""
        if not (listed := self._list):
            return {}
        taken = {name.casefold() for name in (*self.schema.columns, *self.kept) if name != listed.name}
        names = (one.name for one in listed.items)
        return {
            name: f"{listed.name}.{name}" if name.casefold() in taken or name[:1] == "_" else name for name in names
        }

    @cached_property
    def _text_column(self) -> str:
        is_free = not matching("Mensaje", [*self.schema.columns, *self.kept, *self._item_names])
        return "Mensaje" if self.language == "es" and is_free else "_text"

    @cached_property
    def _asked_for(self) -> list[Column]:
        columns = {
            Column(_EVIDENCE, "object"): self.evidence,
            Column(_REVIEW, "array"): self.review,
            Column(self._text_column, "string"): self.with_text,
            Column(_RECORD, "integer"): self.many,
            Column(ITEM, "integer"): self._list,
        }
        return [column for column, wanted in columns.items() if wanted]

    def _rows(self, outcome: Outcome[Any], record: Record[Any], number: int) -> list[Row]:
        row: Row = {ID: outcome.id}
        row.update((column.name, record.data.get(column.name)) for column in self._fields)
        for name in self.kept:
            row[name] = outcome.text.kept.get(name)
        if self.evidence:
            row[_EVIDENCE] = {**record.evidence, "confidence": record.confidence, "model": outcome.model}
        if self.review:
            row[_REVIEW] = record.review or None
        if self.many:
            row[_RECORD] = number
        row |= _marks(outcome)
        if not (listed := self._list):
            return [row]
        # A record with no items still has its row.
        items: list[tuple[int | None, Any]] = list(enumerate(listed.item_rows(row.pop(listed.name)), 1))
        return [
            {**row, **{name: item.get(field) for field, name in self._item_names.items()}, ITEM: place}
            for place, item in items or [(None, {})]
        ]

    def _texts(self, outcome: Outcome[Any], starts: Sequence[int]) -> Iterator[str]:
        """The text for each of its rows. `starts` are the places that they are about."""
        text = outcome.text.text
        repeats = len(text) <= 2 * _EXCERPT or len(text) * (len(starts) - 1) <= _MOST_REPEATED
        note = "entero en su primera fila" if self.language == "es" else "whole in its first row"
        for number, start in enumerate(starts):
            start = max(text.rfind("\n", 0, start) + 1, start - _EXCERPT // 2)
            yield text if repeats or not number else f"{'…' * bool(start)}{text[start : start + _EXCERPT]}… [{note}]"

    def _beside(self, name: str) -> str:
        own = {self.header(one) for one in _REJECT_COLUMNS}
        return f"input_{name}" if name in own else name


def full_detail(outcome: Outcome[Any], rejection: Rejection) -> str:
    """Whoever enters a rejected text by hand must know that part of it is saved already."""
    if not (saved := len(outcome.records)):
        return rejection.detail
    return rejection.detail + tr(" (other records of this text saved: {saved})", saved=saved)


def _start(record: Record[Any]) -> int:
    return min((int(span["start"]) for span in record.evidence.get("spans", {}).values()), default=0)


def _marks(outcome: Outcome[Any]) -> Row:
    return {
        **({"_fallback": outcome.model} if outcome.fallback else {}),
        **({"_recorded": True} if outcome.recorded else {}),
        **({"_corrected": True} if outcome.corrected else {}),
    }
