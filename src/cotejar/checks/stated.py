"""Each value must stand in the text."""

from collections.abc import Iterator
from datetime import date
from decimal import Decimal

from cotejar.checks.draft import Draft, has_invented_stand_in, occurrences
from cotejar.messages import tr
from cotejar.outcome import Kind, Objection, Reason
from cotejar.schema.schema import Leaf
from cotejar.task import Task
from cotejar.text.dates import read_iso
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


def stated(task: Task, draft: Draft) -> Iterator[Objection]:
    """A value of the wrong form is not looked for yet: "3 cajas" for a number may still be mended."""
    for leaf in draft.grounding.missing:
        if not draft.is_misshapen(leaf.path):
            yield _absence(leaf, draft.source).at(leaf.path, value=leaf.value)
    for leaf in draft.leaves(task.schema) if draft.source.may_have_two_readings else ():
        if leaf.path in draft.grounding.found and (doubt := _two_readings(leaf, draft.source)):
            yield doubt


def _two_readings(leaf: Leaf, source: Source) -> Objection | None:
    """Unless the value also stands somewhere with one reading, or the field has room for no other."""
    value = read_iso(leaf.value) if isinstance(leaf.value, str) else leaf.value
    if value is None or isinstance(value, bool):
        return None
    doubt = None
    for match in occurrences(leaf, source):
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
    if has_invented_stand_in(leaf, source):
        return INVENTED_STAND_IN
    moment = read_iso(leaf.value)
    if isinstance(moment, date) and not source.every_date(moment) and source.is_ruled_out(moment):
        return OTHER_NOTATION
    if isinstance(moment, date) and source.needs_reference_date:
        return UNDATED_TEXT
    return TEXT_NOT_FOUND if moment is None else DATE_NOT_FOUND
