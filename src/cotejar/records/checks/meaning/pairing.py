"""A value that the text gives to another noun, row, column or unit."""

import re
from itertools import islice

from cotejar.records.checks.meaning.counts import counts_something_else
from cotejar.records.checks.meaning.entries import MOST_PLACES, Entry, Level, Scene, Value
from cotejar.records.checks.meaning.roles import has_another_role, is_swapped
from cotejar.records.objections import Kind, Objection, Reason
from cotejar.records.task import Task
from cotejar.text.spans import Span
from cotejar.text.structure.mentions import Mention

MISATTACHED = Kind(
    "belongs_elsewhere",
    Reason.CONTRADICTED,
    "the text says {value!r} of something else: {words!r}",
    "el mensaje dice {value!r} de otra cosa: {words!r}",
)
TWO_CELLS = Kind(
    "two_cells",
    Reason.CONTRADICTED,
    "{value!r} runs two cells of a row together: {words!r}",
    "{value!r} junta dos celdas de una fila: {words!r}",
)

_SPACED = re.compile(r"\d+(?: \d+)+(?:[.,]\d+)?")
_LEVELS: tuple[Level, ...] = ("items", "sentences", "paragraphs")


def misattached(task: Task, scene: Scene, entry: Entry, value: Value, place: Span) -> Objection | None:
    if not value.is_number and (value.leaf.field.choices or not value.name.senses):
        return None
    mention = scene.mention_at(value, place)
    if mention is None:
        is_wrong = is_swapped(scene, entry, value, place)
        return scene.objection(MISATTACHED, value, place, _around(scene, place)) if is_wrong else None
    if value.is_number and _joins_two_cells(scene, entry, value, place):
        return scene.objection(TWO_CELLS, value, place, place)
    if _fits(scene, entry, value, mention, place):
        return None
    # A correction is said of whatever it corrects.
    forebear = scene.withdrawals.forebear(mention) if mention.is_bare else None
    if forebear and _fits(scene, entry, value, forebear, (forebear.start, forebear.end)):
        return None
    return scene.objection(MISATTACHED, value, place, _around(scene, place))


def crossed(scene: Scene, entry: Entry, value: Value) -> Objection | None:
    """Among several entries: the value stands only beside the others' names, and beside its own stands theirs."""
    anchor, group, first = entry.anchor, entry.group, value.places.first
    if anchor is None or anchor is value or len(group.entries) < 2 or first is None or scene.pairs_in_turn:
        return None
    for level in _LEVELS:
        own, named = value.places.within(level).keys(), anchor.places.within(level).keys()
        if not own.isdisjoint(named):
            return None
        if not named.isdisjoint(group.stretches(value.field, level)):
            taken = group.stretches(anchor.field, level)
            is_theirs = all(index in taken for index in islice(own, MOST_PLACES)) and not _corrects(scene, value)
            return scene.objection(MISATTACHED, value, first, _around(scene, first)) if is_theirs else None
    return None


def _fits(scene: Scene, entry: Entry, value: Value, mention: Mention, place: Span) -> bool:
    return not (
        _is_in_another_row(scene, entry, value, mention)
        or (value.is_number and value.name.counts and counts_something_else(scene, entry, value, mention, place))
        or has_another_role(scene, entry, value, mention)
    )


def _corrects(scene: Scene, value: Value) -> bool:
    mentions = (scene.mention_at(value, place) for place in islice(value.places, MOST_PLACES))
    return any(mention and scene.withdrawals.forebear(mention) for mention in mentions)


def _around(scene: Scene, place: Span) -> Span:
    """A few words on either side, within its item."""
    text, item = scene.outline.text, scene.outline.clauses.items.at(place[0])
    before = text.words_in(max(item.start, place[0] - 40), place[0])[-3:]
    after = text.words_in(place[1], min(item.stop, place[1] + 40))[:3]
    return before[0].start if before else place[0], after[-1].end if after else place[1]


def _joins_two_cells(scene: Scene, entry: Entry, value: Value, place: Span) -> bool:
    """By the table's headings, or because the record takes a piece of it too."""
    start, end = place
    if not _SPACED.fullmatch(scene.outline.plain, start, end):
        return False
    if cell := scene.outline.cell_at(end - 1):
        return start < cell.start
    others = (one.places for one in entry.values if one.is_number and one.places is not value.places)
    return any(all(start <= at and to <= end for at, to in islice(places, MOST_PLACES)) for places in others)


def _is_in_another_row(scene: Scene, entry: Entry, value: Value, mention: Mention) -> bool:
    if mention.heading is None or entry.anchor in (None, value) or not (entry.anchor and entry.anchor.places.first):
        return False
    places, lines = entry.anchor.places, scene.outline.clauses.lines
    line, own = lines.at(mention.start), lines.at(entry.anchor.places.first[0])
    if places.overlap(line.start, line.stop - 1):
        return False
    return any(one.heading == mention.heading for one in scene.outline.mentions_in(own.start, own.stop)[:MOST_PLACES])
