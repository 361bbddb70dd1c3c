"""A text's structure: its clauses and sections, and each number, date and code with the words that it attaches to.

Each is worked out when first needed. Positions are the folded text's.
"""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import repeat, takewhile
from operator import attrgetter
from typing import Literal

from cotejar.text.folding import CURRENCY, Folded, Span, Word
from cotejar.text.grammar import Clauses, asks, is_light
from cotejar.text.numbers import Number
from cotejar.text.phrases import base_forms
from cotejar.text.quantities import CURRENCY_NAME, find_lakhs
from cotejar.text.sections import Cell, Sections
from cotejar.text.source import Source
from cotejar.text.topics import DOCUMENTS, MEASURES, MOMENTS, MONEY, NUMBERED, PEOPLE, topics_of
from cotejar.util.lazy import cached_property

# "name" is a number that names something, as in "aula 12".
MentionKind = Literal["count", "money", "measure", "name", "date", "time", "code", "address"]

# How far a word's effect may reach, in characters.
REACH = 200

_MONEY_BEFORE = rf"{CURRENCY_NAME} ?$"
_MONEY_AFTER = rf" ?{CURRENCY_NAME}(?!\d)"
_PER = " ?(?:/|<mentions.per>)"
_ON_THE_CLOCK = "<mentions.on_the_clock> "
_IS_MONEY = re.compile(rf"[{CURRENCY}]|\d[.,]\d\d\b")
_NUMBER_SIGN = r"(?:\b<mentions.number_sign>|#)[ :]*$"
_STREET_BEFORE = r"\b<mentions.street_before>\b\.?(?: [a-z]+){1,4},? $"
_STREET_AFTER = ",?(?: [a-z]+){1,2} <mentions.street_after>"
_OPEN_ENDED = r"\b<denial.open_ended>\b[\w ]{0,9}$"
_PRONOUN = r"\b<mentions.one_as_pronoun>$"
_TOUCHING = re.compile(r"\.?[ :#°=-]{0,3}|[ \t|.:]*")
_IN_A_PHRASE = re.compile(r"[ \t-]{0,3}|\r?\n")
_SPACED = re.compile(r"\d \d")
_LONGEST_PHRASE, _LONGEST_LABEL = 7, 5
_START, _END = attrgetter("start"), attrgetter("end")
# Two values with different ones of these are not values of one thing.
_ROLES = (MONEY | MEASURES | MOMENTS | PEOPLE | NUMBERED) - DOCUMENTS - {"start", "end", "people"}


class Prose:
    """What reads a text by the classes of its words."""

    def __init__(self, text: Folded) -> None:
        self.text, self.plain, self.lexicon, self.listed = text, text.plain, text.lexicon, text.lexicon.words

    def among(self, words: Iterable[str], *entries: str) -> bool:
        """Whether one of these words is in one of these entries of the lexicon."""
        return not self.listed(*entries).isdisjoint(words)

    def is_light(self, *words: str) -> bool:
        """Whether none of these words names anything."""
        return all(map(is_light, words, repeat(self.lexicon)))

    def asks(self, *words: str) -> bool:
        """Whether one of these words asks for something."""
        return any(map(asks, words, repeat(self.lexicon)))

    def naming(self, words: Sequence[Word]) -> list[Word]:
        return [word for word in words if not is_light(word.text, self.lexicon)]

    def topics_of(self, words: Sequence[str]) -> frozenset[str]:
        return topics_of(words, self.lexicon)


