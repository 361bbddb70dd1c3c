"""A record as a reader gave it, where each of its values stands in the text, and the objections to one that doesn't."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from functools import reduce
from operator import getitem
from typing import Any

from cotejar.checks.figures import as_booked, further_places
from cotejar.messages import tr
from cotejar.outcome import Kind, Objection, Reason
from cotejar.schema.coercion import tidy
from cotejar.schema.schema import Leaf, Schema, SchemaProblem
from cotejar.schema.shapes import Path, field_name, is_among, show_path, walk
from cotejar.task import Task
from cotejar.text.dates import read_iso, split_zone
from cotejar.text.folding import NOWHERE, Match, Occurrences, Span
from cotejar.text.masking import STAND_IN
from cotejar.text.source import Source

DATE_HINT = tr(": give --reference-date or --date-column")
_NOTATION_HINT = tr(": --date-order and --decimal-mark say how the texts are written")

TEXT_NOT_FOUND = Kind("text_not_found", Reason.NOT_IN_SOURCE, tr("{value!j} is not in the text"))
NUMBER_NOT_FOUND = Kind("number_not_found", Reason.NOT_IN_SOURCE, tr("{value!j} is not a complete number of the text"))
DATE_NOT_FOUND = Kind("date_not_found", Reason.NOT_IN_SOURCE, tr("{value!j} is not a date or time of the text"))
UNDATED_TEXT = Kind(
    "undated_text",
    Reason.NOT_IN_SOURCE,
    tr("{value!j} can't be checked without the day the text was written"),
    hint=DATE_HINT,
)
OTHER_NOTATION = Kind(
    "other_notation",
    Reason.NOT_IN_SOURCE,
    tr("{value!j} is not what the digits mean in the way that this text writes them"),
    hint=_NOTATION_HINT,
)
TWO_READINGS = Kind(
    "two_readings",
    Reason.UNCERTAIN,
    tr("{words!j} may be {value!j} or {other!j}, and nothing says which"),
    hint=_NOTATION_HINT,
    final=True,
)
INVENTED_STAND_IN = Kind(
    "invented_stand_in",
    Reason.NOT_IN_SOURCE,
    tr("{value!j} holds a stand-in for personal data that the text doesn't have"),
)
HARD_TO_READ = Kind("hard_to_read", Reason.UNCERTAIN, tr("{value!j} may be misread from the picture"), final=True)

_DATE_FORMATS = ("date", "time", "date-time")
_SPAN_OF_HOURS = re.compile(r"\d\d:\d\d-\d\d(?::\d\d)?")


@dataclass(slots=True)
class Grounding:
    """Each value of a record is found in the text, missing from it, or of a kind that can't be checked."""

    source: Source = field(repr=False)
    found: dict[Path, Match] = field(default_factory=dict)
    missing: list[Leaf] = field(default_factory=list)
    unchecked: list[Leaf] = field(default_factory=list)
    # All of the record's, where `ground` has listed them already.
    leaves: list[Leaf] | None = field(default=None, repr=False, compare=False)
    # Every place of each value that was looked up, by its path and the value.
    every: dict[object, Occurrences] = field(default_factory=dict, repr=False, compare=False)

    def occurrences(self, leaf: Leaf) -> Occurrences:
        if (key := (leaf.path, leaf.value)) not in self.every:
            self.every[key] = _as_written(leaf, self.source) or Occurrences(further_places(leaf, self.source))
        return self.every[key]

    def evidence(self) -> dict[str, Any]:
        """What `_evidence` holds."""
        spans = {show_path(path): self._shown(match) for path, match in self.found.items()}
        return {"spans": spans, "unchecked": [show_path(leaf.path) for leaf in self.unchecked]}

    def _shown(self, match: Match) -> dict[str, Any]:
        text = self.source.text[match.start : match.end]
        shown: dict[str, Any] = {"start": match.start, "end": match.end, "text": text, "match": match.quality}
        if part := self.source.origin.part_at(match.start):
            shown |= {"file": part.file} | ({} if part.page is None else {"page": part.page})
        return shown


