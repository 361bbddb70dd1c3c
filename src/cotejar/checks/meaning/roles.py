"""A value that the text gives to another noun, row or column, or calls by another name than its field's."""

import re
from collections import defaultdict
from itertools import islice

from cotejar.checks.meaning.entries import MOST_PLACES, Entry, FieldName, FieldValue, Level, Scene
from cotejar.checks.meaning.quantities import counts_something_else
from cotejar.lang import DEFAULT
from cotejar.messages import tr
from cotejar.outcome import Kind, Objection, Reason
from cotejar.text.folding import Span
from cotejar.text.outline import Mention
from cotejar.text.topics import MEASURES, MONEY, NUMBERED, PEOPLE, senses, topics_of

MISATTACHED = Kind("belongs_elsewhere", Reason.CONTRADICTED, tr("the text says {value!j} of something else: {words!j}"))
TWO_CELLS = Kind("two_cells", Reason.CONTRADICTED, tr("{value!j} runs two cells of a row together: {words!j}"))

# A field about one topic of a family is not about another.
_FAMILIES = (MONEY, {"issued", "invoice", "due"}, {"arrival", "departure"}, NUMBERED, MEASURES | PEOPLE | {"rooms"})
_SPACED = re.compile(r"\d+(?: \d+)+(?:[.,]\d+)?")
_NET_TOTAL = r"\b<invoice.net_total>\W*(?:[a-z]{2,3}\W*)?$"
_LEVELS: tuple[Level, ...] = ("items", "sentences", "paragraphs")


def misattached(scene: Scene, entry: Entry, value: FieldValue, place: Span) -> Objection | None:
    if not value.is_number and (value.leaf.field.choices or not value.name.senses):
        return None
    mention = scene.mention_at(value, place)
    if mention is None:
        is_wrong = _is_swapped(scene, entry, value, place)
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


def crossed(scene: Scene, entry: Entry, value: FieldValue) -> Objection | None:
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


def _fits(scene: Scene, entry: Entry, value: FieldValue, mention: Mention, place: Span) -> bool:
    return _is_a_total(scene, value, mention) or not (
        _is_in_another_row(scene, entry, value, mention)
        or (value.is_number and value.name.counts and counts_something_else(scene, entry, value, mention, place))
        or _has_another_role(scene, entry, value, mention)
    )


def _is_a_total(scene: Scene, value: FieldValue, mention: Mention) -> bool:
    """Totals stand in a table's last column, and are named by their row."""
    if mention.heading is None or not (topics := value.name.topics & {"total", "subtotal", "tax"}):
        return False
    line = scene.outline.clauses.lines.at(mention.start)
    # A line's `amount` is a total too, but not that of such a row.
    is_specific = " ".join(value.name.words) not in DEFAULT.words("meaning.any_amount")
    named = topics_of(scene.outline.words(range(line.start, mention.start))[:3], scene.lexicon)
    return is_specific and topics == named & {"total", "subtotal", "tax"}


def _corrects(scene: Scene, value: FieldValue) -> bool:
    mentions = (scene.mention_at(value, place) for place in islice(value.places, MOST_PLACES))
    return any(mention and scene.withdrawals.forebear(mention) for mention in mentions)


def _around(scene: Scene, place: Span) -> Span:
    """A few words on either side, within its item."""
    text, item = scene.outline.text, scene.outline.clauses.items.at(place[0])
    before = text.words_in(max(item.start, place[0] - 40), place[0])[-3:]
    after = text.words_in(place[1], min(item.stop, place[1] + 40))[:3]
    return before[0].start if before else place[0], after[-1].end if after else place[1]


def _joins_two_cells(scene: Scene, entry: Entry, value: FieldValue, place: Span) -> bool:
    """By the table's headings, or because the record takes a piece of it too."""
    start, end = place
    if not _SPACED.fullmatch(scene.outline.plain, start, end):
        return False
    if cell := scene.outline.cell_at(end - 1):
        return start < cell.start
    others = (one.places for one in entry.values if one.is_number and one.places is not value.places)
    return any(all(start <= at and to <= end for at, to in islice(places, MOST_PLACES)) for places in others)


def _is_in_another_row(scene: Scene, entry: Entry, value: FieldValue, mention: Mention) -> bool:
    if mention.heading is None or entry.anchor in (None, value) or not (entry.anchor and entry.anchor.places.first):
        return False
    places, lines = entry.anchor.places, scene.outline.clauses.lines
    line, own = lines.at(mention.start), lines.at(entry.anchor.places.first[0])
    if places.overlap(line.start, line.stop - 1):
        return False
    return any(one.heading == mention.heading for one in scene.outline.mentions_in(own.start, own.stop)[:MOST_PLACES])


