"""Whether a number is a count of the entry's own thing, with its sign, and a date lies the right way."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from datetime import date, datetime
from itertools import islice

from cotejar.checks.meaning.entries import MOST_PLACES, Entry, FieldValue, Scene, lead_of
from cotejar.lang import DEFAULT
from cotejar.messages import tr
from cotejar.outcome import Kind, Objection, Reason
from cotejar.text.corrections import is_plainly_offered
from cotejar.text.dates import read_iso
from cotejar.text.folding import Span
from cotejar.text.outline import Mention
from cotejar.text.quantities import negative_span
from cotejar.text.topics import DURATIONS, MONEY, PEOPLE, topics_of

SIGN_LOST = Kind("sign_lost", Reason.CONTRADICTED, tr("{value!j} is negative in the text: {words!j}"))
IN_THE_PAST = Kind(
    "in_the_past",
    Reason.CONTRADICTED,
    tr("{value!j} is before the day of the text, which speaks of a day to come: {words!j}"),
)

_NO_AMOUNT_OF_GOODS = PEOPLE | {"percent", "temperature", "minutes", "weeks", "months", "years"}
_AHEAD_TOPICS = frozenset({"due", "arrival", "departure", "booking"})


def counts_something_else(scene: Scene, entry: Entry, value: FieldValue, mention: Mention, place: Span) -> bool:
    name = value.name
    if mention.kind == "name":
        # "For the lab 1 microscope."
        is_counting = mention.noun and any(one.places.overlap(*mention.noun[0][1:]) for one in entry.things)
        return not (is_counting or (name.is_said_of(mention) and mention.topics & {"size", "people"}))
    if name.counts_the_item and mention.heading is None and _describes(scene, mention):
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
    if len(packed := scene.outline.mentions_in(*place)) > 1:
        # A product counts what is in the packs, and not the packs.
        return any(
            mention.noun and packed[-1].noun and one.places.overlap(*mention.noun[0][1:]) for one in entry.things
        )
    packs = scene.outline.pack_sizes.get(mention.start, 1)
    if packs != 1 and all(other.leaf.value != packs for other in entry.values):
        return "x" not in scene.outline.text.before(mention.start, 2)
    if any(_is_inside(mention, thing) for thing in entry.things):
        return True
    return not any(_hangs_on(mention, thing) for thing in entry.things) and _is_anothers(scene, entry, value, mention)


def is_a_line(scene: Scene, entry: Entry) -> bool:
    """Whether it is a thing with its own number, as a line of an order is and a receipt or a booking is not."""
    return any(
        value.name.counts_the_item or ((mention := scene.mention_at(value, place)) and _is_said_of(mention, thing))
        for value in entry.values
        if value.is_number
        for place in islice(value.places, MOST_PLACES)
        for thing in entry.things
    )


def _is_said_of(mention: Mention, thing: FieldValue) -> bool:
    """A price may also follow it after one word: "tea at £1.80"."""
    is_a_price = mention.kind == "money" and bool(mention.lead)
    start = max(mention.item.start, mention.lead[-1].start - 2) if is_a_price else mention.start
    return (is_a_price and thing.places.overlap(start, mention.start)) or _hangs_on(mention, thing)


def _hangs_on(mention: Mention, thing: FieldValue) -> bool:
    if mention.noun and thing.places.overlap(mention.noun[0].start, mention.phrase_end):
        return True
    is_free = mention.is_bare or mention.kind == "money" or bool(mention.topics & {"weight", "volume", "length"})
    return bool(mention.label and is_free and thing.places.overlap(mention.label.start, mention.label.end))


def _describes(scene: Scene, mention: Mention) -> bool:
    """Whether it is a size, or closes a name that is counted already: "tubos de 40 mm", "3 iPhone 15"."""
    lead, previous = lead_of(mention), mention.previous
    if mention.kind == "measure":
        follows_of = len(lead) > 1 and lead[-1] in scene.lexicon.words("grammar.of")
        return len(mention.noun) == 1 and follows_of and not scene.is_light(lead[-2])
    is_counted = previous and previous.kind == "count" and not previous.label and previous.noun
    return bool(previous and is_counted and not mention.noun and 0 <= mention.start - previous.phrase_end <= 1)


def _is_inside(mention: Mention, thing: FieldValue) -> bool:
    """As the 500 of "paquetes de 500 folios"."""
    start, end = thing.places.first or (0, 0)
    return start < mention.start and mention.end < end


def _is_anothers(scene: Scene, entry: Entry, value: FieldValue, mention: Mention) -> bool:
    """Of a number that is not said of the entry's thing: whether it is said of another, or a better one is there."""
    is_governed = not scene.lexicon.words("grammar.prepositions").isdisjoint(lead_of(mention)[-2:])
    is_labelled = mention.label is not None and not _may_be_a_verb(scene, mention)
    if mention.is_bare and not (is_governed or is_labelled or mention.topics & PEOPLE):
        return False
    better = [
        *(one for thing in entry.things for one in _counts_of(scene, thing)),
        *_loose_counts(scene, value, mention),
    ]
    rivals = (one for one in better if one.value != mention.value and not entry.holds(one.start, one.end, value))
    if any(map(scene.stands, rivals)):
        return True
    is_goods = any("item" in thing.name.topics for thing in entry.things)
    if not mention.noun or not entry.things:
        return False
    return bool(is_goods and mention.topics & _NO_AMOUNT_OF_GOODS) or _is_beside_an_uncounted(
        scene, mention, entry.things[0]
    )


