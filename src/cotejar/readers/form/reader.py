"""The form reader. It turns a schema and a text into a form, since a small model can't be left to write JSON."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import time, timedelta, timezone
from functools import lru_cache
from itertools import chain, pairwise, repeat
from typing import Any

from cotejar.checks.decide import Reading
from cotejar.checks.draft import ground
from cotejar.jsoncut.continuation import ask_json
from cotejar.ledger.crashes import marked
from cotejar.model import Message, Model, Reply, Request
from cotejar.readers.form import form
from cotejar.readers.form.form import NULL, Alternative, Blank, Part, Scalar
from cotejar.readers.form.prompt import NoForm, Slot, every, is_number, opening, slots_of, spaced, written
from cotejar.readers.model import STEP, ModelReader
from cotejar.readers.remainder import Remainder
from cotejar.schema.shapes import Path
from cotejar.task import Task
from cotejar.text.folding import Match, Span
from cotejar.text.message import Text
from cotejar.text.source import Source
from cotejar.text.times import WrittenTime
from cotejar.util.values import json_number

# The odds of a choice that the text names, and of one that it doesn't where the examples name theirs.
_NAMED, _NAMED_AS_USUAL, _UNNAMED_AGAINST_HABIT = 3.0, 30.0, 0.03
_HABIT = 0.7
_TAKEN_NUMBER = 0.02
_MOST_PLACES = _NEAREST_TIMES = 3
_WORD = re.compile(r"\w+(?:(?<=\d)[:/.,]\d\w*)*|[^\w\s]")
_CLAUSE_BREAK = r"(?:[.,;!?](?:\s|$)|\n|\s(?={0}))(?:{0}|[-*•]\s)*".format(r"(?:<form.joiners>|[&+])\s")
_CLOCK_QUESTION = "as HH:MM on the 24-hour clock"


class FormReader(ModelReader):
    """It chooses each value, so it has no fault of form to mend."""

    is_peer_of_learnt = True

    def __init__(self, task: Task, model: Model) -> None:
        super().__init__(task, model)
        if task.min_confidence is None:
            self.threshold = model.traits.form_threshold

    @marked
    def request(self, task: Task, text: Text, rest: Remainder | None = None) -> Request:
        return form_request(task, text, self.model.max_output_tokens, rest)

    async def _ask(self, blank: Reading) -> Reading:
        answer = await ask_json(self.model, self.request(blank.task, blank.source.origin, blank.rest), step=STEP)
        return self.drafted(blank, answer.reply)

    def _confidences(self, records: list[dict[str, Any]], reply: Reply) -> list[dict[Path, float]]:
        """`filling.py` says what the reply's pieces are.

        Doubt that the text has no further record falls on the last, so that a person sees the text.
        """
        chances = (math.exp(min(0.0, logprob)) for _, logprob in reply.logprobs)
        found: list[dict[Path, float]] = [{} for _ in records]
        for path, chance in zip(chain(_paths(records, ()), repeat(())), chances, strict=False) if records else ():
            own = found[int(path[0]) if path else -1]
            own[path[1:]] = min(chance, own.get(path[1:], 1.0))
        return found


def form_request(task: Task, text: Text, max_output_tokens: int, rest: Remainder | None = None) -> Request:
    slots, habits, turns = _plan(task)
    lines = spaced(text.text)
    source = Source(lines.replace("\n", " "))
    dated = Source.of(replace(text, text=source.text, parts=(), doubts=()))
    parts = tuple(_part(task, habits, slot, source, dated) for slot in slots)
    if rest:
        # The examples stay whole, since the model reads them once for all the texts.
        parts = tuple(_narrowed(part, slot, rest, task, dated) for part, slot in zip(parts, slots, strict=True))
    words = tuple(word.span() for word in _WORD.finditer(lines))
    breaks = (mark.end() for mark in dated.lexicon.regex(_CLAUSE_BREAK, re.IGNORECASE).finditer(lines))
    clauses = tuple(pairwise(sorted({0, *breaks, len(lines)})))
    whole = (form.ManyForm if task.many else form.Form)(parts, words, clauses)
    return Request((*turns, Message("user", source.text)), max_output_tokens, form=whole)


def has_form(task: Task) -> bool:
    try:
        slots_of(task.schema)
    except NoForm:
        return False
    return True


@lru_cache(maxsize=8)
def _plan(task: Task) -> tuple[tuple[Slot, ...], set[Path], tuple[Message, ...]]:
    """What all the forms of a task share: its slots, the choices that are named by habit, and the opening."""
    slots = slots_of(task.schema)
    return slots, {slot.path for slot in every(slots) if _is_named_by_habit(task, slot)}, opening(task)


def _is_named_by_habit(task: Task, slot: Slot) -> bool:
    """Whether the examples show that an optional choice is made in its own words."""
    if slot.field.choices is None or slot.is_needed:
        return False
    named = [
        bool(Source(example.text).find_text(written(leaf.value)))
        for example in task.examples
        for record in example.records
        for leaf in task.schema.leaves(record)
        if tuple(step if isinstance(step, str) else 0 for step in leaf.path) == slot.path
    ]
    return bool(named) and sum(named) >= _HABIT * len(named)


def _part(task: Task, habits: set[Path], slot: Slot, source: Source, dated: Source) -> Part:
    """`dated` is `source` with its reference date and notation, which only dates and numbers have a use for."""
    name, label, required, field = slot.name, slot.label, slot.is_needed, slot.field
    inner = tuple(_part(task, habits, one, source, dated) for one in slot.inner)
    nothing = Alternative(NULL, None)
    match slot.kind:
        case "record":
            return form.Group(name, label, inner, required)
        case "list":
            return form.Series(name, label, inner[0], required)
        case "free":
            return form.FreeBlank(name, label, (nothing,), required=required, is_number=is_number(field))
        case "date":
            # Only those that the checks will find in the text.
            readings = tuple(one for one in _dates(str(field.format), dated) if dated.find_date(str(one.value)))
            day = "as YYYY-MM-DD" + (f", today being {dated.reference_date}" if dated.reference_date else "")
            questions = {"date": (day,), "time": (_CLOCK_QUESTION,)}.get(str(field.format), (day, _CLOCK_QUESTION))
            return form.DateBlank(name, label, (nothing,), True, True, required, readings, questions)
        case "flag":
            flags = [
                Alternative(written(one), one, _flag_places(task, slot, one, source), _NAMED) for one in (True, False)
            ]
            # A flag that can't be null is false when nothing mentions it.
            unsaid = replace(flags[1], written=NULL) if required else nothing
            return Blank(name, label, (*flags, unsaid), required=required)
        case "choice":
            odds = (_NAMED_AS_USUAL, _UNNAMED_AGAINST_HABIT) if slot.path in habits else (_NAMED, 1.0)
            choices = [
                Alternative(written(one), one, _places(written(one), source), *odds) for one in field.choices or ()
            ]
            return Blank(name, label, (*choices, nothing), required=required)
        case "number":
            return Blank(name, label, (*_numbers(source, dated, required), nothing), quotes=True, required=required)
    return Blank(name, label, (nothing,), copies=True, quotes=True, required=required)


def _narrowed(part: Part, slot: Slot, rest: Remainder, task: Task, dated: Source) -> Part:
    if not isinstance(part, Blank):
        return part
    if listed := rest.shortlists.get(part.name):
        return replace(part, options=tuple(one for one in part.options if one.value is None or one.value in listed))
    if part.name not in rest.kept:
        return part
    value = rest.kept[part.name]
    places = tuple(match.span for match in ground({part.name: value}, task.schema, dated).found.values())
    is_copied = places and slot.kind in ("number", "date")
    shown = dated.text[slice(*places[0])] if is_copied else written(value)
    return form.GivenBlank(part.name, part.label, (Alternative(shown, value, places),))


def _numbers(source: Source, dated: Source, required: bool) -> Iterator[Alternative]:
    places: dict[Scalar, list[Span]] = {}
    for start, end, value in dated.settled(source.numbers):
        # "a table" counts nothing, unless something has to be counted.
        if not required and source.text[start:end].lower() in dated.lexicon.words("form.articles"):
            continue
        places.setdefault(json_number(value), []).append((start, end))
    for number, spans in places.items():
        for spelling in dict.fromkeys([*(source.text[start:end] for start, end in spans), written(number)]):
            yield Alternative(spelling, number, tuple(spans), unstated=_TAKEN_NUMBER)


def _dates(kind: str, source: Source) -> Iterator[Alternative]:
    """Every date, time or both in the text, as the format `kind` spells it."""

    def clocks(clock: WrittenTime) -> Iterator[tuple[time, str]]:
        offsets = source.zones_at(Match(clock.start, clock.end))
        zone = timezone(timedelta(minutes=offsets[0])) if len(offsets) == 1 else None
        return ((reading, str(reading.replace(tzinfo=zone))) for reading in clock.readings)

    times = source.times
    if kind == "time" or (kind == "date-time" and source.reference_date and not source.dates):
        said, spelt = ("", "") if kind == "time" else (f"{source.reference_date} ", f"{source.reference_date}T")
        for at in times:
            yield from (Alternative(f"{said}{one:%H:%M}", spelt + iso, (at[:2],)) for one, iso in clocks(at))
        return
    for stated in source.settled_dates:
        for day in stated.readings:
            if kind == "date":
                yield Alternative(f"{day}", f"{day}", (stated[:2],))
                continue
            yield Alternative(f"{day} 00:00", f"{day}T00:00:00", (stated[:2],))
            for at in sorted(times, key=lambda at: abs(at.start - stated.start))[:_NEAREST_TIMES]:
                places = (stated[:2], at[:2])
                yield from (Alternative(f"{day} {one:%H:%M}", f"{day}T{iso}", places) for one, iso in clocks(at))


def _places(choice: str, source: Source) -> tuple[Span, ...]:
    places: list[Span] = []
    # "A" or "M" would find any article or initial.
    while len(choice) > 1 and len(places) < _MOST_PLACES and (match := source.find_text(choice)):
        places.append(match.span)
        source = Source(source.text[: match.start] + "|" * (match.end - match.start) + source.text[match.end :])
    return tuple(places)


def _flag_places(task: Task, slot: Slot, flag: bool, source: Source) -> tuple[Span, ...]:
    record: object = flag
    for step in reversed(slot.path):
        record = {step: record} if isinstance(step, str) else [record]
    return tuple(match.span for match in ground(record, task.schema, source).found.values())


def _paths(value: object, path: Path) -> Iterator[Path]:
    """The place that each piece speaks of."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _paths(inner, (*path, name))
        return
    for index, item in enumerate(value) if isinstance(value, list) else ():
        yield (*path, index)
        yield from _paths(item, (*path, index))
    yield path