class Mention(Prose):
    """A number, a date, a time, a code or an address."""

    def __init__(self, outline: "Outline", span: Span, kind: MentionKind | None, value: Decimal | None = None) -> None:
        super().__init__(outline.text)
        self.start, self.end = self.span = span
        self.written, self.value = self.plain[self.start : self.end], value
        self.size = abs(float(value or 0))
        self.item = outline.clauses.items.at(self.start)
        # A number's kind takes reading the words around it.
        self.given_kind, self.is_moment = kind, kind in ("date", "time")
        # Of its column, in a table.
        self.heading: tuple[str, ...] | None = None
        self.previous: Mention | None = None

    @property
    def phrase_end(self) -> int:
        return self.noun[-1].end if self.noun else self.end

    @cached_property
    def noun(self) -> list[Word]:
        """What follows a number and is counted by it: "3 [cajas de tizas] para el aula"."""
        phrase: list[Word] = []
        end, of, containers = self.end, self.listed("mentions.of"), self.listed("grammar.containers")
        is_counting = self.given_kind is None and self.heading is None
        for word in self.text.words_in(end, min(self.item.stop, end + 80))[:_LONGEST_PHRASE] if is_counting else ():
            said, is_a_figure = word.text, word.text[0].isdigit()
            may_follow_of = is_a_figure or said in self.listed("grammar.determiners")
            is_a_container = said in containers and said not in self.listed("grammar.verb_containers")
            is_a_name = not is_a_figure and (is_a_container or not is_light(said, self.lexicon))
            goes_on = said in of or is_a_name or (may_follow_of and phrase and phrase[-1].text in of)
            if not goes_on or not _IN_A_PHRASE.fullmatch(self.plain, end, word.start):
                break
            phrase.append(word)
            end = word.end
        while phrase and is_light(phrase[-1].text, self.lexicon):
            phrase.pop()
        return phrase

    @cached_property
    def head(self) -> list[str]:
        """The noun without what hangs from it: "cajas" of "cajas de tizas"."""
        words = self.text.tokens_in(self.naming(self.noun)[0].start, self.phrase_end) if self.noun else []
        return list(takewhile(lambda word: word not in self.listed("mentions.of"), words))

    @cached_property
    def lead_words(self) -> list[Word]:
        """The words before it in its item, back to the mention before."""
        previous = self.previous
        # The label of "VAT 21% 42.00" is said of both.
        if previous and "%" in self.plain[previous.end : previous.end + 2]:
            previous = previous.previous
        since = 0 if previous is None else previous.phrase_end if previous.phrase_end < self.start - 1 else previous.end
        words = self.text.words_in(max(self.item.start, since, self.start - 60), self.start)
        return [word for word in words if not self.lexicon.regex(CURRENCY_NAME).fullmatch(word.text)][-_LONGEST_LABEL:]

    @cached_property
    def lead(self) -> list[str]:
        return [word.text for word in self.lead_words]

    @cached_property
    def rest(self) -> list[str]:
        """The rest of its item, after its noun."""
        return self.text.tokens_in(self.phrase_end, min(self.item.stop, self.phrase_end + 40))

    @cached_property
    def label(self) -> Word | None:
        """The word that it hangs on: "[aula] 12", "[pencils] x12", "[invoice] no. 7", "[Total]: £9"."""
        words, end = self.lead_words, self.start - len(self._currency_before)
        if len(words) > 1 and (words[-1].text in ("#", "x") or words[-1].text in self.listed("mentions.number_words")):
            words, end = words[:-1], words[-1].start
        if not words or (self.is_light(words[-1].text) and not self.topics_of([words[-1].text]) & NUMBERED):
            return None
        return words[-1] if _TOUCHING.fullmatch(self.plain[words[-1].end : end]) else None

    @cached_property
    def _currency_before(self) -> str:
        return found[0] if (found := self.text.match_before(_MONEY_BEFORE, self.start, 9)) else ""

    @cached_property
    def kind(self) -> MentionKind:
        if self.given_kind:
            return self.given_kind
        if self.heading is not None:
            topics = self.topics_of(self.heading)
            is_a_count = "count" in topics or not topics & (MONEY | MEASURES)
            return "count" if is_a_count else "money" if topics & MONEY else "measure"
        is_a_rate = self.text.match(_PER, self.end) and self.among(self.lead[-1:], "mentions.priced_at")
        if is_a_rate or self._currency_before or self.text.match(_MONEY_AFTER, self.end):
            return "money"
        if self.topics_of(self.head[:1]) & MEASURES:
            return "measure"
        return "name" if self._is_a_name() else "money" if not self.noun and _IS_MONEY.search(self.written) else "count"

    def _is_a_name(self) -> bool:
        street = self.text.match(_STREET_AFTER, self.end)
        if street and self.text.as_written(*street.span()).istitle():
            return True
        if self.head and self.lexicon.regex("<inflection.plural>$").search(self.head[0]):
            return False
        has_a_sign = bool(self.text.match_before(_NUMBER_SIGN, self.start, 9))
        if self.label and self.topics_of([self.label.text]) & NUMBERED:
            # "Order 12" may be a verb and a count.
            return has_a_sign or not self.is_light(self.label.text) or sum(map(str.isdigit, self.written)) >= 4
        return not self.noun and (has_a_sign or bool(self.text.match_before(_STREET_BEFORE, self.start, 50)))

    @cached_property
    def role(self) -> tuple[str, ...]:
        """The words that say what it is."""
        if self.heading is not None:
            return self.heading
        if self.kind == "name":
            return (self.label.text,) if self.label else ()
        if self.kind in ("count", "measure") and self.noun:
            return (*self.lead, "", *self.head) if self.kind == "measure" and self.label else (*self.head,)
        if self.kind != "money":
            return (*self.lead, "", *self.text.tokens_in(self.start, self.end))
        after = self.text.tokens_in(self.end, min(self.item.stop, self.end + 24))
        if any(word[0].isdigit() for word in after) or self.topics_of(self.lead) & MONEY:
            return (*self.lead,)
        return (*self.lead, "", *[word for word in after if not self.lexicon.regex(CURRENCY_NAME).fullmatch(word)][:2])

    @cached_property
    def topics(self) -> frozenset[str]:
        return self.topics_of(self.role)

    @cached_property
    def things(self) -> frozenset[str]:
        """The forms of the words that name what it counts, before it or after it."""
        words = self.naming(self.noun or ([self.label] if self.label else []))
        return frozenset(form for word in words for form in base_forms(word.text, self.lexicon))

    @cached_property
    def is_bare(self) -> bool:
        """Whether nothing beside it says what it counts, as in "make it 25" or "mandad 6 cajas"."""
        names = {word.text for word in self.naming(self.noun)} - self.listed("grammar.containers")
        return self.kind == "count" and all("count" in self.topics_of([name]) for name in names)

    @property
    def is_open_ended(self) -> bool:
        """As the limit in "not before Friday" is."""
        return self.is_moment and bool(self.text.match_before(_OPEN_ENDED, self.start, 20))

    @property
    def is_enough(self) -> bool:
        """As in "6 will do"."""
        return bool(self.lexicon.cue("correction.suiting").search(" ".join(self.rest)))

    @property
    def is_remarked_on(self) -> bool:
        """As in "2 are vegetarians"."""
        has_a_verb = self.among(self.rest[:1], "grammar.copulas", "grammar.auxiliaries", "grammar.holding")
        return has_a_verb and not self.is_enough

    @property
    def is_an_addition(self) -> bool:
        """Whether it is one more, one of a choice or a part of an earlier number."""
        words = self.text.tokens_in(max(self.item.start, self.start - 60), min(self.item.stop, self.end + 40))
        is_added = any(map(self.lexicon.regex("<correction.added>").match, words))
        # The "or" of "or rather" offers no choice.
        is_hedged = self.among(words, "grammar.adding", "correction.hedging")
        is_a_part = self.text.match(r" <correction.some_of>\b", self.end)
        return bool(is_added or is_a_part or (is_hedged and not self.among(words, "correction.no_choice")))

    def is_offered(self, since: int = 0) -> bool:
        """Whether it is plainly put forward, and not in a remark on something else or as one more."""
        lead = [word.text for word in self.lead_words if word.start >= since and word != self.label]
        is_plain = all(self.is_light(word) or self.topics & self.topics_of([word]) for word in lead)
        return is_plain and not (self.among(lead, "grammar.holding") or self.is_remarked_on or self.is_an_addition)

    def may_replace(self, old: "Mention") -> bool:
        """Whether the two can be values of one thing."""
        if self.written == old.written or self.heading is not None:
            return False
        if self.kind != old.kind:
            # A number that says nothing of itself can correct any other.
            is_a_number = old.given_kind is None or (old.kind == "code" and len(self.written) > 3)
            is_plain = self.kind == "count" and not self.noun and self.topics & (_ROLES | PEOPLE) <= old.topics
            return (is_a_number and is_plain) or {old.kind, self.kind} == {"name", "code"}
        roles = [one.topics if old.kind == "name" else one.topics & _ROLES for one in (old, self)]
        # "December 19th, Wednesday" is one date.
        if (all(roles) and roles[0].isdisjoint(roles[1])) or (self.kind == "date" and 0 <= self.start - old.end <= 3):
            return False
        if self.kind != "count":
            return ("@" in self.written) == ("@" in old.written)
        if "people" in self.topics:
            return not old.noun or bool(old.topics & PEOPLE)
        return self.is_bare or not old.things.isdisjoint(self.things)

    def replaces(self, earlier: Sequence["Mention"]) -> "Mention | None":
        """The one that it most likely stands for."""
        fitting = [old for old in reversed(earlier) if self.may_replace(old)]
        if not fitting:
            # "At 7, sorry, 8."
            is_an_hour_or_day = self.kind == "count" and not (self.noun or self.topics) and 0 < (self.value or 0) <= 31
            return next((old for old in earlier[-1:] if is_an_hour_or_day and old.is_moment), None)
        if fitting[0].kind == self.kind or any(old.things & self.things for old in fitting):
            return max(fitting, key=lambda old: len(old.things & self.things))
        # A bare number after "10 cuadernos para el aula 3" is taken for the one that it is nearer to in size.
        return min(fitting[:2], key=lambda old: abs(math.log1p(old.size) - math.log1p(self.size)))


