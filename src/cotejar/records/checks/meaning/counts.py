"""Whether a number in a field that counts is a count at all, and of the entry's own thing."""

from collections.abc import Iterator
from itertools import islice

from cotejar.records.checks.meaning.entries import MOST_PLACES, Entry, Scene, Value
from cotejar.text.spans import Span
from cotejar.text.structure.mentions import Mention
from cotejar.text.structure.topics import DURATIONS, NUMBERED, PEOPLE
from cotejar.text.structure.words import JOINERS, PREPOSITIONS, asks, is_light, word_set
from cotejar.text.withdrawal.rivals import is_plainly_offered

_UNCOUNTED = word_set("some a an unos unas un una algo algunos algunas")
_NO_AMOUNT_OF_GOODS = PEOPLE | {"percent", "temperature", "minutes", "weeks", "months", "years"}


def counts_something_else(scene: Scene, entry: Entry, value: Value, mention: Mention, place: Span) -> bool:
    name = value.name
    if mention.kind == "name":
        # "For the lab 1 microscope."
        is_counting = mention.noun and any(one.places.overlap(*mention.noun[0][1:]) for one in _things(entry))
        return not (is_counting or (name.is_said_of(mention) and mention.topics & {"size", "people"}))
    if name.counts_the_item and mention.heading is None and _describes(mention):
        return True
    if name.is_said_of(mention) or scene.pairs_in_turn:
        return False
    if mention.kind == "money":
        # "Flour 2.50" may be kilos.
        return mention.heading is not None or not any(_hangs_on(mention, phrase) for phrase in entry.phrases)
    if mention.kind in ("date", "time"):
        return mention.kind == "time" or name.topics.isdisjoint(DURATIONS)
    if not name.counts_the_item:
        return "percent" in mention.topics or bool(name.topics & PEOPLE and mention.kind == "measure")
    if mention.heading is not None:
        return False
    things = _things(entry)
    if len(packed := scene.outline.mentions_in(*place)) > 1:
        # A product counts what is in the packs, and not the packs.
        return any(mention.noun and packed[-1].noun and one.places.overlap(*mention.noun[0][1:]) for one in things)
    packs = scene.outline.pack_sizes.get(mention.start, 1)
    if packs != 1 and all(other.leaf.value != packs for other in entry.values):
        return "x" not in scene.outline.text.before(mention.start, 2)
    if any(_is_inside(mention, thing) for thing in things):
        return True
    return not any(_hangs_on(mention, thing) for thing in things) and _is_anothers(scene, entry, value, mention)


def is_a_line(scene: Scene, entry: Entry) -> bool:
    """Whether it is a thing with its own number, as a line of an order is and a receipt or a booking is not."""
    return any(
        value.name.counts_the_item or ((mention := scene.mention_at(value, place)) and _hangs_on(mention, thing))
        for value in entry.values
        if value.is_number
        for place in islice(value.places, MOST_PLACES)
        for thing in _things(entry)
    )


def _things(entry: Entry) -> list[Value]:
    """The values that may name what is counted."""
    items = [one for one in entry.phrases if "item" in one.name.topics]
    return items or [one for one in entry.phrases if one.name.topics.isdisjoint(NUMBERED | {"contact"})]


def _hangs_on(mention: Mention, thing: Value) -> bool:
    if mention.noun and thing.places.overlap(mention.noun[0].start, mention.phrase_end):
        return True
    is_free = mention.is_bare or mention.kind == "money" or bool(mention.topics & {"weight", "volume", "length"})
    return bool(mention.label and is_free and thing.places.overlap(mention.label.start, mention.label.end))


def _describes(mention: Mention) -> bool:
    """Whether it is a size, or closes a name that is counted already: "tubos de 40 mm", "3 iPhone 15"."""
    lead, previous = [word.text for word in mention.lead], mention.previous
    if mention.kind == "measure":
        return len(mention.noun) == 1 and len(lead) > 1 and lead[-1] in ("de", "of") and not is_light(lead[-2])
    is_counted = previous and previous.kind == "count" and not previous.label and previous.noun
    return bool(previous and is_counted and not mention.noun and 0 <= mention.start - previous.phrase_end <= 1)


def _is_inside(mention: Mention, thing: Value) -> bool:
    """As the 500 of "paquetes de 500 folios"."""
    start, end = thing.places.first or (0, 0)
    return start < mention.start and mention.end < end


def _is_anothers(scene: Scene, entry: Entry, value: Value, mention: Mention) -> bool:
    """Of a number that is not said of the entry's thing: whether it is said of another, or a better one is there."""
    things = _things(entry)
    is_governed = not PREPOSITIONS.isdisjoint(word.text for word in mention.lead[-2:])
    is_labelled = mention.label is not None and not _may_be_a_verb(mention)
    if mention.is_bare and not (is_governed or is_labelled or mention.topics & PEOPLE):
        return False
    better = [*(one for thing in things for one in _counts_of(scene, thing)), *_loose_counts(scene, value, mention)]
    rivals = (one for one in better if one.value != mention.value and not entry.holds(one.start, one.end, value))
    if any(map(scene.stands, rivals)):
        return True
    is_goods = any("item" in thing.name.topics for thing in things)
    if not mention.noun or not things:
        return False
    return bool(is_goods and mention.topics & _NO_AMOUNT_OF_GOODS) or _is_beside_an_uncounted(scene, mention, things[0])


def _may_be_a_verb(mention: Mention) -> bool:
    """As the word before the number is in "please restock 50" and "servid 50"."""
    *before, label = [word.text for word in mention.lead if word.text != "x"] or [""]
    has_a_subject = bool(before) and before[-1] in ("please", "to", "we", "i", "you", "ll", "d", "just", "can")
    return has_a_subject or label.endswith(("ad", "ed", "id", "ar", "er", "ir", "mos", "ais", "eis", "me", "nos"))


def _counts_of(scene: Scene, thing: Value) -> Iterator[Mention]:
    for start, end in islice(thing.places, MOST_PLACES):
        for one in scene.outline.mentions_in(max(0, start - 40), end + 8):
            is_before = one.end <= start < one.phrase_end
            is_after = one.label and start <= one.label.start < end <= one.start and one.is_bare
            if one.kind in ("count", "measure") and (is_before or is_after):
                yield one


def _loose_counts(scene: Scene, value: Value, mention: Mention) -> Iterator[Mention]:
    """Those near it that count nothing else: "mandad 14", "Qty: 15", "4 of them"."""
    if mention.is_bare and mention.noun:
        return
    for one in scene.outline.mentions_in(max(0, mention.start - 120), mention.end + 120):
        is_asked_for = any(asks(word.text) for word in one.lead) and is_plainly_offered(scene.outline, one)
        is_of_it = scene.outline.plain.startswith((" of them", " of those", " de ell"), one.end)
        is_loose = one.is_bare and not one.label and not one.noun and (is_asked_for or is_of_it)
        if one.heading is None and (
            value.name.is_said_of(one) or (is_loose and (not mention.is_bare or mention.topics & PEOPLE))
        ):
            yield one


def _is_beside_an_uncounted(scene: Scene, mention: Mention, thing: Value) -> bool:
    """ "5 pens and some paper" gives the paper no count of 5."""
    items = scene.outline.clauses.items
    following = items[items.index(mention.start) + 1]
    words = scene.outline.words(following[:20])
    is_joined = len(words) > 2 and words[0] in JOINERS and words[1] in _UNCOUNTED
    return is_joined and thing.places.overlap(following.start, following.stop - 1)
