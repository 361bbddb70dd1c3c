"""Fills in the parts of a form, be they values, records or lists, and spells them as JSON.

The JSON comes in pieces, each with the model's confidence: one for every value, and in a list one before every item
and one that closes it.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from cotejar.core.form import FIRST_LINE, HAS_NONE, HAS_RECORD, NEXT_LINE, Blank, Group, Part, Series, Span, overlaps
from cotejar.models.local.reader import Reader
from cotejar.models.local.second_look import reassign, weigh_flag

Piece = tuple[str, float]


@dataclass(frozen=True, slots=True)
class _Item:
    pieces: list[Piece]
    places: list[Span]

    @property
    def text(self) -> str:
        return "".join(text for text, _ in self.pieces)


async def members(reader: Reader, parts: Sequence[Part]) -> list[Piece]:
    """A record, less its opening brace."""
    inner: dict[Part, list[Piece]] = {}
    for part in parts:
        if not isinstance(part, Blank):
            inner[part] = await _value(reader, part)
        elif part not in reader.record:
            await settle(reader, part)
    await reassign(reader, [part for part in parts if isinstance(part, Blank)])
    pieces: list[Piece] = []
    for part in parts:
        name, ending = json.dumps(part.name, ensure_ascii=False), "}" if part is parts[-1] else ", "
        pieces += _between(f"{name}: ", inner.get(part) or await _value(reader, part), ending)
    return pieces


async def items(reader: Reader, series: Series, first_chance: float | None = None) -> list[Piece]:
    """`first_chance` is that of a first item, where the model has been asked already."""
    pieces: list[Piece] = []
    earlier: list[_Item] = []
    # Items may share words with each other, as two orders do their customer, but not with the record around them.
    around = [*reader.places]
    while True:
        question = (NEXT_LINE if earlier else FIRST_LINE).format(series.label)
        known = None if earlier else first_chance
        chance = known or await reader.chance_of(question)
        if chance < 0.5:
            break
        inner = reader.for_item(around)
        inner.lines += [] if known else [f"{question} {HAS_RECORD}"]
        item = _Item(await _value(inner, series.item), inner.places)
        # The list then ends against the model's word, and is as doubtful as that word was sure.
        if not _is_new(item, earlier):
            break
        pieces += [(", " if earlier else "[", chance), *item.pieces]
        earlier.append(item)
        reader.lines = inner.lines
        reader.places += inner.places
    reader.lines.append(f"{question} {HAS_NONE}")
    return [*pieces, ("]" if earlier else "[]" if series.required else "null", 1 - chance)]


async def _value(reader: Reader, part: Part) -> list[Piece]:
    if isinstance(part, Series):
        return await items(reader, part)
    if isinstance(part, Group):
        return await _record(reader, part)
    if part not in reader.record:
        await settle(reader, part)
    chosen = reader.record[part]
    return [(json.dumps(chosen.choice.value, ensure_ascii=False), chosen.confidence)]


async def settle(reader: Reader, blank: Blank) -> None:
    chosen = await reader.read(blank)
    is_flag = blank.required and isinstance(chosen.choice.value, bool)
    reader.enter(blank, await weigh_flag(reader, blank, chosen) if is_flag else chosen)


async def _record(reader: Reader, group: Group) -> list[Piece]:
    chance = 1.0
    if not group.required:
        question = FIRST_LINE.format(group.label)
        chance = await reader.chance_of(question)
        reader.lines.append(f"{question} {HAS_NONE if chance < 0.5 else HAS_RECORD}")
        if chance < 0.5:
            return [("null", 1 - chance)]
    (text, confidence), *rest = await members(reader, group.parts)
    return [("{" + text, min(chance, confidence)), *rest]


def _is_new(item: _Item, earlier: Sequence[_Item]) -> bool:
    """It has words of its own, or where it has none at all, a value of its own."""
    if item.places:
        seen = [place for one in earlier for place in one.places]
        return not all(overlaps(place, seen) for place in item.places)
    return _holds_something(json.loads(item.text)) and all(item.text != one.text for one in earlier)


def _holds_something(value: object) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_something, value.values() if isinstance(value, dict) else value))
    return value is not None and value is not False


def _between(opening: str, pieces: list[Piece], ending: str) -> list[Piece]:
    pieces[0] = opening + pieces[0][0], pieces[0][1]
    pieces[-1] = pieces[-1][0] + ending, pieces[-1][1]
    return pieces
