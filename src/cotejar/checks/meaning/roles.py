"""A value that the text gives to another noun, row or column, calls by another name, or turns the other way."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, datetime
from itertools import islice

from cotejar.checks.meaning.entries import MOST_PLACES, Entry, FieldName, FieldValue, Scene
from cotejar.lang import DEFAULT
from cotejar.messages import tr
from cotejar.outcome import Kind, Objection, Reason
from cotejar.schema.shapes import show_path
from cotejar.text.dates import read_iso
from cotejar.text.folding import Span
from cotejar.text.outline import Mention
from cotejar.text.quantities import find_products, negative_span
from cotejar.text.topics import DURATIONS, MEASURES, MONEY, NUMBERED, PEOPLE, senses

MISATTACHED = Kind("belongs_elsewhere", Reason.CONTRADICTED, tr("the text says {value!j} of something else: {words!j}"))
TWO_CELLS = Kind("two_cells", Reason.CONTRADICTED, tr("{value!j} runs two cells of a row together: {words!j}"))
SIGN_LOST = Kind("sign_lost", Reason.CONTRADICTED, tr("{value!j} is negative in the text: {words!j}"))
IN_THE_PAST = Kind(
    "in_the_past",
    Reason.CONTRADICTED,
    tr("{value!j} is before the day of the text, which speaks of a day to come: {words!j}"),
)

# A field about one topic of a family is not about another.
_FAMILIES = (MONEY, {"issued", "invoice", "due"}, {"arrival", "departure"}, NUMBERED, MEASURES | PEOPLE | {"rooms"})
_NO_AMOUNT_OF_GOODS = PEOPLE | {"percent", "temperature", "minutes", "weeks", "months", "years"}
_TO_COME = {"due", "arrival", "departure", "booking"}
_TOTALS = {"total", "subtotal", "tax"}
_SPACED = re.compile(r"\d+(?: \d+)+(?:[.,]\d+)?")
_NET_TOTAL = r"\b<invoice.net_total>\W*(?:[a-z]{2,3}\W*)?$"


def misattached(scene: Scene, entry: Entry, value: FieldValue, place: Span) -> Objection | None:
    if not value.is_number and (value.leaf.field.choices or not value.name.senses):
        return None
    if (mention := scene.mention_at(value, place)) is None:
        return _elsewhere(scene, value, place) if _is_swapped(scene, entry, value, place) else None
    if value.is_number and _joins_two_cells(scene, entry, value, place):
        return scene.objection(TWO_CELLS, value, place, place)
    if _Claim(scene, entry, value, mention, place).fits():
        return None
    # A correction is said of whatever it corrects.
    old = scene.withdrawals.forebears.get(mention) if mention.is_bare else None
    if old and _Claim(scene, entry, value, old, old.span).fits():
        return None
    # Of two days or two hours, the other may be in this one's place.
    found, format = _elsewhere(scene, value, place), value.leaf.field.format
    pair = {show_path(one.leaf.path): one.leaf.value for one in entry.values if one.leaf.field.format == format}
    return replace(found, params={**found.params, "values": pair}) if format and len(pair) == 2 else found


def crossed(scene: Scene, entry: Entry, value: FieldValue) -> Objection | None:
    """Among several entries: the value stands only beside the others' names, and beside its own stands theirs."""
    group, first = entry.group, value.places.first
    if len(group.entries) < 2 or not entry.anchor or entry.anchor is value or not first or scene.pairs_in_turn:
        return None
    for level in ("items", "sentences", "paragraphs"):
        own, named = value.places.within(level).keys(), entry.anchor.places.within(level).keys()
        if not own.isdisjoint(named):
            return None
        if not named.isdisjoint(group.stretches(value.field, level)):
            is_theirs = group.stretches(entry.anchor.field, level).issuperset(islice(own, MOST_PLACES))
            corrects = any(scene.mention_at(value, at) in scene.withdrawals.forebears for at in value.places.some())
            return _elsewhere(scene, value, first) if is_theirs and not corrects else None
    return None


