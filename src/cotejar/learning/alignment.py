"""Labels hold values, and the tagger is taught words.

`make_plan` decides from the labels how each field is read, and a `Placement` finds the words of one label's values.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cotejar.label import Label
from cotejar.learning.training import Marked
from cotejar.readers.learnt.decoding import note_steps, stretches
from cotejar.readers.learnt.features import Page
from cotejar.readers.learnt.fields import (
    HOLDS_A_RECORD,
    MANY_CHOICES,
    RECORD,
    TEXT,
    USUAL_BLEND,
    Cause,
    ChoiceQuestion,
    Obstacle,
    Pattern,
    Plan,
    SlotKind,
    SpanSlot,
    code_likeness,
    doubt_between,
    in_record,
    item_of,
    name_of,
    part_of,
    places_of,
    readings_at,
    value_in,
    written_at,
)
from cotejar.readers.learnt.tagger import Stretch, Tag
from cotejar.schema.schema import Field, Schema
from cotejar.schema.shapes import Path, field_name, is_among
from cotejar.text.folding import Folded

# A field is copied if this share of its values stand in their texts.
_STATED = 0.6
_NAMED = 0.9
# Any other is a choice among the labels' values, if these come back this often.
_USES_OF_A_CHOICE, _COME_BACK = 2, 0.8
_MOST_CHOICES = 300
_SHARED = 0.8
_KINDS_OF_FORMAT: dict[str | None, list[SlotKind]] = {"date": ["date"], "time": ["time"], "date-time": ["date", "time"]}
_AFTER_MINUTES = re.compile(r"\d\d:\d\d(:\d\d)?(?:\.\d+)?(.*)")
_USES_OF_A_SPELLING = 2
_WORDS_OR_A_SIGN, _ABBREVIATION = re.compile(r"(?:[^\W\d_]| )+|\W"), re.compile("[A-Z]{1,4}")
# A line or a sentence between two values sets them as far apart as this many words.
_BREAK = 6


class _Filled(NamedTuple):
    label: Label
    page: Page
    path: Path
    value: Any


def filled_in(label: Label, schema: Schema) -> Iterator[tuple[Pattern, Path, Any]]:
    """Its scalars and its lists, parents first. Each path starts at the list of records."""

    def within(value: Any, pattern: Pattern, path: Path) -> Iterator[tuple[Pattern, Path, Any]]:
        if isinstance(value, dict):
            for key, inner in value.items():
                yield from within(inner, (*pattern, key), (*path, key))
        elif value is not None:
            yield pattern, path, value
            if isinstance(value, list):
                ordered = schema.field_at(in_record(pattern)).ordered
                for at, inner in enumerate(value):
                    yield from within(inner, (*pattern, at if ordered else None), (*path, at))

    for number, record in enumerate(label.records):
        yield from within(record, RECORD, (number,))


def make_plan(labels: Sequence[Label], pages: Sequence[Page], schema: Schema, many: bool) -> Plan:
    found: dict[Pattern, list[_Filled]] = defaultdict(list)
    for label, page in zip(labels, pages, strict=True):
        for pattern, path, value in filled_in(label, schema):
            found[pattern].append(_Filled(label, page, path, value))
    for name, declared in schema.fields.items():
        # A choice is known by its name, and a value of any other kind may yet turn up.
        if not declared.kinds & {"array", "object"} and not declared.derived and (name,) not in schema.added:
            found.setdefault((*RECORD, name), [])
    plan = Plan(many, [], [ChoiceQuestion(TEXT, (False, True))], [], {})
    for pattern, uses in found.items():
        scalars = [use for use in uses if not isinstance(use.value, list)]
        if not _is_declared(pattern, schema):
            plan.unlearnt[str(pattern[1])] = "open_keys"
        elif (scalars or not uses) and (obstacle := _plan_field(plan, pattern, scalars, schema)):
            plan.unlearnt[name_of(pattern)] = obstacle
        elif item_of(pattern) != pattern:
            field = schema.field_at(in_record(pattern))
            is_listed = bool(uses) and not scalars and (not field.nullable or any(use.value == [] for use in uses))
            plan.blanks.append((pattern, [] if is_listed else None))
    _leave_unplaceable(plan, labels)
    for question in filter(plan.is_of_whole_text, plan.questions):
        question.blend = USUAL_BLEND
    known = {name: [one for label in labels if name in label.fields for one in label.records] for name in schema.fields}
    for slot in plan.slots:
        records = known.get(str(slot.pattern[1]), [])
        field = schema.field_at(in_record(slot.pattern))
        is_optional = field.nullable or not field.required or slot.default is not None or slot.kind == "time"
        slot.always = not is_optional and len(found[slot.pattern]) == len(records) > 0
    plan.blank_is_none = bool(plan.slots) and not any(
        records and all(record.get(name) is not None for record in records) for name, records in known.items()
    )
    return plan


def _is_declared(pattern: Pattern, schema: Schema) -> bool:
    path = in_record(pattern)
    return all(isinstance(step, int) or step in schema.keys_at(path[:at]) for at, step in enumerate(path))


def _plan_field(plan: Plan, pattern: Pattern, uses: list[_Filled], schema: Schema) -> Obstacle | None:
    field = schema.field_at(in_record(pattern))
    item, shared = item_of(pattern), _is_shared(pattern, uses)
    options = field.choices or ((False, True) if field.kinds == {"boolean"} else None)
    if options is None and not field.derived:
        default = next(iter(field.defaults), None)
        kinds = _kinds_of(field, [use.value for use in uses])
        if not uses or _share_stated([use for use in uses if use.value != default] or uses, kinds[0]) >= _STATED:
            plan.slots += [
                SpanSlot(pattern, kind, shared, default=default, suffix=_suffix(uses, kind)) for kind in kinds
            ]
            return None
    elif options and uses and item != pattern and plan.repeats(item) and _share_stated(uses, "named") >= _NAMED:
        plan.slots.append(SpanSlot(pattern, "named", shared))
        return None
    if options is None:
        counts = Counter(use.value for use in uses)
        options = tuple(value for value, count in counts.items() if count >= _USES_OF_A_CHOICE)
        if sum(counts[value] for value in options) < _COME_BACK * len(uses) or not 0 < len(options) <= _MOST_CHOICES:
            return "derived" if field.derived else "not_stated"
    values = [use.value for use in uses]
    taken = [option for option in options if is_among(option, values)]
    untaught = tuple(one for one in options if isinstance(one, str) and len(one) > 1 and one not in taken)
    if item == pattern:
        plan.questions += [ChoiceQuestion(pattern[:-1], (False, True), False, member, untaught) for member in taken]
    else:
        may_lack = field.nullable or not field.required or isinstance(pattern[-2], str)
        question = ChoiceQuestion(pattern, (*options, *[None] * may_lack), shared, None, untaught)
        question.is_tagged = len(options) <= MANY_CHOICES or plan.repeats(item)
        plan.questions.append(question)
    return None


def _kinds_of(field: Field, values: list[Any]) -> list[SlotKind]:
    """Those of most of its values or, with no values, those that the schema declares."""
    if not values:
        return _KINDS_OF_FORMAT.get(field.format, ["text"] if "string" in field.kinds else ["number"])
    kinds: list[SlotKind] = ["number", "date", "time"]
    usual = [kind for kind in kinds if 2 * sum(part_of(value, kind) is not None for value in values) > len(values)]
    return usual or ["text"]


def _share_stated(uses: list[_Filled], kind: SlotKind) -> float:
    return sum(bool(places_of(use.value, kind, use.page)) for use in uses) / len(uses)


def _suffix(uses: list[_Filled], kind: SlotKind) -> str:
    found = (_AFTER_MINUTES.search(use.value) for use in uses if kind == "time" and isinstance(use.value, str))
    counts = Counter(":00" * bool(match[1]) + match[2] for match in found if match)
    return counts.most_common(1)[0][0] if counts else ""


def _is_shared(pattern: Pattern, uses: list[_Filled]) -> bool:
    """Whether the items of one list nearly always have the same value."""
    depth = len(item_of(pattern))
    lists = {
        (id(use.page), use.path[: depth - 1]): value_in(list(use.label.records), use.path[: depth - 1]) for use in uses
    }
    values = ([repr(value_in(item, pattern[depth:])) for item in items] for items in lists.values())
    agree = [len(set(own)) == 1 for own in values if len(own) > 1]
    return item_of(pattern) != pattern and bool(agree) and sum(agree) >= _SHARED * len(agree)


def _leave_unplaceable(plan: Plan, labels: Sequence[Label]) -> None:
    """Items are told apart by their spans, so a list whose items have none can't be read."""
    plan.many &= bool(plan.slots) or any(len(label.records) > 1 for label in labels)
    for question in plan.questions[1:]:
        if plan.repeats(item := item_of(question.pattern)) and not plan.slots_within(item):
            plan.unlearnt[name_of(question.pattern)] = "no_place"


