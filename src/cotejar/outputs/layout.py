"""Outcomes as rows of two tables: the records, and the rejects beside them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import chain, islice
from typing import Any, NamedTuple, cast

from cotejar.errors import InputError
from cotejar.inputs.stream import Spool
from cotejar.inputs.texts import listing, matching
from cotejar.lang import lexicon
from cotejar.messages import Language, for_people, tr, worded
from cotejar.outcome import Outcome, Reason, Record, Rejection
from cotejar.outputs.keys import RECORDS, REJECTS, Trace, content_digests, key_pattern, words_digest
from cotejar.outputs.tables.cells import ID, ITEM, KEY, Column, JsonType, Row, moment
from cotejar.schema.schema import Schema
from cotejar.schema.shapes import Path
from cotejar.task import Task
from cotejar.text.message import Text

# Where a person says that a text which was held as a duplicate is none.
LET_IN = "_let_in"
# These appear only in a table that has a row to mark.
MARKS = (
    Column("_fallback", "string"),
    Column("_recorded", "boolean"),
    Column("_corrected", "boolean"),
    Column(LET_IN, "string"),
)
_RECORD, _REVIEW, _EVIDENCE, _TEXT = "_record", "_review", "_evidence", "_text"
_REJECT_COLUMNS: dict[str, JsonType] = {
    "text": "string",
    "reason": "string",
    "detail": "string",
    "draft": "object",
    "objections": "array",
}
# The rows of one text repeat it up to this many characters in all. Past that, only the first has it whole.
_MOST_REPEATED = 10_000
_EXCERPT = 80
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


@dataclass(frozen=True)
class TableLayout:
    """The columns of the two tables, and an outcome's rows in each."""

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
                clash = tr("{name!r} is a column that Cotejar adds; give the field or column another name.")
                raise InputError(clash.format(name=name))
            if name in self.kept and name in self.schema.columns:
                clash = tr("{name!r} is both a field of the schema and a kept column; rename one of them.")
                raise InputError(clash.format(name=name))

    @classmethod
    def of(cls, task: Task, kept: Sequence[str] = (), **options: Any) -> "TableLayout":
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
        own = (Column(self.header(name), kind) for name, kind in _REJECT_COLUMNS.items())
        return [Column(ID, "string"), *own, *(Column(self._beside(name)) for name in self.kept)]

    def header(self, name: str) -> str:
        """Of one of the rejects' own columns."""
        return str(lexicon(self.language).table("outputs.headers").get(name, name))

    def record_rows(self, outcome: Outcome[Any]) -> Iterator[Row]:
        return chain.from_iterable(self.rows_by_record(outcome))

    def rows_by_record(self, outcome: Outcome[Any]) -> list[list[dict[str, Any]]]:
        found = [self._rows(outcome, record, number) for number, record in enumerate(outcome.records, 1)]
        if self.with_text:
            starts = [_start(record) for record, own in zip(outcome.records, found, strict=True) for _ in own]
            for row, text in zip(chain.from_iterable(found), self._texts(outcome, starts), strict=True):
                row[self._text_column] = text
        return found

    def reject_rows(self, outcome: Outcome[Any]) -> Iterator[Row]:
        kept = {self._beside(name): outcome.text.kept.get(name) for name in self.kept}
        starts = [next((span[0] for one in each.objections for span in one.spans), 0) for each in outcome.rejections]
        for rejection, text in zip(outcome.rejections, self._texts(outcome, starts), strict=True):
            reason = lexicon(self.language).table("outputs.reasons").get(rejection.reason, str(rejection.reason))
            detail = full_detail(outcome, rejection)
            detail = detail if self.language == "en" else for_people(detail, self.language)
            values = (text, reason, detail[:], rejection.draft, [one.as_json() for one in rejection.objections])
            own = dict(zip(map(self.header, _REJECT_COLUMNS), values, strict=True))
            asks = {LET_IN: None} if rejection.reason is Reason.DUPLICATE else {}
            yield {ID: outcome.id, **own, **kept, **_marks(outcome), **asks}

    @cached_property
    def _fields(self) -> list[Column]:
        schema, added = self.schema, self.types or SeenTypes(self.schema)
        return [*(_field_column(schema, name, added) for name in schema.fields), *added.within()]

    @cached_property
    def _list(self) -> Column | None:
        if self.rows_from is None:
            return None
        lists = {column.name: column for column in self._fields if column.items}
        if len(found := matching(str(self.rows_from), lists)) != 1:
            wrong = tr("--rows-from takes a field that is a list, which {name!r} is not.", name=self.rows_from)
            wrong = wrong.on_page(tr("{name!r} is not a field that is a list.", name=self.rows_from))
            others = tr("The lists are {names}.", names=listing(list(lists))) if lists else tr("The schema has none.")
            raise InputError(wrong + " " + others)
        return lists[found[0]]

    @cached_property
    def _item_names(self) -> dict[str, str]:
        """An item's field that is named like another column has the list's name before its own."""
        listed = self._list or Column("")
        taken = {name.casefold() for name in (*self.schema.columns, *self.kept) if name != listed.name}
        clashes = {one.name: one.name.casefold() in taken or one.name.startswith("_") for one in listed.items}
        return {name: f"{listed.name}.{name}" if clash else name for name, clash in clashes.items()}

    @cached_property
    def _text_column(self) -> str:
        name = lexicon(self.language).table("outputs.headers").get("text", _TEXT)
        return name if not matching(name, [*self.schema.columns, *self.kept, *self._item_names]) else _TEXT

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

    def _rows(self, outcome: Outcome[Any], record: Record[Any], number: int) -> list[dict[str, Any]]:
        row = {column.name: record.data.get(column.name) for column in self._fields}
        row[ID] = outcome.id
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
        note = "" if repeats else worded(tr("whole in its first row"), self.language)
        for number, start in enumerate(starts):
            start = max(text.rfind("\n", 0, start) + 1, start - _EXCERPT // 2)
            yield text if repeats or not number else f"{'…' * bool(start)}{text[start : start + _EXCERPT]}… [{note}]"

    def _beside(self, name: str) -> str:
        """A kept column's name among the rejects' own."""
        return f"input_{name}" if name in map(self.header, _REJECT_COLUMNS) else name


class TextRows(NamedTuple):
    text: Text
    records: list[Row]
    rejects: list[Row]


class RunRows:
    """A run's rows, each with its key. They wait on disk until their places and columns are known."""

    def __init__(self, layout: TableLayout, *, keyed: bool, is_remembered: bool) -> None:
        """The keys are a column only in tables that are `keyed`. Others need them if the output `is_remembered`."""
        self._layout, self._keyed, self.has_keys = layout, keyed, keyed or is_remembered
        self.rows = Spool[Row](), Spool[Row]()
        self._texts = Spool[tuple[Text, int, int]]()
        self._names = set[str](), set[str]()
        self._types = SeenTypes(layout.schema)

    def rows_of(self, outcome: Outcome[Any], pattern: str | None = None) -> TextRows:
        """Their columns are noted, but they are not kept. `pattern` is the text's `key_pattern`, if that is at hand."""
        by_record, text = self._layout.rows_by_record(outcome), outcome.text
        rejects = [*map(dict, self._layout.reject_rows(outcome))] if outcome.rejections else []
        found = TextRows(text, [*chain.from_iterable(by_record)], [*rejects])
        for record in outcome.records:
            self._types.see(record.data)
        self._names[RECORDS].update(*found.records)
        self._names[REJECTS].update(*rejects)
        if self.has_keys:
            is_held = not outcome.records and outcome.reason is Reason.DUPLICATE
            if is_held or not pattern:
                pattern = key_pattern(text.identity, words_digest(text.text), Trace.of(text, is_held=is_held))
            contents = iter(content_digests(outcome))
            for rows, content in zip(by_record, contents, strict=False):
                for number, row in enumerate(rows, 1):
                    row[KEY] = pattern.format(f"{content}-{number}" if self._layout.rows_from else content)
            for reject, content in zip(rejects, contents, strict=True):
                reject[KEY] = pattern.format(content)
        return found

    def add(self, outcome: Outcome[Any], pattern: str | None = None) -> None:
        text, records, rejects = self.rows_of(outcome, pattern)
        self.rows[RECORDS].extend(records)
        self.rows[REJECTS].extend(rejects)
        if self._keyed:
            self._texts.extend([(text, len(records), len(rejects))])

    def __iter__(self) -> Iterator[TextRows]:
        """Of tables that are keyed."""
        records, rejects = map(iter, self.rows)
        for text, saved, rejected in self._texts:
            yield TextRows(text, [*islice(records, saved)], [*islice(rejects, rejected)])

    @property
    def columns(self) -> list[list[Column]]:
        layout = replace(self._layout, types=self._types)
        records = layout.record_columns
        if self._keyed and not self.rows[RECORDS]:
            records = _declared(records, layout.schema)  # the others wait for a value, since types are for good
        tables = [records, layout.reject_columns]
        for own, names in zip(tables, self._names, strict=True):
            needed = names - {column.name for column in own}
            own += [*(mark for mark in MARKS if mark.name in needed), *[Column(KEY, "string")] * self._keyed]
        return tables


def full_detail(outcome: Outcome[Any], rejection: Rejection) -> str:
    """Whoever enters a rejected text by hand must know that part of it is saved already."""
    if not (saved := len(outcome.records)):
        return rejection.detail
    return rejection.detail + tr(" (other records of this text saved: {saved})", saved=saved)


def _start(record: Record[Any]) -> int:
    return min((int(span["start"]) for span in record.evidence.get("spans", {}).values()), default=0)


def _marks(outcome: Outcome[Any]) -> Row:
    if not (outcome.fallback or outcome.recorded or outcome.corrected):
        return {}
    marks = {"_fallback": outcome.fallback and outcome.model, "_recorded": outcome.recorded}
    return {name: mark for name, mark in (marks | {"_corrected": outcome.corrected}).items() if mark}


def _declared(columns: Sequence[Column], schema: Schema, *within: str) -> list[Column]:
    """Without those that are computed or looked up."""
    own = (column for column in columns if (*within, column.name) not in schema.added)
    return [replace(one, items=tuple(_declared(one.items, schema, one.name))) for one in own]


def _field_column(schema: Schema, name: str, added: SeenTypes) -> Column:
    """A list's has the columns of its items."""
    column = _column(schema, (name,), name)
    if column.kind != "array" or schema.fields[name].ordered:
        return column
    item = _column(schema, path := (name, 0), name)
    if item.kind == "object" and (keys := schema.keys_at(path)):
        fields = (*(_column(schema, (*path, key), key) for key in keys), *added.within(name))
        return replace(column, items=fields, holds_objects=True)
    return replace(column, items=(item,))


def _column(schema: Schema, path: Path, name: str) -> Column:
    field = schema.field_at(path)
    kind = cast(JsonType, next(iter(field.kinds))) if len(field.kinds) == 1 else "any"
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
