"""Where one value takes another's place. Positions are the folded text's.

A cue alone replaces nothing: there must be two values of one kind. So the cues can be everyday words.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from cotejar.text.folding import Word
from cotejar.text.spans import Span
from cotejar.text.structure.mentions import Mention
from cotejar.text.structure.outline import Outline
from cotejar.text.structure.words import (
    AUXILIARIES,
    COPULAS,
    DETERMINERS,
    HOLDING,
    JOINERS,
    NEGATORS,
    PREPOSITIONS,
    asks,
    is_light,
    word_set,
)
from cotejar.text.withdrawal.cues import BUSY, CHANGING, CORRECTING, FORMER, IN_STOCK, MISTAKEN, SUITING
from cotejar.text.withdrawal.denial import Withdrawal, is_a_number_sign, is_asserted, is_open_ended
from cotejar.text.withdrawal.rivals import (
    MOST_RIVALS,
    REACH,
    earlier_mentions,
    is_an_addition,
    is_plainly_offered,
    is_remarked_on,
    may_replace,
    replaced_by,
    words_after,
)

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
