"""A value that the text gives to another noun, row, column or unit."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from cotejar.records.checks.meaning.entries import MOST_PLACES, Entry, Level, Name, Scene, Value
from cotejar.records.objections import Kind, Objection, Reason
from cotejar.records.task import Task
from cotejar.text.spans import Span
from cotejar.text.structure.mentions import Mention
from cotejar.text.structure.naming import senses
from cotejar.text.structure.topics import DURATIONS, MEASURES, MONEY, NUMBERED, PEOPLE
from cotejar.text.structure.words import JOINERS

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

# A field about one topic of a family is not about another.
_FAMILIES = (MONEY, {"issued", "invoice", "due"}, {"arrival", "departure"}, NUMBERED, MEASURES | PEOPLE | {"rooms"})
_ANY_AMOUNT = (("amount",), ("importe",), ("monto",), ("cost",), ("coste",))
_LEVELS: tuple[Level, ...] = ("items", "sentences", "paragraphs")


def misattached(task: Task, scene: Scene, entry: Entry, value: Value, place: Span) -> Objection | None:
    mention = scene.mention_at(value, place)
    if mention is None:
        return None
    if value.is_number and _joins_two_cells(scene, entry, value, place):
        return scene.objection(TWO_CELLS, value, place, place)
    # A correction is said of whatever it corrects.
    said = (mention.given_kind is None and mention.is_bare and scene.withdrawals.forebear(mention)) or mention
    is_a_count = value.is_number and value.name.counts
    if (
        _is_in_another_row(scene, entry, value, said)
        or (is_a_count and _counts_something_else(scene, entry, value, said, place))
        or _has_another_role(scene, entry, value, said)
    ):
        return scene.objection(MISATTACHED, value, place, _phrase(scene, said))
    return None


def crossed(scene: Scene, entry: Entry, value: Value) -> Objection | None:
    """Among several entries: the value stands only beside the others' names, and beside its own stands theirs."""
    anchor, group = entry.anchor, entry.group
    if anchor is None or anchor is value or len(group.entries) < 2 or value.places.first is None:
        return None
    for level in _LEVELS:
        own, named = value.places.within(level).keys(), anchor.places.within(level).keys()
        if not own.isdisjoint(named):
            return None
        if not named.isdisjoint(group.stretches(value.field, level)):
            taken = group.stretches(anchor.field, level)
            if not all(index in taken for index in islice(own, MOST_PLACES)) or _is_counted(scene, entry, value):
                return None
            stretch = scene.outline.clauses.items.at(value.places.first[0])
            words = scene.outline.text.words_in(
                max(stretch.start, value.places.first[0] - 40), min(stretch.stop, value.places.first[1] + 40)
            )
            return scene.objection(MISATTACHED, value, value.places.first, (words[0].start, words[-1].end))
    return None


def _is_counted(scene: Scene, entry: Entry, value: Value) -> bool:
    """Whether it corrects what stood beside the entry's name."""
    mentions = (scene.mention_at(value, place) for place in islice(value.places, MOST_PLACES))
    return any(mention and scene.withdrawals.forebear(mention) for mention in mentions)


def _phrase(scene: Scene, mention: Mention) -> Span:
    if mention.heading is not None:
        line = scene.outline.clauses.lines.at(mention.start)
        return max(line.start, mention.start - 80), min(line.stop - 1, mention.end + 80)
    if mention.noun and mention.kind != "name":
        return mention.start, mention.noun[-1].end
    return (mention.label or next(iter(mention.lead[-2:]), mention)).start, mention.end


def _joins_two_cells(scene: Scene, entry: Entry, value: Value, place: Span) -> bool:
    start, end = place
    if (
        not scene.outline.plain[start:end].replace(" ", "", 1)[:2].isdigit()
        or " " not in scene.outline.plain[start:end]
    ):
        return False
    if cell := scene.outline.cell_at(end - 1):
        return start < cell.start
    pieces = (other.places for other in entry.values if other.is_number and other.places is not value.places)
    is_spaced = not any(map(str.isalpha, scene.outline.plain[start:end]))
    return is_spaced and any(all(start <= a and b <= end for a, b in islice(one, MOST_PLACES)) for one in pieces)


