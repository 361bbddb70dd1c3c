"""Makes the plan from the labels: what they fill, and whether it stands in their texts."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from cotejar.records.readers.learnt.features import Page
from cotejar.records.readers.learnt.fields.plan import (
    RECORD,
    TEXT,
    Kind,
    Obstacle,
    Pattern,
    Plan,
    Question,
    Slot,
    in_record,
    item_of,
    value_in,
)
from cotejar.records.readers.learnt.fields.values import part_of, places_of
from cotejar.schemas.paths import Path, field_name
from cotejar.schemas.schema import Schema
from cotejar.schemas.shapes import is_among

# A field is copied if this share of its values stand in their texts.
_STATED = 0.6
_NAMED = 0.9
# Any other is a choice among the labels' values, if these come back this often.
_USES_OF_A_CHOICE = 3
_MOST_CHOICES = 60
_SHARED = 0.8
_AFTER_MINUTES = re.compile(r"\d\d:\d\d(:\d\d)?(?:\.\d+)?(.*)")


@dataclass(frozen=True, slots=True)
class Lesson:
    page: Page
    records: Sequence[dict[str, Any]]
    # The fields that its label says nothing of.
    skipped: frozenset[str] = frozenset()
    weight: float = 1.0
    stands_for: float = 1.0


class Filled(NamedTuple):
    """One place of one label. Its path starts at the list of records."""

    lesson: Lesson
    path: Path
    value: Any


def filled_in(lesson: Lesson, schema: Schema) -> Iterator[tuple[Pattern, Filled]]:
    """Its scalars and its lists, parents first."""

    def within(value: Any, pattern: Pattern, path: Path) -> Iterator[tuple[Pattern, Filled]]:
        if isinstance(value, dict):
            for key, inner in value.items():
                yield from within(inner, (*pattern, key), (*path, key))
        elif value is not None:
            yield pattern, Filled(lesson, path, value)
            if isinstance(value, list):
                ordered = schema.field_at(in_record(pattern)).ordered
                for at, inner in enumerate(value):
                    yield from within(inner, (*pattern, at if ordered else None), (*path, at))

    for number, record in enumerate(lesson.records):
        yield from within(record, RECORD, (number,))


def make_plan(lessons: Sequence[Lesson], schema: Schema, many: bool) -> Plan:
    found: dict[Pattern, list[Filled]] = defaultdict(list)
    for lesson in lessons:
        for pattern, filled in filled_in(lesson, schema):
            found[pattern].append(filled)
    plan = Plan(many, [], [Question(TEXT, (False, True))], [], {})
    for pattern, uses in found.items():
        scalars = [use for use in uses if not isinstance(use.value, list)]
        if not _is_declared(pattern, schema):
            plan.unlearnt[str(pattern[1])] = "open_keys"
        elif scalars and (obstacle := _plan_field(plan, pattern, scalars, schema)):
            plan.unlearnt[field_name(in_record(pattern))] = obstacle
        elif item_of(pattern) != pattern:
            field = schema.field_at(in_record(pattern))
            is_listed = not scalars and (not field.nullable or any(use.value == [] for use in uses))
            plan.blanks.append((pattern, [] if is_listed else None))
    _leave_unplaceable(plan, lessons)
    records = [record for lesson in lessons for record in lesson.records]
    for slot in plan.slots:
        field = schema.field_at(in_record(slot.pattern))
        is_optional = field.nullable or not field.required or slot.default is not None or slot.kind == "time"
        slot.always = not is_optional and len(found[slot.pattern]) == len(records)
    plan.blank_is_none = bool(plan.slots) and not any(
        all(record.get(name) is not None for record in records) for name in schema.fields
    )
    return plan


def _is_declared(pattern: Pattern, schema: Schema) -> bool:
    path = in_record(pattern)
    return all(isinstance(step, int) or step in schema.keys_at(path[:at]) for at, step in enumerate(path))


def _plan_field(plan: Plan, pattern: Pattern, uses: list[Filled], schema: Schema) -> Obstacle | None:
    field = schema.field_at(in_record(pattern))
    item, shared = item_of(pattern), _is_shared(pattern, uses)
    options = field.choices or ((False, True) if field.kinds == {"boolean"} else None)
    if options is None and not field.derived:
        default = next(iter(field.defaults), None)
        kinds = _kinds_of([use.value for use in uses])
        if _share_stated([use for use in uses if use.value != default] or uses, kinds[0]) >= _STATED:
            plan.slots += [Slot(pattern, kind, shared, default=default, suffix=_suffix(uses, kind)) for kind in kinds]
            return None
    elif options and item != pattern and plan.repeats(item) and _share_stated(uses, "named") >= _NAMED:
        plan.slots.append(Slot(pattern, "named", shared))
        return None
    if options is None:
        counts = Counter(use.value for use in uses)
        options = tuple(value for value, count in counts.items() if count >= _USES_OF_A_CHOICE)
        if sum(counts[value] for value in options) < _NAMED * len(uses) or len(options) > _MOST_CHOICES:
            return "derived" if field.derived else "not_stated"
    taken = [option for option in options if is_among(option, (use.value for use in uses))]
    untaught = tuple(one for one in options if isinstance(one, str) and len(one) > 1 and one not in taken)
    if item == pattern:
        plan.questions += [Question(pattern[:-1], (False, True), False, member, untaught) for member in taken]
    else:
        may_lack = field.nullable or not field.required or isinstance(pattern[-2], str)
        plan.questions.append(Question(pattern, (*options, *[None] * may_lack), shared, None, untaught))
    return None


def _kinds_of(values: list[Any]) -> tuple[Kind, ...]:
    def mostly(kind: Kind) -> bool:
        return 2 * sum(part_of(value, kind) is not None for value in values) > len(values)

    kinds: tuple[Kind, ...] = ("number", "date", "time")
    return tuple(filter(mostly, kinds)) or ("text",)


def _share_stated(uses: list[Filled], kind: Kind) -> float:
    return sum(bool(places_of(use.value, kind, use.lesson.page)) for use in uses) / len(uses)


def _suffix(uses: list[Filled], kind: Kind) -> str:
    found = (_AFTER_MINUTES.search(use.value) for use in uses if kind == "time" and isinstance(use.value, str))
    counts = Counter(":00" * bool(match[1]) + match[2] for match in found if match)
    return counts.most_common(1)[0][0] if counts else ""


def _is_shared(pattern: Pattern, uses: list[Filled]) -> bool:
    """Whether the items of one list nearly always have the same value."""
    depth = len(item_of(pattern))
    lists = {
        (id(use.lesson), use.path[: depth - 1]): value_in(list(use.lesson.records), use.path[: depth - 1])
        for use in uses
    }
    values = ([repr(value_in(item, pattern[depth:])) for item in items] for items in lists.values())
    agree = [len(set(own)) == 1 for own in values if len(own) > 1]
    return item_of(pattern) != pattern and bool(agree) and sum(agree) >= _SHARED * len(agree)


def _leave_unplaceable(plan: Plan, lessons: Sequence[Lesson]) -> None:
    """Items are told apart by their spans, so a list whose items have none can't be read."""
    plan.many &= bool(plan.slots) or any(len(lesson.records) > 1 for lesson in lessons)
    for question in plan.questions[1:]:
        if plan.repeats(item := item_of(question.pattern)) and not plan.slots_within(item):
            plan.unlearnt[field_name(in_record(question.pattern))] = "no_place"