@dataclass(slots=True, eq=False)
class _Wanted:
    path: Path
    slot: int
    value: Any
    candidates: list[Stretch]
    # The path of its list's item; None for a value that the text has once.
    item: Path | None
    places: list[Stretch] = field(default_factory=list)
    # Its place is also an earlier item's.
    borrowed: bool = False


class Placement:
    def __init__(self, label: Label, page: Page, plan: Plan, schema: Schema) -> None:
        self.label, self.page, self._plan = label, page, plan
        self._wanted = list(self._wanted_values(schema))
        self._owners: dict[int, _Wanted] = {}
        # The surest first, since they narrow down the rest.
        waiting = sorted(self._wanted, key=lambda one: (len(one.candidates), -len(str(one.value))))
        for one in waiting:
            if len(one.candidates) == 1:
                self._take(one, self._free(one))
        self._place_items([one for one in waiting if one.item is not None and len(one.candidates) > 1])
        for one in waiting:
            if not one.places:
                self._place_last(one)

    @property
    def unplaced(self) -> list[tuple[Path, Cause]]:
        """Each path is within a record."""
        undated = self.page.source.needs_reference_date
        return [
            (one.path[1:], "overlaps" if one.candidates else "needs_reference_date" if is_day else "not_in_text")
            for one in self._wanted
            if not one.places
            for is_day in [undated and self._plan.slots[one.slot].kind == "date"]
        ]

    @property
    def unstated(self) -> set[str]:
        return {field_name(path) for path, cause in self.unplaced if cause == "not_in_text"}

    def marked(self) -> Marked:
        plan, label, whole = self._plan, self.label, (0, len(self.page.words))
        marked = Marked(self.page.encoding.vectors, self.page.keys, weight=label.weight)
        marked.answers[whole] = {HOLDS_A_RECORD: bool(label.records)}
        if not label.records:
            # Another kind of text may well hold a day or a place. It is the first question that tells it apart.
            marked.unknown = set(range(len(plan.slots)))
            return marked
        marked.unknown = {one.slot for one in self._wanted if not one.places}
        marked.unknown |= {at for at, slot in enumerate(plan.slots) if slot.pattern[1] not in label.fields}
        taught = [one for one in self._wanted if one.slot not in marked.unknown and not one.borrowed]
        marked.spans = [(one.slot, one.places) for one in taught]
        for item, value, own, around in self._items(RECORD, (), label.records, whole):
            for at, question in enumerate(plan.questions):
                if at and item_of(question.pattern) == item and question.pattern[1] in label.fields:
                    answer = value_in(value, question.pattern[len(item) :])
                    answer = answer if question.member is None else is_among(question.member, answer or ())
                    if is_among(answer, question.options):
                        asked = marked.answers.setdefault(around if question.shared else own, {})
                        asked[at] = question.options.index(answer)
        return marked

    def note_steps(self, plan: Plan) -> None:
        lists: dict[tuple[Pattern, Path], dict[int | str, list[Tag]]] = defaultdict(lambda: defaultdict(list))
        for one, tag in self._tags():
            pattern = self._plan.slots[one.slot].pattern
            for at, step in enumerate(pattern):
                if step is None and self._plan.repeats(pattern[: at + 1]):
                    lists[pattern[: at + 1], one.path[:at]][one.path[at]].append(tag)
        for (item, _), groups in lists.items():
            note_steps(plan, item, list(groups.values()), self.page)

    def found(self) -> Iterator[tuple[int, Any, Stretch]]:
        return ((one.slot, one.value, one.places[0]) for one in self._wanted if one.places)

    def _wanted_values(self, schema: Schema) -> Iterator[_Wanted]:
        for pattern, path, value in filled_in(self.label, schema):
            for at, slot in enumerate(self._plan.slots):
                if slot.pattern == pattern and not isinstance(value, list):
                    candidates = places_of(value, slot.kind, self.page)
                    is_midnight = slot.kind == "time" and "T00:00" in str(value)
                    if candidates or not (value == slot.default or is_midnight):
                        item = None if at in self._plan.single else path[: len(item_of(pattern))]
                        yield _Wanted(path, at, value, candidates, item)

    def _free(self, one: _Wanted) -> list[Stretch]:
        return [place for place in one.candidates if self._owners.keys().isdisjoint(range(*place))]

    def _take(self, one: _Wanted, places: list[Stretch]) -> None:
        one.places = places
        self._owners.update((word, one) for place in places for word in range(*place))

    def _place_items(self, waiting: list[_Wanted]) -> None:
        """Each value goes to its place nearest the rest of its item, the closest pairs first."""
        settled: dict[Path | None, list[Stretch]] = defaultdict(list)
        for one in self._wanted:
            settled[one.item] += one.places
        for one in waiting:
            if not settled[one.item]:
                self._take(one, self._free(one)[:1])
                settled[one.item] += one.places
        pairs = (
            (min(self._distance(place, other) for other in settled[one.item]), place, at)
            for at, one in enumerate(waiting)
            if settled[one.item] and not one.places
            for place in one.candidates
        )
        for _, place, at in sorted(pairs):
            if not waiting[at].places and place in self._free(waiting[at]):
                self._take(waiting[at], [place])

    def _place_last(self, one: _Wanted) -> None:
        """A value that stands several times may be any of them: the fit finds out which."""
        if one.item is None:
            rivals = (other for other in self._wanted if other is not one and not other.places)
            free, contested = self._free(one), {place for other in rivals for place in other.candidates}
            self._take(one, free[:1] if contested.intersection(free) else free)
        else:
            owners = (self._owners.get(start) for start, _ in one.candidates)
            alike = [other for other in owners if other and (other.slot, other.value) == (one.slot, one.value)]
            one.places, one.borrowed = alike[0].places if alike else [], True

    def _distance(self, one: Stretch, other: Stretch) -> int:
        between = range(min(one[1], other[1]), max(one[0], other[0]) + 1)
        return len(between) + _BREAK * sum(self.page.opens(at) for at in between if at < len(self.page.words))

    def _tags(self) -> Iterator[tuple[_Wanted, Tag]]:
        for one in self._wanted:
            if one.places and not one.borrowed and not self._plan.slots[one.slot].shared:
                yield one, Tag(*one.places[0], one.slot, None)

    def _items(
        self, item: Pattern, path: Path, values: Sequence[Any], around: Stretch
    ) -> Iterator[tuple[Pattern, Any, Stretch, Stretch]]:
        """Each item at or under this list that has a place, with its words and those of what holds it."""
        groups = defaultdict(list)
        for one, tag in self._tags():
            if one.path[: len(path)] == path:
                groups[int(one.path[len(path)])].append(tag)
        order = sorted(groups, key=lambda at: min(groups[at])) if len(values) > 1 else [0]
        asked = (question.pattern for question in self._plan.questions if question.pattern[: len(item)] == item)
        inner = {pattern[: pattern.index(None, len(item)) + 1] for pattern in asked if None in pattern[len(item) :]}
        for at, own in zip(order, stretches([groups[at] for at in order], around, self.page), strict=False):
            yield item, values[at], own, around
            for below in sorted(inner, key=str):
                steps = tuple(step for step in below[len(item) :] if step is not None)
                if isinstance(listed := value_in(values[at], steps), list) and listed:
                    yield from self._items(below, (*path, at, *steps), listed, own)