@dataclass(slots=True, eq=False)
class Draft:
    """Its values have their personal data restored, and no validator has changed them."""

    data: dict[str, Any] = field(repr=False)
    # Where each value stands in the text.
    grounding: Grounding = field(repr=False)
    problems: list[SchemaProblem]
    # How sure the reader is of a value, and at `()` of the whole. Empty for a reader that can't tell.
    confidences: Mapping[Path, float] = field(default_factory=dict)
    # What the reader itself holds against it.
    objections: tuple[Objection, ...] = ()
    # Read from one chunk of a long text.
    is_partial: bool = False

    @property
    def source(self) -> Source:
        return self.grounding.source

    @property
    def confidence(self) -> float | None:
        return min(self.confidences.values(), default=None)

    def leaves(self, schema: Schema) -> Iterable[Leaf]:
        return self.grounding.leaves or schema.leaves(self.data)

    def spans(self, path: Path) -> list[Span]:
        """Of the value at `path`, or of those within it."""
        if match := self.grounding.found.get(path):
            return [match.span]
        return [one.span for at, one in self.grounding.found.items() if at[: len(path)] == path]

    @property
    def faults_of_form(self) -> list[SchemaProblem]:
        return [problem for problem in self.problems if problem.mendable]

    def is_misshapen(self, path: Path) -> bool:
        """Whether a fault of form lies at or above `path`."""
        return any(path[: len(problem.path)] == problem.path for problem in self.faults_of_form if problem.path)


def make_draft(
    record: dict[str, Any],
    schema: Schema,
    source: Source,
    confidences: Mapping[Path, float] | None = None,
    places: Mapping[Path, Span] | None = None,
) -> Draft:
    """`places` are where the reader says that it took each value, which is believed only if the value stands there."""
    data, strays = tidy(record, schema)
    grounding = ground(data := as_booked(data, schema, source), schema, source, places)
    if [leaf for leaf in grounding.leaves or () if _drop_unstated_zone(data, leaf, source)]:
        grounding = ground(data, schema, source, places)
    misnamed = [
        SchemaProblem.at(path, "additionalProperties", "the schema has no such key", mendable=True)
        for path, value in strays.items()
        if any(stands_in(source, inner) for _, inner in walk(value))
    ]
    return Draft(data, grounding, [*schema.problems(data), *misnamed], confidences or {})


def ground(record: object, schema: Schema, source: Source, places: Mapping[Path, Span] | None = None) -> Grounding:
    """`record` is valid under the schema and has its personal data restored; `source` is the original text.

    `places` are where a reader says that it took each value. One is the evidence if the value stands there, or is a
    choice or a flag, which can be meant in any words.
    """
    leaves = list(schema.leaves(record))
    grounding = Grounding(source, leaves=leaves)
    for leaf in leaves:
        if _has_invented_stand_in(leaf, source):
            grounding.missing.append(leaf)
        elif not leaf.field.derived and (match := _find(leaf, grounding, places.get(leaf.path) if places else None)):
            grounding.found[leaf.path] = match
        elif _must_stand_in_text(leaf):
            grounding.missing.append(leaf)
        else:
            grounding.unchecked.append(leaf)
    return grounding


def repeats(record: object, schema: Schema, first: Grounding) -> Iterator[Grounding]:
    """The further groundings of a record that comes again, for as long as one of its values has a place left."""
    unused = {
        leaf.path: filter(first.found[leaf.path].__ne__, first.occurrences(leaf).in_order)
        for leaf in schema.leaves(record)
        if leaf.path in first.found
    }
    while again := {path: match for path, matches in unused.items() if (match := next(matches, None))}:
        yield replace(first, found=first.found | again)


def _as_written(leaf: Leaf, source: Source) -> Occurrences:
    value = leaf.value
    if isinstance(value, bool):
        return Occurrences(filter(None, [_find_flag(leaf, source)]))
    if not isinstance(value, str):
        every = source.every_number(value)
        return every if value or every else source.every_absence(field_name(leaf.path))
    if leaf.field.choices is not None:
        # "A" or "M" would find any article or initial.
        return source.every_text(value) if len(value) > 1 or value.isdigit() else NOWHERE
    if read_iso(value) is None:
        return source.every_text(value)
    if leaf.field.format in _DATE_FORMATS:
        return source.every_date(value)
    return source.every_text(value) or source.every_date(value)


def _drop_unstated_zone(record: Any, leaf: Leaf, source: Source) -> bool:
    """Whether the record was changed. A server that enforces `date-time` makes a model give a zone, known or not."""
    if not isinstance(leaf.value, str) or ":" not in leaf.value or leaf.field.derived or leaf.field.choices is not None:
        return False
    local, zone = split_zone(leaf.value)
    # In a field of any text, "12:00-14:00" is a span of hours.
    is_span = leaf.field.format not in _DATE_FORMATS and _SPAN_OF_HOURS.fullmatch(leaf.value.strip())
    places = () if zone is None or is_span else source.every_date(local)
    if is_unstated := bool(places) and not any(map(source.zones_at, places)):
        reduce(getitem, leaf.path[:-1], record)[leaf.path[-1]] = local
    return is_unstated