def is_a_line(scene: Scene, entry: Entry) -> bool:
    """Whether it is a thing with its own number, as a line of an order is and a receipt or a booking is not."""

    def is_said_of(mention: Mention, thing: FieldValue) -> bool:
        """A price may also follow it after one word: "tea at £1.80"."""
        starts = [max(mention.item.start, one.start - 2) for one in mention.lead_words[-1:] if mention.kind == "money"]
        return any(thing.places.overlap(start, mention.start) for start in starts) or _hangs_on(mention, thing)

    return any(
        value.name.counts_the_item or ((mention := scene.mention_at(value, place)) and is_said_of(mention, thing))
        for value in entry.values
        for place in (value.places.some() if value.is_number else ())
        for thing in entry.things
    )


def _elsewhere(scene: Scene, value: FieldValue, place: Span) -> Objection:
    """It quotes a few words on either side, within their item."""
    (start, end), item = place, scene.clauses.items.at(place[0])
    before = scene.text.words_in(max(item.start, start - 40), start)[-3:]
    after = scene.text.words_in(end, min(item.stop, end + 40))[:3]
    words = before[0].start if before else start, after[-1].end if after else end
    return scene.objection(MISATTACHED, value, place, words)


def _joins_two_cells(scene: Scene, entry: Entry, value: FieldValue, place: Span) -> bool:
    """By the table's headings, or because the record takes a piece of it too."""
    if not _SPACED.fullmatch(scene.plain, *place):
        return False
    if cell := scene.cell_at(place[1] - 1):
        return place[0] < cell.start
    others = (one.places for one in entry.values if one.is_number and one.places is not value.places)
    return any(all(place[0] <= start and end <= place[1] for start, end in places.some()) for places in others)


def _is_swapped(scene: Scene, entry: Entry, value: FieldValue, place: Span) -> bool:
    """Of words: whether each of two stands under the other's name, as in "de Soria a Burgos"."""

    def label(place: Span | None) -> frozenset[str]:
        """The senses of the word before it."""
        found = place and scene.text.match_before(r"\b(\w+)(?::| <meaning.articles>)? +$", place[0], 24)
        way = found and scene.lexicon.table("meaning.ways").get(found[1])
        return frozenset([way]) if way else senses(found.groups() if found else (), scene.lexicon)

    own = value.name.senses
    if len(entry.phrases) < 2 or not (said := label(place)) or said & own:
        return False
    others = (one for one in entry.phrases[:MOST_PLACES] if one.name.senses & said and not one.name.senses & own)
    return any(label(one.places.first) & own for one in others)


def _hangs_on(mention: Mention, thing: FieldValue) -> bool:
    if mention.noun and thing.places.overlap(mention.noun[0].start, mention.phrase_end):
        return True
    is_free = mention.is_bare or mention.kind == "money" or bool(mention.topics & {"weight", "volume", "length"})
    return bool(mention.label and is_free and thing.places.overlap(mention.label.start, mention.label.end))


class _Index:
    """What is asked of all of a text's mentions, worked out once."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._standing = scene, [*filter(scene.stands, scene.mentions)]
        self._called: dict[FieldName, dict[int | None, list[Mention]]] = {}
        self.subtotals = {one.written for one in scene.mentions if "subtotal" in one.topics}
        self.discounts = [one.start for one in scene.mentions if "discount" in one.topics]
        self.has_money = any(one.kind == "money" for one in self._standing)

    def called(self, name: FieldName) -> dict[int | None, list[Mention]]:
        """Those that a field's name is said of: by the number of their sentence, and all of them under None."""
        if name not in self._called:
            found = self._called[name] = defaultdict(list)
            for one in filter(name.is_said_of, self._standing):
                found[self._scene.clauses.sentences.index(one.start)].append(one)
                found[None].append(one)
        return self._called[name]


def _pack_counts(scene: Scene) -> dict[int, object]:
    """By where the size of a pack is written, how many packs there are."""
    return {inner.start: outer.value for outer, inner in find_products(scene.text, scene.source.plain_numbers)}