def learn_habits(plan: Plan, placements: Sequence[Placement]) -> None:
    """Note in the plan how the labels divide items, spell values and settle doubts."""
    spellings: dict[tuple[int, str], Counter[str]] = defaultdict(Counter)
    for placement in placements:
        placement.note_steps(plan)
        page = placement.page
        for at, value, place in placement.found():
            slot = plan.slots[at]
            slot.takes_denied |= bool(page.denied[place[0]])
            if slot.kind == "number":
                slot.takes_codes = max(slot.takes_codes, code_likeness(place, page))
            if slot.kind == "text":
                spellings[at, Folded(written_at(place, page)).plain][value] += 1
            elif slot.kind != "named" and len(readings := readings_at(place, slot.kind, page)) > 1:
                counts = slot.habits.setdefault(doubt_between(readings, page), [0] * len(readings))
                if (taken := part_of(value, slot.kind)) in readings:
                    counts[readings.index(taken)] += 1
    for (at, written), values in spellings.items():
        value, count = values.most_common(1)[0]
        # Only inflections and abbreviations, such as "GBP" for "£": a name, a number or an address is never kept.
        is_word = _WORDS_OR_A_SIGN.fullmatch(written) and (value.islower() or _ABBREVIATION.fullmatch(value))
        if is_word and count >= _USES_OF_A_SPELLING and Folded(value).plain != written:
            plan.slots[at].spellings[written] = value
