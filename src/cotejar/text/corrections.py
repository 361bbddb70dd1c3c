"""Where one value takes another's place. Positions are the folded text's.

A cue alone replaces nothing: there must be two values of one kind. So the cues can be everyday words.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

from cotejar.text.denials import DenialFinder, Withdrawal
from cotejar.text.folding import Span, Word
from cotejar.text.grammar import AT_A_WORD
from cotejar.text.outline import Mention, Outline, Prose

_CORRECTING = (
    rf"{AT_A_WORD}(?:(?:(?P<restating><correction.restating>)|(?P<sure><correction.sure>)"
    r"|(?P<apology><correction.apology>)|(?P<closing><correction.closing>)|<correction.turning>)\b"
    r"|(?<![^\W_] )<grammar.no>(?=,|[.!] +[a-z]+ ))|(?<!\S)\*(?=\d)"
)
_CHANGING = rf"{AT_A_WORD}(?:(?P<swap><correction.swapping>)|<correction.moving>)\b"
_SWAPPED = r" <correction.swapped_article> ((?:\w+ ){0,3}?\w+) <correction.swapped_for> "
# What an item may say against its value, the gravest first.
_MISTAKEN = r"\b(?=\w)<correction.mistaken>\b"
_FORMER = r"\b(?=\w)<correction.former>\b"
_IN_STOCK = r"\b(?=\w)<grammar.holding>\b"
_BUSY = r"\b(?=\w)(?:<grammar.absence>|<correction.busy>)\b|(?!<denial.number_sign>)<grammar.negation>"
# Another clause begins, and the number is not alone in its line.
_IN_PROSE = r"(?:[,.;!?] |\n| <correction.new_clause> )[a-z', ]*(?<=[a-z,.] )$"
_SETTLED_AT = r"\b<correction.settled_at> $"
# The same thing asked for again, in another way: "..., send them to room 6", "... sino por correo".
_TAKEN_UP = (
    r"\W+(?:<correction.softening>,? )*"
    r"(?:(?P<verb>\w+) <correction.pronoun_after>|(?P<joined><correction.with_pronoun>)|<correction.another_way>)\b"
)
_VERBS = ("grammar.copulas", "grammar.auxiliaries", "grammar.negators")
_MOST_RIVALS = 8
# In characters.
_REACH, _OFFER_REACH, _BLOCK = 300, 160, 64


class Withdrawals(Prose):
    """All that a text takes back, ready to be looked up by place."""

    def __init__(self, outline: Outline) -> None:
        super().__init__(outline.text)
        self._outline = outline
        denials = list(DenialFinder(outline).denials())
        self._denied = self.text.claims([one[:2] for one in denials if one.force != "lacking"])
        corrections = [one for one in self._corrections() if not one.heir or self._denied.is_free(*one.heir.span)]
        self._by_block: defaultdict[int, list[Withdrawal]] = defaultdict(list)
        # For a value that takes another's place, the first of that line.
        self.forebears: dict[Mention, Mention] = {}
        for one in filter(self._has_a_say, chain(*map(self._narrowed, denials), corrections)):
            for block in range(one.start // _BLOCK, one.end // _BLOCK + 1):
                self._by_block[block].append(one)
            if one.heir and (old := outline.mentions_in(one.start, one.end)):
                self.forebears[one.heir] = self.forebears.get(old[0], old[0])

    def over(self, start: int, end: int) -> list[Withdrawal]:
        """Those that reach this stretch. It is spared by one whose cue it holds, as "not urgent" does."""
        near = [one for block in range(start // _BLOCK, end // _BLOCK + 1) for one in self._by_block.get(block, ())]
        return [one for one in near if _overlap(one[:2], (start, end)) and not _overlap(one.cue, (start, end))]

    def is_put_forward(self, mention: Mention) -> bool:
        """Whether it is plainly offered, perhaps after words such as "better make it"."""
        cues = self.lexicon.regex(_CORRECTING).finditer(self.plain, mention.item.start, mention.start)
        return mention.is_offered(max((cue.end() for cue in cues), default=0))

    def _has_a_say(self, one: Withdrawal) -> bool:
        """What is only quoted takes back nothing that the writer says, and what was corrected doesn't come back."""
        kind_at = self._outline.sections.kind_at
        speakers = {kind_at(one.cue[0]), kind_at(one.heir.start if one.heir else one.cue[0])}
        corrected = map(self.forebears.get, self._outline.mentions_in(one.start, one.end)) if one.heir else ()
        return speakers <= {"own", kind_at(one.start)} and one.heir not in corrected

    def _earlier(self, position: int) -> list[Mention]:
        near = self._outline.mentions_in(max(0, position - _REACH), position)
        return [one for one in near if one.end <= position][-_MOST_RIVALS:]

    def _narrowed(self, denial: Withdrawal) -> list[Withdrawal]:
        """What "No mandéis 10 cuadernos, mandad 15" denies is the 10, and not the notebooks."""
        if denial.force == "lacking":
            return [denial]
        inside = self._outline.mentions_in(denial.start, denial.end)
        olds = {new: new.replaces(inside) for new in self._offered_for(denial)} if inside else {}
        is_another_order = any(new.kind == "count" and not old for new, old in olds.items())
        if any(olds.values()) and not is_another_order:
            return [_replacing(old, new, denial.cue, is_sure=True) for new, old in olds.items() if old]
        again = self.text.match(_TAKEN_UP, denial.end)
        verb = again and (again["verb"] or again["joined"])
        if again and (not verb or self.asks(verb)) and denial.cue[0] < denial.start:
            words = self.text.words_in(denial.start, denial.end)
            links = self.listed("grammar.prepositions") - self.listed("grammar.of")
            ways = [word for word in words[1:] if word.text in links]
            return [denial._replace(start=(ways or words)[-1].start)]
        return [denial]

    def _offered_for(self, denial: Withdrawal) -> list[Mention]:
        """What is put forward right after a denial or, where that has no verb, right before it."""
        sentences, said = self._outline.clauses.sentences, self.text.tokens_in(*denial.cue)
        start, end = min(denial.start, denial.cue[0]), max(denial.end, denial.cue[1])
        stop = min(sentences[sentences.index(end - 1) + 1].stop or len(self.plain), end + _OFFER_REACH)
        offered = [one for one in self._outline.mentions_in(end, stop) if one.is_offered(end)]
        is_verbless = (denial.force == "replaced" or len(said) == 1) and not self.asks(*said[:1])
        if not offered and is_verbless and self.is_light(*said[:1]):
            offered = [one for one in self._earlier(start)[-1:] if one.start >= sentences.at(start).start]
        return [one for one in offered if self._denied.is_free(*one.span)]

    def _corrections(self) -> Iterator[Withdrawal]:
        for cue in self.text.find_all(_CORRECTING):
            yield from list(self._corrected(cue)) or self._restated(cue)
        # A verb of change says nothing without a word that leads to the new value.
        for cue in self.text.find_all(_CHANGING) if self.text.has("correction.into", "correction.in_exchange") else ():
            yield from self._changed(cue)
        # The mentions are costly to work out, and most texts have no use for them.
        numbers, source = self._outline.whole_numbers, self._outline.source
        if len(numbers) + len(source.codes) + len(source.timeline.plain_dates) > 1 or len(source.timeline.times) > 1:
            yield from self._outdated()
            yield from self._succeeded()
            yield from self._said_again()

    def _corrected(self, cue: re.Match[str]) -> Iterator[Withdrawal]:
        """A cue, and the values after it, or before one that closes its clause ("send 5 instead")."""
        clauses, mentions_in = self._outline.clauses, self._outline.mentions_in
        is_sure = bool(cue["sure"] or cue["restating"]) or cue[0] in self.listed("correction.in_its_place")
        start, sentence = cue.end(), clauses.sentences.index(cue.start())
        if cue["closing"] and not mentions_in(start, min(clauses.items.at(cue.start()).stop, start + 30)):
            start = max(clauses.clauses.at(cue.start()).start, cue.start() - 80)
        offered = mentions_in(start, min(clauses.sentences[sentence].stop, cue.end() + 120))
        if not offered and (is_sure or cue["apology"] or cue[0] in self.listed("grammar.no")):
            offered = mentions_in(start, min(clauses.sentences[sentence + 1].stop, cue.end() + 120))
        earlier = self._earlier(min(offered[0].start, cue.start())) if offered else []
        for new in offered[:_MOST_RIVALS]:
            lead = (word.text for word in new.lead_words if word.start >= cue.end())
            is_offered = not new.is_an_addition if is_sure else new.is_offered(cue.end())
            if not is_offered or self.among(lead, "grammar.negators"):
                continue
            if old := new.replaces(earlier):
                earlier.remove(old)
                yield _replacing(old, new, cue.span(), is_sure=is_sure or bool(cue["apology"]))
            elif self._unsays(cue) and self.is_light(*self.text.tokens_in(cue.end(), new.start)):
                yield from _another_thing(earlier, new, cue.span())

    def _unsays(self, cue: re.Match[str]) -> bool:
        """Whether the cue takes back the words before it, whatever follows. An apology does only in mid-sentence."""
        is_inside = cue.start() - self._outline.clauses.sentences.at(cue.start()).start > 3
        interrupts = cue["apology"] and is_inside and self.text.before(cue.start(), 2) in (", ", "- ", ". ")
        return bool(interrupts or cue["restating"] or cue[0] in self.listed("correction.unsaying"))

    def _restated(self, cue: re.Match[str]) -> Iterator[Withdrawal]:
        """Words said again otherwise: "en Cuenca, perdón, en Teruel"."""
        following, listed = self.text.words_in(cue.end(), cue.end() + 8), self.listed
        rewords = any(cue.group("restating", "apology", "sure")) or cue[0] in listed("correction.rewording")
        if not following or not rewords:
            return
        stop = min(self._outline.clauses.clauses.at(following[0].start).stop, cue.end() + 60)
        said, earlier = self.text.words_in(cue.end(), stop), self.text.words_in(cue.start() - 60, cue.start())
        is_a_cue = self.lexicon.regex(_CORRECTING).fullmatch
        new, old = ([word for word in self.naming(words) if not is_a_cue(word.text)] for words in (said, earlier))
        is_short = 0 < len(new) <= 3 and "\n" not in self.plain[cue.end() : new[0].start]
        if not is_short or self._outline.mentions_in(cue.end(), stop):
            return
        is_named, opening = all(map(self._is_a_name, new)), said[0].text
        old = [word for word in old if not is_named or self._is_a_name(word)][-len(new) :]
        shared = {word.text for word in new} & {word.text for word in old}
        is_a_link = opening in listed("grammar.determiners", "grammar.prepositions")
        is_parallel = old and is_a_link and earlier[earlier.index(old[0]) - 1].text == opening
        has_a_verb = self.among(self.text.tokens_in(cue.end(), stop), *_VERBS)
        is_an_excuse = cue["apology"] and opening in listed("correction.excusing") and not shared
        is_alike = shared or is_parallel or (len(said) == 1 and self._unsays(cue))
        if cue["restating"] or is_named or (is_alike and not has_a_verb and not is_an_excuse):
            dropped = (word for word in old if word.text not in shared and not word.text[0].isdigit())
            yield from (Withdrawal(word.start, word.end, cue.span(), "replaced", is_sure=False) for word in dropped)

    def _is_a_name(self, word: Word) -> bool:
        opens = word.start - self._outline.clauses.sentences.at(word.start).start < 2
        return self.text.as_written(word.start, word.end).istitle() and not opens

    def _changed(self, cue: re.Match[str]) -> Iterator[Withdrawal]:
        """A verb of change, and then what something is changed into: "move it from 10 April to 17 April"."""
        stop = min(self._outline.clauses.sentences.at(cue.start()).stop, cue.end() + _REACH)
        if self.among(self.text.tokens_in(cue.start() - 12, cue.start()), "grammar.negators"):
            return
        links = self.listed("correction.into", "correction.in_exchange" if cue["swap"] else "correction.into")
        for new in self._outline.mentions_in(cue.end(), stop)[:_MOST_RIVALS]:
            earlier = self._earlier(new.start) if self._preposition(new) in links else []
            if old := new.replaces(earlier):
                yield _replacing(old, new, cue.span())
            elif cue["swap"]:
                yield from _another_thing([one for one in earlier if one.start > cue.start()], new, cue.span())
        swap = cue["swap"] and self.lexicon.regex(_SWAPPED).match(self.plain, cue.end(), stop)
        if swap and not self._outline.mentions_in(*swap.span()):
            yield Withdrawal(*swap.span(1), cue.span(), "replaced", is_sure=False)

    def _preposition(self, mention: Mention) -> str | None:
        """The one that governs it, which a date or time may hold: "al 19", "a las 9"."""
        for word in reversed(self.text.words_in(mention.start - 24, mention.start + 1)):
            is_inside = word.start == mention.start
            ends_a_span = mention.kind == "time" and self.text.match("<correction.ends_a_span>", word.start)
            if word.text in self.listed("grammar.prepositions") and not (is_inside and ends_a_span):
                return word.text
            if not (is_inside or word == mention.label or self.is_light(word.text)):
                break
        return None

    def _succeeded(self) -> Iterator[Withdrawal]:
        """There is a value on either side of the cue in "45, up from 30", and not in "pick it up from Leeds"."""
        for cue in self.lexicon.cue("correction.succeeding").finditer(self.plain):
            stop = min(self._outline.clauses.items.at(cue.start()).stop, cue.end() + 30)
            olds = self._outline.mentions_in(cue.end(), stop)
            for new, old in zip(self._earlier(cue.start())[-1:], olds, strict=False):
                is_set_off = not self.text.before(cue.start(), 2).rstrip()[-1:].isalpha()
                is_next = is_set_off or self.is_light(*self.text.tokens_in(new.phrase_end, cue.start()))
                if is_next and (new.may_replace(old) or old.may_replace(new)):
                    yield _replacing(old, new, cue.span(), is_sure=True)

    def _outdated(self) -> Iterator[Withdrawal]:
        """A value that its item calls mistaken, past, in stock or unsuitable, where another is offered near it."""
        outline = self._outline
        doubts: dict[Mention, tuple[str, Span]] = {}
        for doubt in (_MISTAKEN, _FORMER, _IN_STOCK, _BUSY):
            for cue in self.text.find_all(doubt):
                item = outline.clauses.items.at(cue.start())
                for one in outline.mentions_in(max(item.start, cue.start() - 40), min(item.stop, cue.end() + 60)):
                    is_meant = doubt is _MISTAKEN or (one.is_moment if doubt is _BUSY else not one.given_kind)
                    is_meant = is_meant and one.heading is None and not one.is_open_ended
                    if is_meant and outline.is_asserted(cue.start()):
                        doubts.setdefault(one, (doubt, cue.span()))
        for old, (doubt, span) in sorted(doubts.items(), key=lambda pair: pair[0].start):
            near = [*outline.mentions_in(old.end, old.end + _REACH)[:3], *self._earlier(old.start)[:-3:-1]]
            rivals = (one for one in near if one not in doubts and one.start not in old.item and one.may_replace(old))
            offered = (one for one in rivals if not one.is_an_addition and self._is_preferred(one, old, doubt))
            if new := next(offered, None):
                yield _replacing(old, new, span)

    def _is_preferred(self, new: Mention, old: Mention, doubt: str) -> bool:
        if doubt is _BUSY:
            start, end = max(new.item.start, new.start - 60), min(new.item.stop, new.end + 60)
            return bool(self.lexicon.cue("correction.suiting").search(self.plain, start, end))
        if doubt is _IN_STOCK or (doubt is _FORMER and new.start < old.start):
            return self.asks(*new.lead)
        return doubt is _MISTAKEN or new.is_offered() or bool(self.text.match_before(_SETTLED_AT, new.start, 20))

    def _said_again(self) -> Iterator[Withdrawal]:
        """With no cue that is known: a later count of the same thing, or of nothing, that is all its clause says."""
        for previous, (start, end, value) in pairwise(self._outline.whole_numbers):
            between = self.plain[previous.end : start]
            is_in_prose = len(between) <= _REACH and self.lexicon.regex(_IN_PROSE).search(between)
            new = next(iter(self._outline.mentions_in(start, end)), None) if is_in_prose and not value % 1 else None
            if new is None or not self._is_all_that_is_said(new):
                continue
            paragraph = self._outline.clauses.paragraphs.at(new.start)
            counts = [one for one in self._earlier(new.item.start) if one.kind == "count" and one.start in paragraph]
            if (old := new.replaces(counts)) and (new.noun or len(counts) == 1) and new.things <= old.things:
                # Something must stand between them, or they are a list: "3, 4 y 5".
                words = self.text.words_in(old.phrase_end, new.start)
                words = [word for word in words if word.text not in self.listed("grammar.joiners")]
                yield from [_replacing(old, new, (words[0].start, words[-1].end))] if words else ()

    def _is_all_that_is_said(self, one: Mention) -> bool:
        if one.kind != "count" or one.heading is not None or one.label or one.topics or not one.is_offered():
            return False
        is_governed = self.among(one.lead, "grammar.prepositions", "grammar.joiners", "grammar.holding")
        if is_governed and not self.text.match_before(_SETTLED_AT, one.start, 20):
            return False
        is_last = one.is_enough or (self.is_light(*one.rest) and not self.among(one.rest, "grammar.prepositions"))
        return is_last and not self.among(one.lead + one.rest, "correction.of_each")


def _overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def _replacing(old: Mention, new: Mention, cue: Span, *, is_sure: bool = False) -> Withdrawal:
    return Withdrawal(old.start, old.end, cue, "replaced", new, is_sure)


def _another_thing(earlier: Sequence[Mention], new: Mention, cue: Span) -> list[Withdrawal]:
    """In "10 cuadernos, perdón, 12 libretas" the noun goes with its count."""
    counts = [one for one in earlier if one.kind == new.kind == "count" and one.noun and new.noun]
    return [Withdrawal(old.start, old.phrase_end, cue, "replaced", new) for old in counts[-1:]]