class _Claim:
    """That a mention of the text is an entry's value."""

    def __init__(self, scene: Scene, entry: Entry, value: FieldValue, mention: Mention, place: Span) -> None:
        self._scene, self._entry, self._value, self._mention, self._place = scene, entry, value, mention, place
        self._name, self._is_called_so = value.name, value.name.is_said_of(mention)

    def fits(self) -> bool:
        if self._mention.heading is not None and (in_its_row := self._is_in_its_row()) is not None:
            return in_its_row
        if self._value.is_number and self._name.counts and self._counts_something_else():
            return False
        return not self._name.senses or self._is_called_so or self._scene.pairs_in_turn or not self._has_another_role()

    def _is_in_its_row(self) -> bool | None:
        """Of a cell; None where its row doesn't settle it."""
        scene, mention, anchor, lines = self._scene, self._mention, self._entry.anchor, self._scene.clauses.lines
        line, totals = lines.at(mention.start), self._name.topics & _TOTALS
        # Totals stand in a table's last column, and are named by their row. A line's `amount` is no such total.
        named = scene.topics_of(scene.text.tokens_in(line.start, mention.start)[:3])
        if totals and totals == named & _TOTALS and not self._name.fits_any_sum:
            return True
        first = anchor.places.first if anchor and anchor is not self._value else None
        if not anchor or not first or anchor.places.overlap(line.start, line.stop - 1):
            return None
        own = lines.at(first[0])
        headings = [one.heading for one in scene.mentions_in(own.start, own.stop)[:MOST_PLACES]]
        return False if mention.heading in headings else None

    def _counts_something_else(self) -> bool:
        name, mention = self._name, self._mention
        if mention.kind == "name":
            # "For the lab 1 microscope."
            return not (self._counts_its_thing() or (self._is_called_so and mention.topics & {"size", "people"}))
        if name.counts_the_item and mention.heading is None and self._describes():
            return True
        if self._is_called_so or self._scene.pairs_in_turn:
            return False
        if mention.kind == "money":
            # "Flour 2.50" may be kilos.
            return mention.heading is not None or not any(_hangs_on(mention, one) for one in self._entry.phrases)
        if mention.is_moment:
            return mention.kind == "time" or name.topics.isdisjoint(DURATIONS)
        if not name.counts_the_item:
            return "percent" in mention.topics or bool(name.topics & PEOPLE and mention.kind == "measure")
        return mention.heading is None and self._counts_another_thing()

    def _counts_its_thing(self) -> bool:
        return any(thing.places.overlap(*word[1:]) for word in self._mention.noun[:1] for thing in self._entry.things)

    def _describes(self) -> bool:
        """Whether it is a size, or closes a name that is counted already: "tubos de 40 mm", "3 iPhone 15"."""
        mention, lead, previous = self._mention, self._mention.lead, self._mention.previous
        if mention.kind == "measure":
            follows_of = len(lead) > 1 and lead[-1] in mention.listed("grammar.of")
            return len(mention.noun) == 1 and follows_of and not mention.is_light(lead[-2])
        if mention.noun or not previous or not 0 <= mention.start - previous.phrase_end <= 1:
            return False
        return previous.kind == "count" and not previous.label and bool(previous.noun)

    def _counts_another_thing(self) -> bool:
        scene, entry, mention = self._scene, self._entry, self._mention
        if len(packed := scene.mentions_in(*self._place)) > 1:
            # A product counts what is in the packs, and not the packs.
            return bool(packed[-1].noun) and self._counts_its_thing()
        packs = scene.side(_pack_counts).get(mention.start, 1)
        if packs != 1 and all(other.leaf.value != packs for other in entry.values):
            return "x" not in scene.text.before(mention.start, 2)
        # The 500 of "paquetes de 500 folios" is a part of the thing's name.
        names = filter(None, [thing.places.first for thing in entry.things])
        if any(start < mention.start and mention.end < end for start, end in names):
            return True
        if any(_hangs_on(mention, thing) for thing in entry.things) or self._is_loose():
            return False
        rivals = (one for one in self._better_counts() if one.value != mention.value and scene.stands(one))
        if any(not entry.holds(one.start, one.end, self._value) for one in rivals):
            return True
        is_goods = mention.noun and any("item" in thing.name.topics for thing in entry.things)
        return self._is_beside_an_uncounted() or bool(is_goods and mention.topics & _NO_AMOUNT_OF_GOODS)

    def _is_loose(self) -> bool:
        """Whether nothing ties it to another thing. The word before it may be a verb: "please restock 50"."""
        mention, endings = self._mention, tuple(self._scene.listed("meaning.verb_endings"))
        *before, last = [word for word in mention.lead if word != "x"] or [""]
        is_a_verb = mention.among(before[-1:], "meaning.before_a_verb") or last.endswith(endings)
        is_governed = mention.among(mention.lead[-2:], "grammar.prepositions")
        return mention.is_bare and not (is_governed or (mention.label and not is_a_verb) or mention.topics & PEOPLE)

    def _better_counts(self) -> Iterator[Mention]:
        """Those that are said of the entry's thing, and those near that count nothing else: "mandad 14", "Qty: 15"."""
        scene, mention = self._scene, self._mention
        for start, end in (place for thing in self._entry.things for place in thing.places.some()):
            for one in scene.mentions_in(max(0, start - 40), end + 8):
                is_after = one.label and start <= one.label.start < end <= one.start and one.is_bare
                if one.kind in ("count", "measure") and (is_after or one.end <= start < one.phrase_end):
                    yield one
        is_weak = not mention.is_bare or mention.topics & PEOPLE
        near = scene.mentions_in(max(0, mention.start - 120), mention.end + 120)
        for one in () if mention.is_bare and mention.noun else near:
            is_wanted = (scene.asks(*one.lead) and one.is_offered()) or scene.text.match(" <meaning.of_them>", one.end)
            is_loose = one.is_bare and not one.label and not one.noun and is_wanted
            if one.heading is None and (self._name.is_said_of(one) or (is_loose and is_weak)):
                yield one

    def _is_beside_an_uncounted(self) -> bool:
        """The paper of "5 pens and some paper" has no count of 5."""
        item, things = self._scene.clauses.items.at(self._mention.item.stop), self._entry.things
        is_joined = self._mention.noun and self._scene.text.match("<grammar.joiners> <meaning.uncounted> ", item.start)
        return bool(is_joined and item and things) and things[0].places.overlap(item.start, item.stop - 1)

    def _has_another_role(self) -> bool:
        """Whether the text calls it by another name than its field's: the subtotal for the total, nights for guests."""
        scene, entry, value, name, mention = self._scene, self._entry, self._value, self._name, self._mention
        # "12.50 net" is money, whatever follows it.
        is_a_count = mention.kind == "count" and mention.noun and mention.written[-3:-2] not in (".", ",")
        if name.is_money and "number" in value.leaf.field.kinds and (is_a_count or mention.kind in ("measure", "name")):
            return scene.side(_Index).has_money
        others = [one for one in entry.values if not one.is_words and one.name.is_said_of(mention)]
        is_counted = bool(mention.noun) and not mention.is_bare and not name.counts_the_item
        if is_counted and any(one.is_number and one.leaf.value != value.leaf.value for one in others):
            return True
        is_specific = not name.fits_any_sum or mention.heading is not None
        is_akin = is_specific and any(name.topics & family and mention.topics & family for family in _FAMILIES)
        # That alone is little: the text must also call another value by this field's name.
        return bool(others or is_akin) and any(map(self._may_fill, self._rivals()))

    def _rivals(self) -> list[Mention]:
        scene, mention, index = self._scene, self._mention, self._scene.side(_Index)
        is_among_others = len(self._entry.group.entries) > 1 or mention.heading is not None
        sentence = scene.clauses.sentences.index(mention.start) if is_among_others else None
        rivals = index.called(self._name).get(sentence, [])[:MOST_PLACES]
        rivals = [one for one in rivals if one.written != mention.written]
        if "total" not in self._name.topics or "subtotal" not in mention.topics:
            return rivals
        # A till may call its total "net total", and repeat the true subtotal as an "amount".
        if scene.text.match_before(_NET_TOTAL, mention.start, 24):
            # Then no smaller figure is the total, and nor is one from before a discount.
            since = max((at for at in index.discounts if at < mention.start), default=0)
            rivals = [one for one in rivals if one.start >= since and one.size > mention.size]
        return [one for one in rivals if one.written not in index.subtotals]

    def _may_fill(self, rival: Mention) -> bool:
        if rival.is_moment or self._mention.is_moment:
            return rival.kind == self._mention.kind
        if self._name.is_money:
            return rival.kind == "money" or (rival.kind == "count" and not rival.noun)
        names = self._name.topics & NUMBERED and not self._name.counts
        return rival.kind in (("name", "code", "address") if names else ("count", "measure"))