def _is_in_another_row(scene: Scene, entry: Entry, value: Value, mention: Mention) -> bool:
    anchor = entry.anchor
    if mention.heading is None or anchor is None or anchor is value or anchor.places.first is None:
        return False
    lines = scene.outline.clauses.lines
    line, first = lines.at(mention.start), lines.at(anchor.places.first[0])
    is_in_a_row = any(
        one.heading == mention.heading for one in scene.outline.mentions_in(first.start, first.stop)[:MOST_PLACES]
    )
    return is_in_a_row and not anchor.places.overlap(line.start, line.stop - 1)


def _is_named(name: Name, mention: Mention) -> bool:
    return not name.senses.isdisjoint(senses(tuple(mention.role)))


def _counts_something_else(scene: Scene, entry: Entry, value: Value, mention: Mention, place: Span) -> bool:
    name = value.name
    if mention.kind == "name":
        return not (_is_named(name, mention) and mention.topics & {"size", "people"})
    if _is_named(name, mention) or mention.heading is not None:
        return mention.kind == "money" and not _is_named(name, mention)
    if mention.kind == "money":
        return not any(_hangs_on(mention, phrase) for phrase in entry.phrases) or "total" in mention.topics
    if mention.kind in ("date", "time") or "percent" in mention.topics:
        return not name.topics & DURATIONS or mention.kind == "time"
    if not name.counts_the_item:
        return bool(name.topics & PEOPLE and mention.kind == "measure")
    if place[1] > mention.end + 2 and scene.outline.mentions_in(*place)[1:]:
        # A product counts what is in the packs.
        inner = scene.outline.mentions_in(*place)[-1]
        return bool(inner.noun) and any(_is_only_the_pack(scene, phrase, mention, inner) for phrase in entry.phrases)
    packs = scene.outline.pack_sizes.get(mention.start, 1)
    if packs != 1 and all(other.leaf.value != packs for other in entry.values):
        return "x" not in scene.outline.text.before(mention.start, 2)
    return _counts_another_thing(scene, entry, value, mention)


def _is_only_the_pack(scene: Scene, phrase: Value, outer: Mention, inner: Mention) -> bool:
    return phrase.places.overlap(outer.end, outer.noun[0].end if outer.noun else inner.start)


def _counts_another_thing(scene: Scene, entry: Entry, value: Value, mention: Mention) -> bool:
    things = [one for one in entry.phrases if "item" in one.name.topics] or [
        one for one in entry.phrases if not one.name.topics & (NUMBERED | {"contact"})
    ]
    if any(_hangs_on(mention, thing) for thing in things):
        return False
    if any(_is_inside(mention, thing) for thing in things):
        return True
    rivals = [
        one
        for thing in things
        for one in _counts_of(scene, thing)
        if one.value != mention.value and scene.stands(one) and not entry.holds(one.start, one.end, value)
    ]
    if mention.is_bare:
        # "Pencils x12, rulers x4": but the word before a number may as well be a verb.
        return bool(mention.label) and not mention.noun and any(not one.noun for one in rivals)
    is_anothers = bool(things) and mention.noun and _is_beside_an_uncounted(scene, mention, things[0])
    return bool(
        rivals
        or is_anothers
        or (
            things
            and mention.topics & (DURATIONS - {"hours", "days", "nights"} | {"people"})
            and not mention.is_bare
            and things[0].name.topics & {"item"}
        )
    )


def _is_beside_an_uncounted(scene: Scene, mention: Mention, thing: Value) -> bool:
    """ "5 pens and some paper" gives the paper no count."""
    items = scene.outline.clauses.items
    following = items[items.index(mention.start) + 1]
    words = scene.outline.words(range(following.start, min(following.stop, following.start + 20)))
    is_joined = (
        bool(words)
        and words[0] in JOINERS
        and words[1:2] in (["some"], ["unos"], ["unas"], ["algo"], ["algunos"], ["algunas"])
    )
    return is_joined and thing.places.overlap(following.start, following.stop - 1)


