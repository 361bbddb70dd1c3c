"""Turns a flat schema and a text into a form for the embedded model, which is too small to be left to write JSON."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from cotejar.core.form import HAS_NONE, HAS_RECORD, NULL, TEXT_LINE, Blank, Form, Option, Scalar, Span
from cotejar.core.model import Message, Request
from cotejar.records.checks.grounding import ground
from cotejar.records.readers.form.primer import primer
from cotejar.records.task import Example, Task
from cotejar.schemas.schema import Field
from cotejar.text.source import Source

_NUMBERS = frozenset({"integer", "number"})
_REWRITTEN_FORMATS = ("date", "time", "date-time", "duration")
# The odds of a choice that the text names, and of one that it doesn't where the examples name theirs.
_NAMED, _NAMED_AS_USUAL, _UNNAMED_AGAINST_HABIT = 3.0, 30.0, 0.03
_HABIT = 0.7
_TAKEN_NUMBER = 0.02
_MOST_PLACES = 3
_WORD = re.compile(r"\w+(?:(?<=\d)[:/.,]\d\w*)*|[^\w\s]")
_JOINER = r"(?:y|e|and|&|\+|plus|también|además|also)\s"
_CLAUSE_BREAK = re.compile(rf"(?:[.,;!?](?:\s|$)|\n|\s(?={_JOINER}))(?:{_JOINER}|[-*•]\s)*", re.IGNORECASE)

# With fewer examples of a record than this, or none of a text without one, the primer goes first.
_ENOUGH_EXAMPLES = 3


@dataclass(frozen=True, slots=True)
class _Plan:
    """What all the forms of a task share."""

    fields: dict[str, Field]  # in the order of asking
    named_by_habit: frozenset[str]
    opening: tuple[Message, ...]


def form_request(task: Task, text: str, max_output_tokens: int) -> Request | None:
    """None where the task needs values that can't be chosen: lists, nested objects, dates or derived text."""
    plan = _plan(task)
    if plan is None:
        return None
    lines = _spaced(text)
    source = Source(lines.replace("\n", " "))
    blanks = tuple(_blank(task, plan, name, source) for name in plan.fields)
    form = Form(blanks, tuple(word.span() for word in _WORD.finditer(lines)), tuple(_clauses(lines)))
    return Request((*plan.opening, Message("user", source.text)), max_output_tokens, form=form)


def has_form(task: Task) -> bool:
    return _plan(task) is not None


@lru_cache(maxsize=8)
def _plan(task: Task) -> _Plan | None:
    if (
        task.many
        or "properties" not in task.schema.decoding
        or not all(map(_can_be_chosen, task.schema.fields.values()))
    ):
        return None
    fields = _in_turn(task)
    habits = frozenset(name for name, field in fields.items() if _is_named_by_habit(task, name, field))
    with_record = sum(bool(example.records) for example in task.examples)
    needs_primer = with_record < _ENOUGH_EXAMPLES or with_record == len(task.examples)
    return _Plan(fields, habits, (*(_turns(primer()) if needs_primer else ()), *_turns(task)))


def _turns(task: Task) -> tuple[Message, Message]:
    fields = _in_turn(task)
    examples = "".join(_filled_in(example, fields) for example in task.examples)
    return Message("user", _heading(task, fields)), Message("assistant", examples)


def _in_turn(task: Task) -> dict[str, Field]:
    return dict(sorted(task.schema.fields.items(), key=lambda item: _turn(item[1])))


def _can_be_chosen(field: Field) -> bool:
    if field.choices is not None:
        return all(isinstance(choice, str | int | float) for choice in field.choices)
    if field.kinds == {"boolean"}:
        return True
    is_text = field.kinds == {"string"} and field.format not in _REWRITTEN_FORMATS
    return not field.derived and (is_text or _is_number(field))


def _is_number(field: Field) -> bool:
    return field.choices is None and bool(field.kinds) and field.kinds <= _NUMBERS


def _is_needed(field: Field) -> bool:
    return field.required and not field.nullable


def _turn(field: Field) -> int:
    """What is sure to be there goes first, and takes its words out of the way of what may not be."""
    if field.kinds == {"boolean"}:
        return 6
    if field.choices is not None:
        return 0 if _is_needed(field) else 5
    if _is_number(field):
        return 1 if _is_needed(field) else 4
    return 2 if _is_needed(field) else 3


