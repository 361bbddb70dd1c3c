"""Where one value takes another's place. Positions are the folded text's.

A cue alone replaces nothing: there must be two values of one kind. So the cues can be everyday words."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from cotejar.text.denials import Withdrawal, find_denials, is_a_number_sign, is_asserted, is_open_ended
from cotejar.text.folding import Claims, Span, Word
from cotejar.text.grammar import (
    ADDING,
    AUXILIARIES,
    BUSY,
    CHANGING,
    COPULAS,
    CORRECTING,
    DETERMINERS,
    FORMER,
    HOLDING,
    IN_STOCK,
    JOINERS,
    MISTAKEN,
    NEGATORS,
    PREPOSITIONS,
    SUITING,
    asks,
    is_light,
    word_set,
)
from cotejar.text.outline import Mention, Outline
from cotejar.text.topics import DOCUMENTS, MEASURES, MOMENTS, MONEY, NUMBERED, PEOPLE, topics_of

# JOINED: Whether one mention can stand in another's place.

REACH = 300
MOST_RIVALS = 8

_ROLES = (MONEY | MEASURES | MOMENTS | PEOPLE | NUMBERED) - DOCUMENTS - {"start", "end", "people"}
_HEDGING = ADDING | {"or", "o", "either", "if"}
_SOME = re.compile(r" (?:of (?:them|us|those|these|which|whom)|de (?:ell[oa]s|nosotr[oa]s|l[oa]s cuales))\b")


def may_replace(new: Mention, old: Mention) -> bool:
    """Whether the two can be values of one thing."""
    if new.written == old.written or new.heading is not None:
        return False
    if {old.kind, new.kind} == {"name", "code"}:
        return True
    if new.kind != old.kind:
        # A number that says nothing of itself can correct any other.
        is_a_number = old.given_kind is None or (old.kind == "code" and len(new.written) > 3)
        is_plain = new.kind == "count" and not new.noun and new.topics & (_ROLES | PEOPLE) <= old.topics
        return is_a_number and is_plain
    roles = [one.topics if old.kind == "name" else one.topics & _ROLES for one in (old, new)]
    if all(roles) and roles[0].isdisjoint(roles[1]):
        return False
    if new.kind == "date" and 0 <= new.start - old.end <= 3:
        # "December 19th, Wednesday" is one date.
        return False
    if new.kind != "count":
        return ("@" in new.written) == ("@" in old.written)
    if "people" in new.topics:
        return not old.noun or bool(old.topics & PEOPLE)
    return new.is_bare or not old.things.isdisjoint(new.things)


def replaced_by(new: Mention, earlier: Sequence[Mention]) -> Mention | None:
    """The one that it most likely stands for."""
    fitting = [old for old in reversed(earlier) if may_replace(new, old)]
    if not fitting:
        # "At 7, sorry, 8."
        is_an_hour_or_day = new.kind == "count" and not new.noun and not new.topics and 0 < (new.value or 0) <= 31
        return next((old for old in earlier[-1:] if is_an_hour_or_day and old.kind in ("time", "date")), None)
    if fitting[0].kind == new.kind or any(old.things & new.things for old in fitting):
        return max(fitting, key=lambda old: len(old.things & new.things))
    # A bare number after "10 cuadernos para el aula 3" is taken for the one that it is nearer to in size.
    return min(fitting[:2], key=lambda old: abs(_size(old) - _size(new)))


def _size(mention: Mention) -> float:
    return math.log1p(abs(float(mention.value or 0)))


def earlier_mentions(outline: Outline, position: int) -> list[Mention]:
    near = outline.mentions_in(max(0, position - REACH), position)
    return [one for one in near if one.end <= position][-MOST_RIVALS:]


def is_plainly_offered(outline: Outline, mention: Mention, since: int = 0) -> bool:
    """Whether it is put forward by itself, and not in a remark on something else or as one more."""
    lead = [word.text for word in mention.lead if word.start >= since and word != mention.label]
    is_plain = all(is_light(word) or mention.topics & topics_of([word]) for word in lead) and HOLDING.isdisjoint(lead)
    return is_plain and not is_remarked_on(outline, mention) and not is_an_addition(outline, mention)


def is_remarked_on(outline: Outline, mention: Mention) -> bool:
    """As in "2 are vegetarians", but not in "6 will be enough"."""
    rest = words_after(outline, mention)
    return bool(rest) and rest[0] in COPULAS | AUXILIARIES | HOLDING and not SUITING.search(" ".join(rest))


def is_an_addition(outline: Outline, mention: Mention) -> bool:
    words = outline.words(mention.around(60, 40))
    is_added = any(word.startswith(("add", "anad", "agreg", "forgot", "olvid")) for word in words)
    # The "or" of "or rather" offers no choice.
    is_hedged = not _HEDGING.isdisjoint(words) and {"rather", "mejor", "bien", "sea"}.isdisjoint(words)
    return is_added or is_hedged or bool(_SOME.match(outline.plain, mention.end))


def words_after(outline: Outline, mention: Mention) -> list[str]:
    """The rest of its item, after its noun."""
    return outline.words(range(mention.phrase_end, min(mention.item.stop, mention.phrase_end + 40)))


# JOINED: Where one value takes another's place. Positions are the folded text's.
# A cue alone replaces nothing: there must be two values of one kind. So the cues can be everyday words.

_INTO = word_set("to into until a al para hasta")
_IN_EXCHANGE = word_set("for with by por")
_SWAPPED = re.compile(r" (?:the|l[oa]s?|el) ((?:\w+ ){0,3}?\w+) (?:for|with|por) (?!favor)")
# Another clause begins, and the number is not alone in its line.
_IN_PROSE = re.compile(r"(?:[,.;!?] |\n| (?:and|but|y|pero) )[a-z', ]*(?<=[a-z,.] )$")
_SETTLED_AT = re.compile(r"\b(?:(?:qued|dej)\w+ en|(?:settle|go|went|manage|do|stick)\w* (?:for|with|on|to)|con) $")


def find_corrections(outline: Outline) -> Iterator[Withdrawal]:
    for cue in CORRECTING.finditer(outline.plain):
        yield from list(_corrected(outline, cue)) or _restated(outline, cue)
    for cue in CHANGING.finditer(outline.plain):
        yield from _changed(outline, cue)
    # The mentions are costly to work out, and most texts have no use for them.
    source = outline.source
    figures = len(outline.whole_numbers) + len(source.codes) + len(source.timeline.plain_dates)
    if figures > 1 or len(source.timeline.times) > 1:
        yield from _outdated(outline)
    if len(outline.whole_numbers) > 1:
        yield from _said_again(outline)


def _replacing(old: Mention, new: Mention, cue: Span, *, is_sure: bool = False) -> Withdrawal:
    return Withdrawal(old.start, old.end, cue, "replaced", new, is_sure)


def _corrected(outline: Outline, cue: re.Match[str]) -> Iterator[Withdrawal]:
    is_sure = bool(cue["sure"] or cue["restating"]) or cue[0] in ("instead", "en su lugar")
    offered = _offered(outline, cue, reads_on=is_sure or bool(cue["apology"]) or cue[0] == "no")
    earlier = earlier_mentions(outline, min(offered[0].start, cue.start())) if offered else []
    for new in offered:
        is_offered = not is_an_addition(outline, new) if is_sure else is_plainly_offered(outline, new, cue.end())
        if not is_offered or not NEGATORS.isdisjoint(word.text for word in new.lead if word.start >= cue.end()):
            continue
        if old := replaced_by(new, earlier):
            earlier.remove(old)
            yield _replacing(old, new, cue.span(), is_sure=is_sure or bool(cue["apology"]))
        elif _restates(outline, cue) and all(map(is_light, outline.words(range(cue.end(), new.start)))):
            yield from _another_thing(earlier, new, cue.span())


def _offered(outline: Outline, cue: re.Match[str], *, reads_on: bool) -> list[Mention]:
    """The values after a cue, or before one that closes its clause ("send 5 instead")."""
    clauses, reach = outline.clauses, cue.end() + 120
    index = clauses.sentences.index(cue.start())
    start, stop = cue.end(), clauses.sentences[index].stop
    if cue["closing"] and not outline.mentions_in(start, min(clauses.items.at(cue.start()).stop, start + 30)):
        start = max(clauses.clauses.at(cue.start()).start, cue.start() - 80)
    if reads_on and not outline.mentions_in(start, min(stop, reach)):
        stop = clauses.sentences[index + 1].stop
    return outline.mentions_in(start, min(stop, reach))[:MOST_RIVALS]


def _restates(outline: Outline, cue: re.Match[str]) -> bool:
    """Whether the cue unsays the words before it, whatever follows. An apology does only in mid-sentence."""
    if cue["restating"] or cue[0] == "instead":
        return True
    is_inside = cue.start() - outline.clauses.sentences.at(cue.start()).start > 3
    return bool(cue["apology"]) and is_inside and outline.text.before(cue.start(), 2) in (", ", "- ", ". ")


def _another_thing(earlier: Sequence[Mention], new: Mention, cue: Span) -> Iterator[Withdrawal]:
    """In "10 cuadernos, perdón, 12 libretas" the noun goes with its count."""
    old = next((one for one in reversed(earlier) if one.kind == "count" and one.noun), None)
    if old and new.kind == "count" and new.noun:
        yield Withdrawal(old.start, old.phrase_end, cue, "replaced", new)


def _restated(outline: Outline, cue: re.Match[str]) -> Iterator[Withdrawal]:
    """Words said again otherwise: "en Cuenca, perdón, en Teruel"."""
    following = outline.text.words_in(cue.end(), cue.end() + 8)
    if not following or not (
        cue.lastgroup in ("restating", "apology", "sure") or cue[0] in ("actually", "no", "mejor")
    ):
        return
    stop = min(outline.clauses.clauses.at(following[0].start).stop, cue.end() + 60)
    said, earlier = outline.text.words_in(cue.end(), stop), outline.text.words_in(cue.start() - 60, cue.start())
    new, old = _naming(said), _naming(earlier)
    if not 0 < len(new) <= 3 or outline.mentions_in(cue.end(), stop) or "\n" in outline.plain[cue.end() : new[0].start]:
        return
    if is_named := all(_is_a_name(outline, word) for word in new):
        old = [word for word in old if _is_a_name(outline, word)]
    old = old[-len(new) :]
    shared = {word.text for word in new} & {word.text for word in old}
    opening = said[0].text
    is_parallel = (
        bool(old) and opening in DETERMINERS | PREPOSITIONS and earlier[earlier.index(old[0]) - 1].text == opening
    )
    is_alone = len(said) == 1 and _restates(outline, cue)
    has_a_verb = any(word.text in COPULAS | AUXILIARIES | NEGATORS for word in said)
    is_an_excuse = bool(cue["apology"]) and opening in ("for", "por", "about", "la", "el", "las") and not shared
    if cue["restating"] or is_named or (not has_a_verb and not is_an_excuse and (shared or is_parallel or is_alone)):
        dropped = (word for word in old if word.text not in shared and not word.text[0].isdigit())
        yield from (Withdrawal(word.start, word.end, cue.span(), "replaced", is_sure=False) for word in dropped)


def _naming(words: list[Word]) -> list[Word]:
    return [word for word in words if not is_light(word.text) and not CORRECTING.fullmatch(word.text)]


def _is_a_name(outline: Outline, word: Word) -> bool:
    opens = word.start - outline.clauses.sentences.at(word.start).start < 2
    return outline.text.as_written(word.start, word.end).istitle() and not opens


def _changed(outline: Outline, cue: re.Match[str]) -> Iterator[Withdrawal]:
    """A verb of change, and then what something is changed into: "move it from 10 April to 17 April"."""
    stop = min(outline.clauses.sentences.at(cue.start()).stop, cue.end() + REACH)
    is_negated = not NEGATORS.isdisjoint(outline.words(range(cue.start() - 12, cue.start())))
    if is_negated or (_INTO | _IN_EXCHANGE).isdisjoint(outline.words(range(cue.end(), stop))):
        return
    for new in outline.mentions_in(cue.end(), stop)[:MOST_RIVALS]:
        link = _preposition(outline, new)
        if link not in _INTO and not (cue["swap"] and link in _IN_EXCHANGE):
            continue
        earlier = earlier_mentions(outline, new.start)
        if old := replaced_by(new, earlier):
            yield _replacing(old, new, cue.span())
        elif cue["swap"]:
            yield from _another_thing([one for one in earlier if one.start > cue.start()], new, cue.span())
    swap = _SWAPPED.match(outline.plain, cue.end(), stop) if cue["swap"] else None
    if swap and not outline.mentions_in(*swap.span()):
        yield Withdrawal(*swap.span(1), cue.span(), "replaced", is_sure=False)


def _preposition(outline: Outline, mention: Mention) -> str | None:
    """The one that governs it, which a date or time may hold: "al 19", "a las 9"."""
    words = [word for word in outline.text.words_in(mention.start - 24, mention.start + 1) if word != mention.label]
    for word in reversed(words):
        if word.text in PREPOSITIONS:
            is_a_time = mention.kind == "time" and word.start == mention.start and word.text == "a"
            if not (is_a_time and outline.text.before(word.start, 3) == "de "):
                return word.text
        elif word.start < mention.start and not is_light(word.text):
            break
    return None


def _outdated(outline: Outline) -> Iterator[Withdrawal]:
    """A value that its item calls past, mistaken or unsuitable, where another is offered near it."""
    doubts: dict[Mention, re.Match[str]] = {}
    for pattern, is_of_dates in ((MISTAKEN, None), (FORMER, False), (IN_STOCK, False), (BUSY, True)):
        for cue in pattern.finditer(outline.plain):
            if not is_a_number_sign(outline, cue.start()):
                doubts |= {one: cue for one in _doubted(outline, cue, is_of_dates) if one not in doubts}
    for old, cue in sorted(doubts.items(), key=lambda doubt: doubt[0].start):
        near = [*outline.mentions_in(old.end, old.end + REACH)[:3], *earlier_mentions(outline, old.start)[:-3:-1]]
        if new := next((one for one in near if one not in doubts and _is_preferred(outline, one, old, cue)), None):
            yield _replacing(old, new, cue.span())


def _doubted(outline: Outline, cue: re.Match[str], is_of_dates: bool | None) -> Iterator[Mention]:
    """Those of the cue's item: its dates and times, its numbers, or with None all of them."""
    item = outline.clauses.items.at(cue.start())
    for one in outline.mentions_in(max(item.start, cue.start() - 40), min(item.stop, cue.end() + 60)):
        is_meant = is_of_dates is None or (one.given_kind in ("date", "time") if is_of_dates else not one.given_kind)
        if is_meant and one.heading is None and not is_open_ended(outline, one) and is_asserted(outline, cue.start()):
            yield one