def _may_be_a_verb(scene: Scene, mention: Mention) -> bool:
    """As the word before the number is in "please restock 50" and "servid 50"."""
    *before, label = [word.text for word in mention.lead if word.text != "x"] or [""]
    words = scene.lexicon.words
    follows_a_subject = not words("meaning.before_a_verb").isdisjoint(before[-1:])
    return follows_a_subject or label.endswith(tuple(words("meaning.verb_endings")))


def _counts_of(scene: Scene, thing: FieldValue) -> Iterator[Mention]:
    for start, end in islice(thing.places, MOST_PLACES):
        for one in scene.outline.mentions_in(max(0, start - 40), end + 8):
            is_before = one.end <= start < one.phrase_end
            is_after = one.label and start <= one.label.start < end <= one.start and one.is_bare
            if one.kind in ("count", "measure") and (is_before or is_after):
                yield one


def _loose_counts(scene: Scene, value: FieldValue, mention: Mention) -> Iterator[Mention]:
    """Those near it that count nothing else: "mandad 14", "Qty: 15", "4 of them"."""
    if mention.is_bare and mention.noun:
        return
    for one in scene.outline.mentions_in(max(0, mention.start - 120), mention.end + 120):
        is_asked_for = scene.asks(*lead_of(one)) and is_plainly_offered(scene.outline, one)
        is_of_it = scene.lexicon.regex(" <meaning.of_them>").match(scene.outline.plain, one.end)
        is_loose = one.is_bare and not one.label and not one.noun and (is_asked_for or is_of_it)
        if one.heading is None and (
            value.name.is_said_of(one) or (is_loose and (not mention.is_bare or mention.topics & PEOPLE))
        ):
            yield one


def _is_beside_an_uncounted(scene: Scene, mention: Mention, thing: FieldValue) -> bool:
    """ "5 pens and some paper" gives the paper no count of 5."""
    items = scene.outline.clauses.items
    following = items[items.index(mention.start) + 1]
    words = scene.outline.words(following[:20])
    joiners, uncounted = map(scene.lexicon.words, ("grammar.joiners", "meaning.uncounted"))
    is_joined = len(words) > 2 and words[0] in joiners and words[1] in uncounted
    return is_joined and thing.places.overlap(following.start, following.stop - 1)


def sign_lost(scene: Scene, entry: Entry, value: FieldValue, place: Span) -> Objection | None:
    text, regex = scene.outline.text, scene.lexicon.regex
    is_positive = value.is_number and value.leaf.value and not str(value.leaf.value).startswith("-")
    signed = negative_span(text, *place) if is_positive and not value.name.counts else None
    if signed is None or DEFAULT.regex("<meaning.deducted>").search(value.field.lower()):
        return None
    written = text.plain[signed[0] : signed[1]]
    if written.startswith("("):
        # After the name of a thing, brackets are an aside: "two nights (£180.00)".
        line = text.before(signed[0], 30).rpartition("\n")[2].rstrip(" ")
        is_a_sum = bool(topics_of(re.findall(r"\w+", line)[-2:], scene.lexicon) & (MONEY | {"due"}) - {"price"})
        is_sure = is_a_sum or line[-1:] in (":", "\t", "|", "=") or scene.outline.cell_at(place[0]) is not None
    else:
        is_cold = regex(" ?°| <meaning.degrees_of_heat>").match(text.plain, place[1])
        is_sure = bool(is_cold or regex("-|<meaning.negative>").search(written))
    return scene.objection(SIGN_LOST, value, place, signed) if is_sure else None


def in_the_past(scene: Scene, entry: Entry, value: FieldValue, place: Span) -> Objection | None:
    today, given = scene.source.reference_date, value.leaf.value
    moment = read_iso(given) if today and isinstance(given, str) else None
    day = moment.date() if isinstance(moment, datetime) else moment
    if today is None or not isinstance(day, date) or day >= today:
        return None
    outline, dates = scene.outline, scene.source.timeline.dates
    first = bisect_left(dates, place[0], key=lambda one: one.start)
    written = next((one for one in dates[first : first + 3] if one.end <= place[1]), None)
    if written is None or not any(reading >= today for reading in written.readings) or not written.needs_reference:
        return None
    # A document's dates count from its own.
    if any(
        not one.needs_reference and any(0 <= (day - start).days < 183 for start in one.readings) for one in dates[:3]
    ):
        return None
    sentence = outline.clauses.sentences.at(place[0])
    start, end = max(sentence.start, place[0] - 120), min(sentence.stop - 1, place[1] + 60)
    clause = max(outline.clauses.clauses.at(place[0]).start, start)
    cue = scene.lexicon.cue("meaning.looking_ahead").search(outline.plain, clause, place[0] + 3)
    is_ahead = cue or scene.asks(*outline.words(range(clause, place[0])))
    is_due = value.name.topics & _AHEAD_TOPICS and (today - day).days > 7
    is_an_issue_date = value.name.topics & {"issued", "invoice"} and "due" not in value.name.topics
    if not (is_ahead or is_due) or is_an_issue_date or _looks_back(scene, start, end):
        return None
    return scene.objection(IN_THE_PAST, value, place, (clause, place[1]))


def _looks_back(scene: Scene, start: int, end: int) -> bool:
    text, words = scene.outline.text, scene.lexicon
    return bool(
        words.cue("meaning.looking_back").search(text.plain, start, end)
        or words.regex("<meaning.accented_past>").search(text.as_written(start, end))
    )
