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
from cotejar.text.grammar import AT_A_WORD, asks, is_light
from cotejar.text.outline import Mention, Outline
from cotejar.text.topics import DOCUMENTS, MEASURES, MOMENTS, MONEY, NUMBERED, PEOPLE, topics_of

_REACH = 300
_MOST_RIVALS = 8

_ROLES = (MONEY | MEASURES | MOMENTS | PEOPLE | NUMBERED) - DOCUMENTS - {"start", "end", "people"}
_CORRECTING = (
    rf"{AT_A_WORD}(?:(?:(?P<restating><correction.restating>)|(?P<sure><correction.sure>)"
    r"|(?P<apology><correction.apology>)|(?P<closing><correction.closing>)|<correction.turning>)\b"
    r"|(?<![^\W_] )<grammar.no>(?=,|[.!] +[a-z]+ ))|(?<!\S)\*(?=\d)"
)
_CHANGING = rf"{AT_A_WORD}(?:(?P<swap><correction.swapping>)|<correction.moving>)\b"
# What an item may say against its value, the gravest first.
_MISTAKEN = r"\b(?=\w)<correction.mistaken>\b"
_FORMER = r"\b(?=\w)<correction.former>\b"
_IN_STOCK = r"\b(?=\w)<grammar.holding>\b"
_BUSY = r"\b(?=\w)(?:<grammar.absence>|<correction.busy>)\b|<grammar.negation>"
_SOME = r" <correction.some_of>\b"

_SWAPPED = r" <correction.swapped_article> ((?:\w+ ){0,3}?\w+) <correction.swapped_for> "
# Another clause begins, and the number is not alone in its line.
_IN_PROSE = r"(?:[,.;!?] |\n| <correction.new_clause> )[a-z', ]*(?<=[a-z,.] )$"
_SETTLED_AT = r"\b<correction.settled_at> $"

# The same thing asked for again, in another way: "..., send them to room 6", "... sino por correo".
_TAKEN_UP = (
    r"\W+(?:<correction.softening>,? )*"
    r"(?:(?P<verb>\w+) <correction.pronoun_after>|(?P<joined><correction.with_pronoun>)|<correction.another_way>)\b"
)
_BLOCK = 64
_OFFER_REACH = 160


class Withdrawals:
    """All that a text takes back, ready to be looked up by place."""

    def __init__(self, outline: Outline) -> None:
        self._outline, self._lexicon = outline, outline.lexicon
        denials = list(find_denials(outline))
        self._denied = Claims(len(outline.plain), ((one.start, one.end) for one in denials if one.force != "lacking"))
        corrections = [one for one in _find_corrections(outline) if not (one.heir and self._is_denied(one.heir))]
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
        again = outline.text.match(_TAKEN_UP, denial.end)
        verb = again and (again["verb"] or again["joined"])
        if again and (not verb or asks(verb, self._lexicon)) and denial.cue[0] < denial.start:
            words = outline.text.words_in(denial.start, denial.end)
            prepositions = self._lexicon.words("grammar.prepositions") - self._lexicon.words("grammar.of")
            ways = [word for word in words[1:] if word.text in prepositions]
            return [replace(denial, start=ways[-1].start if ways else words[-1].start)]
        return [denial]

    def _offered(self, denial: Withdrawal) -> list[Mention]:
        """What is put forward right after a denial or, where that has no verb, right before it."""
        outline, sentences = self._outline, self._outline.clauses.sentences
        start, end = min(denial.start, denial.cue[0]), max(denial.end, denial.cue[1])
        stop = min(sentences[sentences.index(end - 1) + 1].stop or len(outline.plain), end + _OFFER_REACH)
        offered = [one for one in outline.mentions_in(end, stop) if is_plainly_offered(outline, one, end)]
        said = outline.words(range(*denial.cue))
        if not offered and all(is_light(word, self._lexicon) and not asks(word, self._lexicon) for word in said[:1]):
            since = sentences.at(start).start
            is_verbless = denial.force == "replaced" or len(said) == 1
            offered = [one for one in _earlier_mentions(outline, start)[-1:] if one.start >= since and is_verbless]
        return [one for one in offered if not self._is_denied(one)]


def _may_replace(new: Mention, old: Mention) -> bool:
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
    fitting = [old for old in reversed(earlier) if _may_replace(new, old)]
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


def _earlier_mentions(outline: Outline, position: int) -> list[Mention]:
    near = outline.mentions_in(max(0, position - _REACH), position)
    return [one for one in near if one.end <= position][-_MOST_RIVALS:]