def _is_preferred(outline: Outline, new: Mention, old: Mention, doubt: re.Match[str]) -> bool:
    if abs(new.start - old.start) > REACH or new.start in old.item or not may_replace(new, old):
        return False
    if is_an_addition(outline, new):
        return False
    if doubt.re is BUSY:
        near = new.around(60, 60)
        return bool(SUITING.search(outline.plain, near.start, near.stop))
    is_asked_for = any(asks(word.text) for word in new.lead)
    if doubt.re is IN_STOCK or (doubt.re is FORMER and new.start < old.start):
        return is_asked_for
    return doubt.re is MISTAKEN or is_plainly_offered(outline, new) or _is_settled_at(outline, new)


def _is_settled_at(outline: Outline, mention: Mention) -> bool:
    return bool(_SETTLED_AT.search(outline.text.before(mention.start, 20)))


def _said_again(outline: Outline) -> Iterator[Withdrawal]:
    """With no cue that is known: a later count of the same thing, or of nothing, that is all its clause says."""
    for previous, number in pairwise(outline.whole_numbers):
        between = outline.plain[previous.end : number.start]
        if number.value % 1 or len(between) > REACH or not _IN_PROSE.search(between):
            continue
        new = next(iter(outline.mentions_in(number.start, number.end)), None)
        if new is None or new.kind != "count" or new.heading is not None or not _is_all_that_is_said(outline, new):
            continue
        paragraph = outline.clauses.paragraphs.at(new.start)
        counts = [
            one for one in earlier_mentions(outline, new.item.start) if one.kind == "count" and one.start in paragraph
        ]
        old = replaced_by(new, counts)
        if old is None or (len(counts) > 1 and not new.noun) or new.things - old.things:
            continue
        # Something must stand between them, or they are a list: "3, 4 y 5".
        if words := [word for word in outline.text.words_in(old.phrase_end, new.start) if word.text not in JOINERS]:
            yield _replacing(old, new, (words[0].start, words[-1].end))