def _has_another_role(scene: Scene, entry: Entry, value: FieldValue, mention: Mention) -> bool:
    """Whether the text calls it by another name than its field's: the subtotal for the total, nights for guests."""
    name = value.name
    if not name.senses or name.is_said_of(mention) or scene.pairs_in_turn:
        return False
    if name.is_money and "number" in value.leaf.field.kinds and _is_no_money(mention):
        return scene.side(_Named).has_money
    others = [one for one in entry.values if one not in entry.phrases and one.name.is_said_of(mention)]
    is_counted = bool(mention.noun) and not mention.is_bare and not name.counts_the_item
    if is_counted and any(one.is_number and one.leaf.value != value.leaf.value for one in others):
        return True
    is_specific = " ".join(name.words) not in DEFAULT.words("meaning.any_amount") or mention.heading is not None
    is_akin = is_specific and any(name.topics & family and mention.topics & family for family in _FAMILIES)
    if not (others or is_akin):
        return False
    # That alone is little: the text must also call another value by this field's name.
    is_among_others = len(entry.group.entries) > 1 or mention.heading is not None
    sentence = scene.outline.clauses.sentences.index(mention.start) if is_among_others else None
    rivals = scene.side(_Named).of(name).get(sentence, [])[:MOST_PLACES]
    # A till may call its total "net total", and repeat the true subtotal as an "amount".
    is_net_total = "total" in name.topics and "subtotal" in mention.topics
    repeats = {mention.written, *(scene.side(_Named).subtotals if is_net_total else ())}
    if is_net_total and scene.lexicon.regex(_NET_TOTAL).search(scene.outline.text.before(mention.start, 24)):
        # Then no smaller figure is the total, and nor is one from before a discount.
        since = max((at for at in scene.side(_Named).discounts if at < mention.start), default=0)
        least = abs(float(mention.value or 0))
        rivals = [one for one in rivals if one.start >= since and abs(float(one.value or 0)) > least]
    return any(one.written not in repeats and _may_fill(name, one, mention) for one in rivals)


def _is_swapped(scene: Scene, entry: Entry, value: FieldValue, place: Span) -> bool:
    """Of words: whether each of two stands under the other's name, as in "de Soria a Burgos"."""
    if len(entry.phrases) < 2 or not (label := _label(scene, place)) or label & value.name.senses:
        return False
    return any(
        other.places.first and (label & other.name.senses) and _label(scene, other.places.first) & value.name.senses
        for other in entry.phrases[:MOST_PLACES]
        if other.name.senses.isdisjoint(value.name.senses)
    )


def _label(scene: Scene, place: Span) -> frozenset[str]:
    """The senses of the word before it."""
    word_before = scene.lexicon.regex(r"\b(\w+)(?::| <meaning.articles>)? +$")
    if not (found := word_before.search(scene.outline.text.before(place[0], 24))):
        return frozenset()
    way = scene.lexicon.table("meaning.ways").get(found[1])
    return frozenset([way]) if way else senses((found[1],), scene.lexicon)


def _is_no_money(mention: Mention) -> bool:
    """ "12.50 net" is money, whatever follows it."""
    has_cents = mention.written[-3:-2] in (".", ",")
    return mention.kind in ("measure", "name") or (mention.kind == "count" and bool(mention.noun) and not has_cents)


def _may_fill(name: FieldName, rival: Mention, mention: Mention) -> bool:
    if {mention.kind, rival.kind} & {"date", "time"}:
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
        self._found: dict[FieldName, dict[int | None, list[Mention]]] = {}
        self.subtotals = {one.written for one in scene.outline.mentions if "subtotal" in one.topics}
        self.discounts = [one.start for one in scene.outline.mentions if "discount" in one.topics]
        self.has_money = any(one.kind == "money" and scene.stands(one) for one in scene.outline.mentions)

    def of(self, name: FieldName) -> dict[int | None, list[Mention]]:
        """By the number of their sentence, and all of them under None."""
        if name not in self._found:
            found: defaultdict[int | None, list[Mention]] = defaultdict(list)
            for one in self._scene.outline.mentions:
                if name.is_said_of(one) and self._scene.stands(one):
                    found[self._scene.outline.clauses.sentences.index(one.start)].append(one)
                    found[None].append(one)
            self._found[name] = found
        return self._found[name]