def _is_named_by_habit(task: Task, name: str, field: Field) -> bool:
    """Whether the examples show that an optional choice is made in its own words."""
    if field.choices is None or _is_needed(field):
        return False
    named = [
        bool(Source(example.text).find_text(_written(record[name])))
        for example in task.examples
        for record in example.records
        if record[name] is not None
    ]
    return bool(named) and sum(named) >= _HABIT * len(named)


def _heading(task: Task, fields: dict[str, Field]) -> str:
    about = " ".join(
        f"{task.schema.json[key]}".rstrip(".") + "." for key in ("title", "description") if key in task.schema.json
    )
    lines = [f"- {_spaced(name)}: {_meaning(field)}".rstrip() for name, field in fields.items()]
    rule = (
        "For each text, say whether it has a record and fill in its fields. "
        f"Copy values word for word from the text. Write {NULL} for what the text doesn't state."
    )
    return "\n\n".join(filter(None, [rule, about, "\n".join(lines), task.instructions]))


def _meaning(field: Field) -> str:
    if field.choices is not None:
        kind = f"One of: {', '.join(map(_written, field.choices))}."
    else:
        kind = "A number." if _is_number(field) else "true or false." if field.kinds == {"boolean"} else ""
    return f"{field.description or ''} {kind}".strip()


def _filled_in(example: Example, fields: dict[str, Field]) -> str:
    source = Source(" ".join(example.text.split()))
    lines = [f"{TEXT_LINE.format(source.text)} {HAS_RECORD if example.records else HAS_NONE}"]
    for record in example.records:
        for name, field in fields.items():
            # A number is shown as the text spells it, since copying is easier than converting.
            match = source.find_number(record[name]) if _is_number(field) and record[name] is not None else None
            lines.append(
                f"{_spaced(name)}: {source.text[match.start : match.end] if match else _written(record[name])}"
            )
    return "\n".join(lines) + "\n\n"


def _blank(task: Task, plan: _Plan, name: str, source: Source) -> Blank:
    field = plan.fields[name]
    blank = Blank(name, _spaced(name), (), required=_is_needed(field))
    nothing = Option(NULL, None)
    if field.kinds == {"boolean"}:
        flags = [Option(_written(flag), flag, _flag_places(task, name, flag, source), _NAMED) for flag in (True, False)]
        # A flag that can't be null is false when nothing mentions it.
        return replace(blank, options=(*flags, replace(flags[1], written=NULL) if blank.required else nothing))
    if field.choices is not None:
        odds = (_NAMED_AS_USUAL, _UNNAMED_AGAINST_HABIT) if name in plan.named_by_habit else (_NAMED, 1.0)
        choices = [Option(_written(one), one, _places(_written(one), source), *odds) for one in field.choices]
        return replace(blank, options=(*choices, nothing))
    if _is_number(field):
        return replace(blank, options=(*_numbers(source, blank.required), nothing), quotes=True)
    return replace(blank, options=(nothing,), copies=True, quotes=True)


def _numbers(source: Source, required: bool) -> Iterator[Option]:
    places: dict[Scalar, list[Span]] = {}
    for start, end, value in source.numbers:
        # "a table" counts nothing, unless something has to be counted.
        if not required and source.text[start:end].lower() in ("a", "an"):
            continue
        places.setdefault(int(value) if value == value.to_integral_value() else float(value), []).append((start, end))
    for number, spans in places.items():
        for written in dict.fromkeys([*(source.text[start:end] for start, end in spans), _written(number)]):
            yield Option(written, number, tuple(spans), unstated=_TAKEN_NUMBER)


def _places(choice: str, source: Source) -> tuple[Span, ...]:
    places: list[Span] = []
    # "A" or "M" would find any article or initial.
    while len(choice) > 1 and len(places) < _MOST_PLACES and (match := source.find_text(choice)):
        places.append((match.start, match.end))
        source = Source(source.text[: match.start] + "|" * (match.end - match.start) + source.text[match.end :])
    return tuple(places)


def _flag_places(task: Task, name: str, flag: bool, source: Source) -> tuple[Span, ...]:
    return tuple((match.start, match.end) for match in ground({name: flag}, task.schema, source).found.values())


def _clauses(text: str) -> Iterator[Span]:
    start = 0
    for mark in _CLAUSE_BREAK.finditer(text):
        yield start, mark.end()
        start = mark.end()
    if start < len(text):
        yield start, len(text)


def _spaced(text: str) -> str:
    return re.sub(r"\s+", lambda space: "\n" if "\n" in space[0] else " ", text.strip())


def _written(value: Any) -> str:
    return " ".join(value.split()) if isinstance(value, str) else json.dumps(value)