def _is_all_that_is_said(outline: Outline, mention: Mention) -> bool:
    lead, rest = [word.text for word in mention.lead], words_after(outline, mention)
    is_governed = not (PREPOSITIONS | JOINERS | HOLDING).isdisjoint(lead) and not _is_settled_at(outline, mention)
    is_priced = {"they", "each", "cada", "there"} & {*lead, *rest}
    is_last = bool(SUITING.search(" ".join(rest))) or (all(map(is_light, rest)) and PREPOSITIONS.isdisjoint(rest))
    is_plain = is_plainly_offered(outline, mention) and mention.label is None and not is_remarked_on(outline, mention)
    return is_plain and is_last and not (is_governed or is_priced or mention.topics)


# JOINED: All that a text takes back, ready to be looked up by place. Positions are the folded text's.

# The same thing asked for again, in another way: "..., send them to room 6", "... sino por correo".
_TAKEN_UP = re.compile(
    r"\W+(?:(?:but|pero|mejor|just|please|instead),? )*"
    r"(?:(?P<verb>\w+) (?:it|them)\b|(?P<joined>\w{3,}l[oa]s?)\b|sino (?:a|al|por|en|para|con)\b|but (?:to|by|on|in"
    r"|at)\b)"
)
_BLOCK = 64
_REACH = 160