def _hangs_on(mention: Mention, thing: Value) -> bool:
    if mention.noun and thing.places.overlap(mention.noun[0].start, mention.noun[-1].end):
        return not _is_inside(mention, thing)
    return bool(
        mention.label and mention.is_bare | (mention.kind != "count") and thing.places.overlap(*mention.label[1:])
    ) and not _is_inside(mention, thing)


def _is_inside(mention: Mention, thing: Value) -> bool:
    """As the 500 of "paquetes de 500 folios"."""
    start, end = thing.places.first or (0, 0)
    return start < mention.start and mention.end < end


def _counts_of(scene: Scene, thing: Value) -> Iterator[Mention]:
    for start, end in islice(thing.places, MOST_PLACES):
        for one in scene.outline.mentions_in(max(0, start - 40), end + 8):
            is_before = one.noun and one.end <= start < one.noun[-1].end
            is_after = one.label and start <= one.label.start < end <= one.start and one.is_bare
            if one.kind in ("count", "measure") and (is_before or is_after):
                yield one


def _has_another_role(scene: Scene, entry: Entry, value: Value, mention: Mention) -> bool:
    """Whether the text calls it something else, and calls another value by this field's name."""
    name = value.name
    if (
        not name.senses
        or _is_named(name, mention)
        or any(_hangs_on(mention, one) for one in entry.phrases if name.counts)
    ):
        return False
    is_unmarked = mention.kind != "money" and bool(mention.noun or mention.kind != "count")
    if (
        name.is_money
        and value.is_number
        and is_unmarked
        and "number" in value.leaf.field.kinds
        and not _is_priced(mention)
    ):
        return scene.side(_Named).has_money
    is_anothers = any(
        _is_named(other.name, mention)
        for other in entry.values
        if other.name is not name and other not in entry.phrases
    )
    is_specific = name.words not in _ANY_AMOUNT or mention.heading is not None
    is_akin = is_specific and any(name.topics & family and mention.topics & family for family in _FAMILIES)
    if not (is_anothers or is_akin):
        return False
    rivals = scene.side(_Named).of(name)
    near = (
        rivals.get(scene.outline.clauses.sentences.index(mention.start), [])
        if len(entry.group.entries) > 1 or mention.heading
        else rivals.get(None, [])
    )
    return any(one.written != mention.written and _may_fill(name, one, mention) for one in near[:MOST_PLACES])


def _is_priced(mention: Mention) -> bool:
    """ "12.50 net" is money, whatever follows it."""
    return mention.given_kind is None and mention.written[-3:-2] in (".", ",") and mention.kind == "count"


def _may_fill(name: Name, rival: Mention, mention: Mention) -> bool:
    if mention.kind in ("date", "time") or rival.kind in ("date", "time"):
        return rival.kind == mention.kind
    if name.is_money:
        return rival.kind == "money" or (rival.kind == "count" and not rival.noun)
    if name.topics & NUMBERED and not name.counts:
        return rival.kind in ("name", "code", "address")
    return rival.kind in ("count", "measure")


class _Named:
    """The standing mentions that each field's name is said of."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._found: dict[Name, dict[int | None, list[Mention]]] = {}
        self.has_money = any(one.kind == "money" and scene.stands(one) for one in scene.outline.mentions)

    def of(self, name: Name) -> dict[int | None, list[Mention]]:
        """By the number of their sentence, and all of them under None."""
        if name not in self._found:
            found: defaultdict[int | None, list[Mention]] = defaultdict(list)
            for one in self._scene.outline.mentions:
                if _is_named(name, one) and self._scene.stands(one):
                    found[self._scene.outline.clauses.sentences.index(one.start)].append(one)
                    found[None].append(one)
            self._found[name] = found
        return self._found[name]
