"""Whether the text calls a value by another name than its field's: the subtotal for the total, nights for guests."""

import re
from collections import defaultdict

from cotejar.records.checks.meaning.entries import MOST_PLACES, Entry, Name, Scene, Value
from cotejar.text.spans import Span
from cotejar.text.structure.mentions import Mention
from cotejar.text.structure.naming import senses
from cotejar.text.structure.topics import MEASURES, MONEY, NUMBERED, PEOPLE

# A field about one topic of a family is not about another.
_FAMILIES = (MONEY, {"issued", "invoice", "due"}, {"arrival", "departure"}, NUMBERED, MEASURES | PEOPLE | {"rooms"})
_ANY_AMOUNT = (("amount",), ("importe",), ("monto",), ("cost",), ("coste",))
_WORD_BEFORE = re.compile(r"\b(\w+)(?::| the| la| el)? +$")
_WAYS = {"de": "start", "a": "end", "hacia": "end", "para": "end"}


def has_another_role(scene: Scene, entry: Entry, value: Value, mention: Mention) -> bool:
    name = value.name
    if not name.senses or name.is_said_of(mention) or scene.pairs_in_turn:
        return False
    if name.is_money and "number" in value.leaf.field.kinds and _is_no_money(mention):
        return scene.side(_Named).has_money
    others = [one for one in entry.values if one not in entry.phrases and one.name.is_said_of(mention)]
    is_counted = bool(mention.noun) and not mention.is_bare and not name.counts_the_item
    if is_counted and any(one.is_number and one.leaf.value != value.leaf.value for one in others):
        return True
    is_specific = name.words not in _ANY_AMOUNT or mention.heading is not None
    is_akin = is_specific and any(name.topics & family and mention.topics & family for family in _FAMILIES)
    if not (others or is_akin):
        return False
    # That alone is little: the text must also call another value by this field's name.
    is_among_others = len(entry.group.entries) > 1 or mention.heading is not None
    sentence = scene.outline.clauses.sentences.index(mention.start) if is_among_others else None
    rivals = scene.side(_Named).of(name).get(sentence, [])[:MOST_PLACES]
    return any(one.written != mention.written and _may_fill(name, one, mention) for one in rivals)


def is_swapped(scene: Scene, entry: Entry, value: Value, place: Span) -> bool:
    """Of words: whether each of two stands under the other's name, as in "de Soria a Burgos"."""
    if len(entry.phrases) < 2 or not (label := _label(scene, place)) or label & value.name.senses:
        return False
    return any(
        other.places.first and (label & other.name.senses) and _label(scene, other.places.first) & value.name.senses
        for other in entry.phrases[:MOST_PLACES]
        if other.name.senses.isdisjoint(value.name.senses)
    )


def _label(scene: Scene, place: Span) -> frozenset[str]:
    found = _WORD_BEFORE.search(scene.outline.text.before(place[0], 24))
    return frozenset({_WAYS[found[1]]} if found[1] in _WAYS else senses((found[1],))) if found else frozenset()


def _is_no_money(mention: Mention) -> bool:
    """ "12.50 net" is money, whatever follows it."""
    has_cents = mention.written[-3:-2] in (".", ",")
    return mention.kind in ("measure", "name") or (mention.kind == "count" and bool(mention.noun) and not has_cents)


def _may_fill(name: Name, rival: Mention, mention: Mention) -> bool:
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
        self._found: dict[Name, dict[int | None, list[Mention]]] = {}
        self.has_money = any(one.kind == "money" and scene.stands(one) for one in scene.outline.mentions)

    def of(self, name: Name) -> dict[int | None, list[Mention]]:
        """By the number of their sentence, and all of them under None."""
        if name not in self._found:
            found: defaultdict[int | None, list[Mention]] = defaultdict(list)
            for one in self._scene.outline.mentions:
                if name.is_said_of(one) and self._scene.stands(one):
                    found[self._scene.outline.clauses.sentences.index(one.start)].append(one)
                    found[None].append(one)
            self._found[name] = found
        return self._found[name]