def is_plainly_offered(outline: Outline, mention: Mention, since: int = 0) -> bool:
    """Whether it is put forward by itself, and not in a remark on something else or as one more."""
    lexicon = outline.lexicon
    lead = [word.text for word in mention.lead if word.start >= since and word != mention.label]
    is_plain = all(is_light(word, lexicon) or mention.topics & topics_of([word], lexicon) for word in lead)
    if not is_plain or lexicon.any_in("grammar.holding", lead):
        return False
    return not is_remarked_on(outline, mention) and not _is_an_addition(outline, mention)


def is_remarked_on(outline: Outline, mention: Mention) -> bool:
    """As in "2 are vegetarians", but not in "6 will be enough"."""
    rest = _words_after(outline, mention)
    verbs = outline.lexicon.words("grammar.copulas", "grammar.auxiliaries", "grammar.holding")
    return bool(rest) and rest[0] in verbs and not outline.lexicon.cue("correction.suiting").search(" ".join(rest))


def _is_an_addition(outline: Outline, mention: Mention) -> bool:
    lexicon = outline.lexicon
    words = outline.words(mention.around(60, 40))
    is_added = any(map(lexicon.regex("<correction.added>").match, words))
    # The "or" of "or rather" offers no choice.
    hedging = lexicon.words("grammar.adding", "correction.hedging")
    is_hedged = not hedging.isdisjoint(words) and lexicon.words("correction.no_choice").isdisjoint(words)
    return is_added or is_hedged or bool(outline.text.match(_SOME, mention.end))


def _words_after(outline: Outline, mention: Mention) -> list[str]:
    """The rest of its item, after its noun."""
    return outline.words(range(mention.phrase_end, min(mention.item.stop, mention.phrase_end + 40)))


def _find_corrections(outline: Outline) -> Iterator[Withdrawal]:
    for cue in outline.lexicon.regex(_CORRECTING).finditer(outline.plain):
        yield from list(_corrected(outline, cue)) or _restated(outline, cue)
    # A verb of change says nothing without a word that leads to the new value.
    if not outline.vocabulary.isdisjoint(outline.lexicon.words("correction.into", "correction.in_exchange")):
        for cue in outline.lexicon.regex(_CHANGING).finditer(outline.plain):
            yield from _changed(outline, cue)
    # The mentions are costly to work out, and most texts have no use for them.
    source = outline.source
    figures = len(outline.whole_numbers) + len(source.codes) + len(source.timeline.plain_dates)
    if figures > 1 or len(source.timeline.times) > 1:
        yield from _outdated(outline)
        yield from _succeeded(outline)
    if len(outline.whole_numbers) > 1:
        yield from _said_again(outline)


def _replacing(old: Mention, new: Mention, cue: Span, *, is_sure: bool = False) -> Withdrawal:
    return Withdrawal(old.start, old.end, cue, "replaced", new, is_sure)


def _corrected(outline: Outline, cue: re.Match[str]) -> Iterator[Withdrawal]:
    lexicon = outline.lexicon
    is_sure = bool(cue["sure"] or cue["restating"]) or cue[0] in lexicon.words("correction.in_its_place")
    offered = _offered(outline, cue, reads_on=is_sure or bool(cue["apology"]) or cue[0] in lexicon.words("grammar.no"))
    earlier = _earlier_mentions(outline, min(offered[0].start, cue.start())) if offered else []
    for new in offered:
        is_offered = not _is_an_addition(outline, new) if is_sure else is_plainly_offered(outline, new, cue.end())
        lead = (word.text for word in new.lead if word.start >= cue.end())
        if not is_offered or lexicon.any_in("grammar.negators", lead):
            continue
        if old := replaced_by(new, earlier):
            earlier.remove(old)
            yield _replacing(old, new, cue.span(), is_sure=is_sure or bool(cue["apology"]))
        elif _restates(outline, cue) and _are_light(outline, outline.words(range(cue.end(), new.start))):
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
    return outline.mentions_in(start, min(stop, reach))[:_MOST_RIVALS]