class Outline(Prose):
    def __init__(self, source: Source) -> None:
        super().__init__(source.folded)
        self.source = source

    @cached_property
    def sections(self) -> Sections:
        return Sections(self.text, [self.text.position(part.start) for part in self.source.origin.parts if part.start])

    @cached_property
    def clauses(self) -> Clauses:
        wholes = [number[:2] for number in self.source.plain_numbers] + self.source.timeline.certain_spans
        return Clauses(self.text, self.text.claims(wholes))

    @cached_property
    def whole_numbers(self) -> list[Number]:
        """Less the articles and pronouns: "a table", "that's the one"."""
        articles = self.listed("numbers.articles")
        numbers = [one for one in self.source.plain_numbers if self.plain[one.start : one.end] not in articles]
        return [one for one in numbers if one.value != 1 or not self.text.match_before(_PRONOUN, one.end, 27)]

    @cached_property
    def mentions(self) -> list[Mention]:
        """In order and never overlapping. Of two, the one that starts first is kept, or else the one listed first."""
        source, amounts = self.source, self.text.claims([number[:2] for number in self.source.further_numbers])
        dates = [one for one in source.timeline.dates if one.is_certain or not self.cell_at(one.end - 1)]
        times = [one for one in source.timeline.times if one.is_certain or self.text.match(_ON_THE_CLOCK, one.start)]
        found = [
            *(Mention(self, one[:2], "address") for one in source.identifiers),
            *(Mention(self, one[:2], "date") for one in dates),
            *(Mention(self, one[:2], "time") for one in times),
            *(Mention(self, span, "code") for span in source.codes if amounts.is_free(*span)),
        ]
        for start, end, value in (*find_lakhs(self.plain), *self.whole_numbers, *source.further_numbers):
            cell = self.cell_at(end - 1) or self.cell_at(start)
            # A number that runs over two cells gives way to what each of them holds.
            if cell is None or not _SPACED.search(self.plain, start, end) or cell.start <= start < end <= cell.end:
                found.append(Mention(self, (start, end), None, value))
                found[-1].heading = cell and cell.heading
        kept: list[Mention] = []
        for mention in sorted(found, key=_START):
            if not kept or kept[-1].end <= mention.start:
                mention.previous = kept[-1] if kept else None
                kept.append(mention)
        return kept

    def mentions_in(self, start: int, end: int) -> list[Mention]:
        """Those that overlap this stretch."""
        return self.mentions[bisect_right(self.mentions, start, key=_END) : bisect_left(self.mentions, end, key=_START)]

    def cell_at(self, position: int) -> Cell | None:
        cells = self.source.cells
        index = bisect_right(cells, position, key=_END)
        return cells[index] if index < len(cells) and cells[index].start <= position else None

    def tokens_before(self, position: int, stretch: range) -> list[str]:
        """Back to the start of that stretch, or as far as a word reaches."""
        return self.text.tokens_in(max(stretch.start, position - REACH), position)

    def is_negator(self, word: Word) -> bool:
        needed = self.lexicon.table("grammar.negator_after").get(word.text, "")
        return word.text in self.listed("grammar.negators") and self.plain.endswith(needed, 0, word.start)

    def is_asserted(self, position: int) -> bool:
        """False in a question or a condition."""
        clause = self.clauses.clauses.at(position)
        is_asked = self.plain[max(position, clause.stop - 2) : clause.stop].rstrip().endswith("?")
        is_asked = is_asked or self.plain[clause.start : clause.start + 3].lstrip().startswith("¿")
        words = self.text.words_in(max(clause.start, position - REACH), position)
        conditions = self.listed("denial.conditions")
        written = {self.text.as_written(start, end).lower() for word, start, end in words if word in conditions}
        return not is_asked and written <= self.listed("denial.no_conditions")

    def is_negated(self, position: int) -> bool | None:
        """Whether the word there is, as in "no es urgente". None where a negation near it may be about another."""
        words = self.text.words_in(max(self.clauses.items.at(position).start, position - REACH), position)
        lacking = self.listed("grammar.lacking", "denial.hardly")
        found = [word for word in words if word.text in lacking or self.is_negator(word)]
        if not found:
            return False
        between = self.text.tokens_in(found[-1].end, position)
        if any(self.lexicon.matches("denial.urging", word) for word in between):
            return False if len(found) == 1 else None
        is_double = len(found) > 1 and found[-1].text in self.listed("denial.doubling")
        is_close = sum(not self.is_light(word) for word in between) <= 1 and len(between) <= 5
        is_cut_off = ":" in self.plain[found[-1].end : position] or self.among(between, "denial.limiting")
        return True if is_close and not is_double and not is_cut_off else None