class Withdrawals:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        denials = list(find_denials(outline))
        self._denied = Claims(len(outline.plain), ((one.start, one.end) for one in denials if one.force != "lacking"))
        corrections = [one for one in find_corrections(outline) if not (one.heir and self._is_denied(one.heir))]
        self._by_block: defaultdict[int, list[Withdrawal]] = defaultdict(list)
        self._forebears: dict[Mention, Mention] = {}
        for one in (*(part for denial in denials for part in self._narrowed(denial)), *corrections):
            if not self._has_a_say(one):
                continue
            for block in range(one.start // _BLOCK, one.end // _BLOCK + 1):
                self._by_block[block].append(one)
            if one.heir and (old := outline.mentions_in(one.start, one.end)):
                self._forebears[one.heir] = self._forebears.get(old[0], old[0])

    def over(self, start: int, end: int) -> Iterator[Withdrawal]:
        """Those that reach this stretch. It is spared by one whose cue it holds, as "not urgent" does."""
        for block in range(start // _BLOCK, end // _BLOCK + 1):
            for one in self._by_block.get(block, ()):
                if one.start < end and start < one.end and not (start < one.cue[1] and one.cue[0] < end):
                    yield one

    def forebear(self, mention: Mention) -> Mention | None:
        """The first of those whose place it takes."""
        return self._forebears.get(mention)

    def _has_a_say(self, one: Withdrawal) -> bool:
        """What is only quoted takes back nothing that the writer says, and what was corrected doesn't come back."""
        kind_at = self._outline.parts.kind_at
        speakers = {kind_at(one.cue[0]), kind_at(one.heir.start if one.heir else one.cue[0])}
        corrected = map(self.forebear, self._outline.mentions_in(one.start, one.end)) if one.heir else ()
        return speakers <= {"own", kind_at(one.start)} and one.heir not in corrected

    def _is_denied(self, mention: Mention) -> bool:
        return not self._denied.is_free(mention.start, mention.end)

    def _narrowed(self, denial: Withdrawal) -> list[Withdrawal]:
        """ "No mandéis 10 cuadernos, mandad 15" denies the 10, and not the notebooks."""
        if denial.force == "lacking":
            return [denial]
        outline = self._outline
        inside = outline.mentions_in(denial.start, denial.end)
        offered = self._offered(denial) if inside else []
        pairs = [(old, new) for new in offered if (old := replaced_by(new, inside))]
        is_another_order = any(new.kind == "count" and all(new is not heir for _, heir in pairs) for new in offered)
        if pairs and not is_another_order:
            return [Withdrawal(old.start, old.end, denial.cue, "replaced", new) for old, new in pairs]
        again = _TAKEN_UP.match(outline.plain, denial.end)
        if again and asks(again["verb"] or again["joined"] or "send") and denial.cue[0] < denial.start:
            words = outline.text.words_in(denial.start, denial.end)
            ways = [word for at, word in enumerate(words) if word.text in PREPOSITIONS - {"de", "of"} and at]
            return [replace(denial, start=ways[-1].start if ways else words[-1].start)]
        return [denial]

    def _offered(self, denial: Withdrawal) -> list[Mention]:
        """What is put forward right after a denial or, where that has no verb, right before it."""
        outline, sentences = self._outline, self._outline.clauses.sentences
        start, end = min(denial.start, denial.cue[0]), max(denial.end, denial.cue[1])
        stop = min(sentences[sentences.index(end - 1) + 1].stop or len(outline.plain), end + _REACH)
        offered = [one for one in outline.mentions_in(end, stop) if is_plainly_offered(outline, one, end)]
        if not offered and all(is_light(word) and not asks(word) for word in outline.words(range(*denial.cue))[:1]):
            since = sentences.at(start).start
            is_verbless = denial.force == "replaced" or len(outline.words(range(*denial.cue))) == 1
            offered = [one for one in earlier_mentions(outline, start)[-1:] if one.start >= since and is_verbless]
        return [one for one in offered if not self._is_denied(one)]