def _restates(outline: Outline, cue: re.Match[str]) -> bool:
    """Whether the cue unsays the words before it, whatever follows. An apology does only in mid-sentence."""
    if cue["restating"] or cue[0] in outline.lexicon.words("correction.unsaying"):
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
    lexicon = outline.lexicon
    following = outline.text.words_in(cue.end(), cue.end() + 8)
    rewords = cue.lastgroup in ("restating", "apology", "sure") or cue[0] in lexicon.words("correction.rewording")
    if not following or not rewords:
        return
    stop = min(outline.clauses.clauses.at(following[0].start).stop, cue.end() + 60)
    said, earlier = outline.text.words_in(cue.end(), stop), outline.text.words_in(cue.start() - 60, cue.start())
    new, old = _naming(outline, said), _naming(outline, earlier)
    if not 0 < len(new) <= 3 or outline.mentions_in(cue.end(), stop) or "\n" in outline.plain[cue.end() : new[0].start]:
        return
    if is_named := all(_is_a_name(outline, word) for word in new):
        old = [word for word in old if _is_a_name(outline, word)]
    old = old[-len(new) :]
    shared = {word.text for word in new} & {word.text for word in old}
    opening = said[0].text
    is_a_link = opening in lexicon.words("grammar.determiners", "grammar.prepositions")
    is_parallel = bool(old) and is_a_link and earlier[earlier.index(old[0]) - 1].text == opening
    is_alone = len(said) == 1 and _restates(outline, cue)
    verbs = lexicon.words("grammar.copulas", "grammar.auxiliaries", "grammar.negators")
    has_a_verb = any(word.text in verbs for word in said)
    is_an_excuse = bool(cue["apology"]) and opening in lexicon.words("correction.excusing") and not shared
    if cue["restating"] or is_named or (not has_a_verb and not is_an_excuse and (shared or is_parallel or is_alone)):
        dropped = (word for word in old if word.text not in shared and not word.text[0].isdigit())
        yield from (Withdrawal(word.start, word.end, cue.span(), "replaced", is_sure=False) for word in dropped)


def _are_light(outline: Outline, words: list[str]) -> bool:
    return all(is_light(word, outline.lexicon) for word in words)


def _naming(outline: Outline, words: list[Word]) -> list[Word]:
    correcting = outline.lexicon.regex(_CORRECTING)
    return [word for word in words if not is_light(word.text, outline.lexicon) and not correcting.fullmatch(word.text)]


def _is_a_name(outline: Outline, word: Word) -> bool:
    opens = word.start - outline.clauses.sentences.at(word.start).start < 2
    return outline.text.as_written(word.start, word.end).istitle() and not opens


def _changed(outline: Outline, cue: re.Match[str]) -> Iterator[Withdrawal]:
    """A verb of change, and then what something is changed into: "move it from 10 April to 17 April"."""
    lexicon = outline.lexicon
    stop = min(outline.clauses.sentences.at(cue.start()).stop, cue.end() + _REACH)
    is_negated = lexicon.any_in("grammar.negators", outline.words(range(cue.start() - 12, cue.start())))
    into, links = lexicon.words("correction.into"), lexicon.words("correction.into", "correction.in_exchange")
    if is_negated or links.isdisjoint(outline.words(range(cue.end(), stop))):
        return
    for new in outline.mentions_in(cue.end(), stop)[:_MOST_RIVALS]:
        link = _preposition(outline, new)
        if link not in (links if cue["swap"] else into):
            continue
        earlier = _earlier_mentions(outline, new.start)
        if old := replaced_by(new, earlier):
            yield _replacing(old, new, cue.span())
        elif cue["swap"]:
            yield from _another_thing([one for one in earlier if one.start > cue.start()], new, cue.span())
    swap = lexicon.regex(_SWAPPED).match(outline.plain, cue.end(), stop) if cue["swap"] else None
    if swap and not outline.mentions_in(*swap.span()):
        yield Withdrawal(*swap.span(1), cue.span(), "replaced", is_sure=False)


def _succeeded(outline: Outline) -> Iterator[Withdrawal]:
    """ "45, up from 30" has a value on either side of its cue, and "pick it up from Leeds" has not."""
    for cue in outline.lexicon.cue("correction.succeeding").finditer(outline.plain):
        following = outline.mentions_in(cue.end(), min(outline.clauses.items.at(cue.start()).stop, cue.end() + 30))
        for new, old in zip(_earlier_mentions(outline, cue.start())[-1:], following, strict=False):
            is_set_off = not outline.text.before(cue.start(), 2).rstrip()[-1:].isalpha()
            is_next = is_set_off or _are_light(outline, outline.words(range(new.phrase_end, cue.start())))
            if is_next and (_may_replace(new, old) or _may_replace(old, new)):
                yield _replacing(old, new, cue.span(), is_sure=True)


def _preposition(outline: Outline, mention: Mention) -> str | None:
    """The one that governs it, which a date or time may hold: "al 19", "a las 9"."""
    lexicon = outline.lexicon
    words = [word for word in outline.text.words_in(mention.start - 24, mention.start + 1) if word != mention.label]
    for word in reversed(words):
        if word.text in lexicon.words("grammar.prepositions"):
            is_a_time = mention.kind == "time" and word.start == mention.start
            if not (is_a_time and outline.text.match("<correction.ends_a_span>", word.start)):
                return word.text
        elif word.start < mention.start and not is_light(word.text, lexicon):
            break
    return None