def _has_invented_stand_in(leaf: Leaf, source: Source) -> bool:
    return isinstance(leaf.value, str) and any(match[0] not in source.text for match in STAND_IN.finditer(leaf.value))


def _must_stand_in_text(leaf: Leaf) -> bool:
    """A flag or a choice can be meant in any words, and a default or a constant comes from the schema."""
    value, choices = leaf.value, leaf.field.choices
    if leaf.field.derived or isinstance(value, bool) or is_among(value, leaf.field.defaults):
        return False
    return choices is None or (len(choices) > 1 and not isinstance(value, str))


def _find(leaf: Leaf, grounding: Grounding, place: Span | None) -> Match | None:
    first = (every := grounding.occurrences(leaf)).first
    if place is None or not 0 <= place[0] < place[1] <= len(grounding.source.text) or (first and first.span == place):
        return first
    is_chosen = isinstance(leaf.value, bool) or (leaf.field.choices is not None and not _must_stand_in_text(leaf))
    return every.at(*place) or (Match(*place, "near") if is_chosen else first)


def _find_flag(leaf: Leaf, source: Source) -> Match | None:
    """The flag's name: denied for a false one ("no es urgente"), and with no denial near it for a true one.

    The embedded model's form is built from this, so it must not change. `meaning/choices.py` judges a flag.
    """
    name = str(leaf.path[-1]) if leaf.path else ""
    match = source.find_text(name) if len(name) > 2 and not name.isdigit() else None
    if match is None:
        return None
    before = source.lexicon.regex(r"\b<meaning.flag_deniers>\b[^.,;!?\n]*$", re.I)
    denial = before.search(source.text, max(0, match.start - 40), match.start)
    answer = source.lexicon.regex(r"[ :=?,-]+<meaning.false_answers>\b", re.I).match(source.text, match.end)
    if leaf.value is bool(denial or answer):
        return None
    return Match(denial.start() if denial else match.start, answer.end() if answer else match.end, "near")


def stands_in(source: Source, value: object) -> bool:
    if isinstance(value, str):
        return bool(source.find_text(value) or source.find_date(value))
    return isinstance(value, int | float) and not isinstance(value, bool) and bool(source.find_number(value))


def stated(task: Task, draft: Draft) -> Iterator[Objection]:
    """A value of the wrong form is not looked for yet: "3 cajas" for a number may still be mended."""
    for leaf in draft.grounding.missing:
        if not draft.is_misshapen(leaf.path):
            yield _absence(leaf, draft.source).at(leaf.path, value=leaf.value)
    for leaf in draft.leaves(task.schema) if draft.source.may_have_two_readings else ():
        if leaf.path in draft.grounding.found and (doubt := _two_readings(leaf, draft.grounding)):
            yield doubt


def _two_readings(leaf: Leaf, grounding: Grounding) -> Objection | None:
    """Unless the value also stands somewhere with one reading, or the field has room for no other."""
    value = read_iso(leaf.value) if isinstance(leaf.value, str) else leaf.value
    if value is None or isinstance(value, bool):
        return None
    doubt, source = None, grounding.source
    for match in grounding.occurrences(leaf):
        other = source.other_reading(value, match)
        if other is None or (isinstance(other, Decimal) and "number" not in leaf.field.kinds and other % 1):
            return None
        said = {"value": leaf.value, "other": float(other) if isinstance(other, Decimal) else str(other)}
        doubt = doubt or TWO_READINGS.at(leaf.path, [match.span], words=source.text[match.start : match.end], **said)
    return doubt


def legible(task: Task, draft: Draft) -> Iterator[Objection]:
    """In a scan, a value stands only in what the OCR made of it."""
    origin = draft.source.origin
    for leaf in task.schema.leaves(draft.data) if origin.doubts else ():
        if doubts := [doubt for span in draft.spans(leaf.path) for doubt in origin.doubts_within(*span)]:
            spans, least = [(one.start, one.end) for one in doubts], min(one.confidence for one in doubts)
            yield HARD_TO_READ.at(leaf.path, spans, value=leaf.value, confidence=least)


def _absence(leaf: Leaf, source: Source) -> Kind:
    if not isinstance(leaf.value, str):
        return OTHER_NOTATION if source.is_ruled_out(leaf.value) else NUMBER_NOT_FOUND
    if _has_invented_stand_in(leaf, source):
        return INVENTED_STAND_IN
    moment = read_iso(leaf.value)
    if isinstance(moment, date) and not source.every_date(moment) and source.is_ruled_out(moment):
        return OTHER_NOTATION
    if isinstance(moment, date) and source.needs_reference_date:
        return UNDATED_TEXT
    return TEXT_NOT_FOUND if moment is None else DATE_NOT_FOUND