def sign_lost(scene: Scene, entry: Entry, value: FieldValue, place: Span) -> Objection | None:
    is_positive = value.is_number and value.leaf.value and not str(value.leaf.value).startswith("-")
    signed = negative_span(scene.text, *place) if is_positive and not value.name.counts else None
    if signed is None or DEFAULT.regex("<meaning.deducted>").search(value.field.lower()):
        return None
    if (written := scene.plain[signed[0] : signed[1]]).startswith("("):
        # After the name of a thing, brackets are an aside: "two nights (£180.00)".
        line = scene.text.before(signed[0], 30).rpartition("\n")[2].rstrip(" ")
        is_a_sum = scene.topics_of(re.findall(r"\w+", line)[-2:]) & (MONEY | {"due"}) - {"price"}
        is_sure = bool(is_a_sum or line[-1:] in (":", "\t", "|", "=") or scene.cell_at(place[0]))
    else:
        is_cold = scene.text.match(" ?°| <meaning.degrees_of_heat>", place[1])
        is_sure = bool(is_cold or scene.lexicon.regex("-|<meaning.negative>").search(written))
    return scene.objection(SIGN_LOST, value, place, signed) if is_sure else None


def in_the_past(scene: Scene, entry: Entry, value: FieldValue, place: Span) -> Objection | None:
    today, given, topics = scene.source.reference_date, value.leaf.value, value.name.topics
    moment = read_iso(given) if today and isinstance(given, str) else None
    day = moment.date() if isinstance(moment, datetime) else moment
    is_an_issue_date = topics & {"issued", "invoice"} and "due" not in topics
    if not today or not isinstance(day, date) or day >= today or is_an_issue_date:
        return None
    dates, cue = scene.source.timeline.dates, scene.lexicon.cue
    written = next((one for one in dates[bisect_left(dates, place[:1]) :][:3] if one.end <= place[1]), None)
    # A document's dates count from its own.
    own = [start for one in dates[:3] if not one.needs_reference for start in one.readings]
    is_recent = any(0 <= (day - start).days < 183 for start in own)
    if not written or not written.needs_reference or is_recent or all(one < today for one in written.readings):
        return None
    sentence = scene.clauses.sentences.at(place[0])
    start, end = max(sentence.start, place[0] - 120), min(sentence.stop - 1, place[1] + 60)
    clause = max(scene.clauses.clauses.at(place[0]).start, start)
    looks_ahead = cue("meaning.looking_ahead").search(scene.plain, clause, place[0] + 3)
    is_due = topics & _TO_COME and (today - day).days > 7
    is_to_come = is_due or looks_ahead or scene.asks(*scene.text.tokens_in(clause, place[0]))
    looks_back = cue("meaning.looking_back").search(scene.plain, start, end)
    looks_back = looks_back or scene.lexicon.regex("<meaning.accented_past>").search(scene.text.as_written(start, end))
    return scene.objection(IN_THE_PAST, value, place, (clause, place[1])) if is_to_come and not looks_back else None