def _outdated(outline: Outline) -> Iterator[Withdrawal]:
    """A value that its item calls past, mistaken or unsuitable, where another is offered near it."""
    doubts: dict[Mention, tuple[str, Span]] = {}
    timeline = outline.source.timeline
    of_dates = [(_BUSY, True)] if timeline.dates or timeline.times else []
    for pattern, is_of_dates in ((_MISTAKEN, None), (_FORMER, False), (_IN_STOCK, False), *of_dates):
        for cue in outline.lexicon.regex(pattern).finditer(outline.plain):
            if not is_a_number_sign(outline, cue.start()):
                doubts |= {
                    one: (pattern, cue.span()) for one in _doubted(outline, cue, is_of_dates) if one not in doubts
                }
    for old, (doubt, span) in sorted(doubts.items(), key=lambda pair: pair[0].start):
        near = [*outline.mentions_in(old.end, old.end + _REACH)[:3], *_earlier_mentions(outline, old.start)[:-3:-1]]
        if new := next((one for one in near if one not in doubts and _is_preferred(outline, one, old, doubt)), None):
            yield _replacing(old, new, span)


def _doubted(outline: Outline, cue: re.Match[str], is_of_dates: bool | None) -> Iterator[Mention]:
    """Those of the cue's item: its dates and times, its numbers, or with None all of them."""
    item = outline.clauses.items.at(cue.start())
    for one in outline.mentions_in(max(item.start, cue.start() - 40), min(item.stop, cue.end() + 60)):
        is_meant = is_of_dates is None or (one.given_kind in ("date", "time") if is_of_dates else not one.given_kind)
        if is_meant and one.heading is None and not is_open_ended(outline, one) and is_asserted(outline, cue.start()):
            yield one


def _is_preferred(outline: Outline, new: Mention, old: Mention, doubt: str) -> bool:
    if abs(new.start - old.start) > _REACH or new.start in old.item or not _may_replace(new, old):
        return False
    if _is_an_addition(outline, new):
        return False
    if doubt is _BUSY:
        near = new.around(60, 60)
        return bool(outline.lexicon.cue("correction.suiting").search(outline.plain, near.start, near.stop))
    is_asked_for = any(asks(word.text, outline.lexicon) for word in new.lead)
    if doubt is _IN_STOCK or (doubt is _FORMER and new.start < old.start):
        return is_asked_for
    return doubt is _MISTAKEN or is_plainly_offered(outline, new) or _is_settled_at(outline, new)


def _is_settled_at(outline: Outline, mention: Mention) -> bool:
    return bool(outline.text.match_before(_SETTLED_AT, mention.start, 20))


def _said_again(outline: Outline) -> Iterator[Withdrawal]:
    """With no cue that is known: a later count of the same thing, or of nothing, that is all its clause says."""
    for previous, number in pairwise(outline.whole_numbers):
        between = outline.plain[previous.end : number.start]
        if number.value % 1 or len(between) > _REACH or not outline.lexicon.regex(_IN_PROSE).search(between):
            continue
        new = next(iter(outline.mentions_in(number.start, number.end)), None)
        if new is None or new.kind != "count" or new.heading is not None or not _is_all_that_is_said(outline, new):
            continue
        paragraph = outline.clauses.paragraphs.at(new.start)
        counts = [
            one for one in _earlier_mentions(outline, new.item.start) if one.kind == "count" and one.start in paragraph
        ]
        old = replaced_by(new, counts)
        if old is None or (len(counts) > 1 and not new.noun) or new.things - old.things:
            continue
        # Something must stand between them, or they are a list: "3, 4 y 5".
        joiners = outline.lexicon.words("grammar.joiners")
        if words := [word for word in outline.text.words_in(old.phrase_end, new.start) if word.text not in joiners]:
            yield _replacing(old, new, (words[0].start, words[-1].end))


def _is_all_that_is_said(outline: Outline, mention: Mention) -> bool:
    lexicon = outline.lexicon
    lead, rest = [word.text for word in mention.lead], _words_after(outline, mention)
    governing = lexicon.words("grammar.prepositions", "grammar.joiners", "grammar.holding")
    is_governed = not governing.isdisjoint(lead) and not _is_settled_at(outline, mention)
    is_priced = lexicon.words("correction.of_each") & {*lead, *rest}
    suits = bool(lexicon.cue("correction.suiting").search(" ".join(rest)))
    is_last = suits or (_are_light(outline, rest) and not lexicon.any_in("grammar.prepositions", rest))
    is_plain = is_plainly_offered(outline, mention) and mention.label is None and not is_remarked_on(outline, mention)
    return is_plain and is_last and not (is_governed or is_priced or mention.topics)
