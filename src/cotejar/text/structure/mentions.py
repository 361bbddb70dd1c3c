"""The numbers, dates and codes of a text, each with the words that it attaches to. Positions are the folded text's."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Literal

from cotejar.text.folding import CURRENCY, Folded, Word
from cotejar.text.numbers.further import CURRENCY_NAME
from cotejar.text.similarity import base_forms
from cotejar.text.structure.clauses import Clauses
from cotejar.text.structure.topics import MEASURES, MONEY, NUMBERED, topics_of
from cotejar.text.structure.words import CONTAINERS, DETERMINERS, is_light

# "name" is a number that names something, as in "aula 12".
Kind = Literal["count", "money", "measure", "name", "date", "time", "code", "address"]

_MONEY_BEFORE = re.compile(rf"{CURRENCY_NAME} ?$")
_MONEY_AFTER = re.compile(rf" ?{CURRENCY_NAME}(?!\d)")
_PER = re.compile(r" ?(?:/|per |each\b|an? |por |l[ao] |cada |el )")
_IS_MONEY = re.compile(rf"[{CURRENCY}]|\d[.,]\d\d\b")
_NUMBER_SIGN = re.compile(r"(?:\bn\.? ?°|\bnum\.?|\bnumero|\bnumber|\bno\.|#)[ :]*$")
_STREET_BEFORE = re.compile(r"\b(?:calle|c/|avda|avenida|plaza|paseo|ctra|carretera)\b\.?(?: [a-z]+){1,4},? $")
_STREET_AFTER = re.compile(r",?(?: [a-z]+){1,2} (?:road|rd|street|st|avenue|ave|lane|square)\b(?! [a-z]+s\b)")
_NUMBER_WORDS = frozenset({"n", "no", "num", "numero", "number", "#"})
_TOUCHING = re.compile(r"\.?[ :#°=-]{0,3}")
_IN_A_PHRASE = re.compile(r"[ \t-]{0,3}|\r?\n")
_OF = frozenset({"de", "del", "of", "x", "more", "mas", "extra"})
_LONGEST_PHRASE = 7
_LONGEST_LABEL = 5


@dataclass(eq=False)
class Mention:
    text: Folded
    clauses: Clauses
    start: int
    end: int
    # Known from the start for all but numbers.
    given_kind: Kind | None = None
    value: Decimal | None = None
    # The heading of its column, in a table.
    heading: tuple[str, ...] | None = None
    previous: "Mention | None" = field(default=None, repr=False)

    @property
    def written(self) -> str:
        return self.text.plain[self.start : self.end]

    @cached_property
    def item(self) -> range:
        return self.clauses.items.at(self.start)

    def around(self, before: int, after: int) -> range:
        """Its item, as far as so many characters on either side."""
        return range(max(self.item.start, self.start - before), min(self.item.stop, self.end + after))

    @property
    def phrase_end(self) -> int:
        return self.noun[-1].end if self.noun else self.end

    @cached_property
    def noun(self) -> list[Word]:
        """What follows a number and is counted by it: "3 [cajas de tizas] para el aula"."""
        phrase: list[Word] = []
        end = self.end
        is_counting = self.given_kind is None and self.heading is None
        for word in self.text.words_in(end, min(self.item.stop, end + 80))[:_LONGEST_PHRASE] if is_counting else ():
            follows_of = bool(phrase) and phrase[-1].text in _OF
            goes_on = word.text in _OF or (follows_of and (word.text in DETERMINERS or word.text[0].isdigit()))
            is_a_name = not word.text[0].isdigit() and (not is_light(word.text) or word.text in CONTAINERS - {"can"})
            if not _IN_A_PHRASE.fullmatch(self.text.plain, end, word.start) or not (goes_on or is_a_name):
                break
            phrase.append(word)
            end = word.end
        while phrase and is_light(phrase[-1].text):
            phrase.pop()
        return phrase

    @cached_property
    def head(self) -> list[str]:
        """The noun without what hangs from it: "cajas" of "cajas de tizas"."""
        words = [word.text for word in self.noun]
        first = next((index for index, word in enumerate(words) if not is_light(word)), 0)
        return words[first : next((at for at in range(first, len(words)) if words[at] in _OF), None)]

    @cached_property
    def lead(self) -> list[Word]:
        """The words before it in its item, back to the mention before."""
        previous = self.previous
        # The label of "VAT 21% 42.00" is said of both.
        if previous and "%" in self.text.plain[previous.end : previous.end + 2]:
            previous = previous.previous
        since = 0 if previous is None else previous.phrase_end if previous.phrase_end < self.start - 1 else previous.end
        words = self.text.words_in(max(self.item.start, since, self.start - 60), self.start)
        return [word for word in words if not _MONEY_BEFORE.fullmatch(word.text)][-_LONGEST_LABEL:]

    @cached_property
    def label(self) -> Word | None:
        """The word that it hangs on: "[aula] 12", "[pencils] x12", "[invoice] no. 7", "[Total]: £9"."""
        words, end = list(self.lead), self.start
        if money := _MONEY_BEFORE.search(self.text.before(end, 9)):
            end -= len(money[0])
        if len(words) > 1 and words[-1].text in {*_NUMBER_WORDS, "x"}:
            end = words.pop().start
        if not words or (is_light(words[-1].text) and not topics_of([words[-1].text]) & NUMBERED):
            return None
        gap = self.text.plain[words[-1].end : end]
        return words[-1] if _TOUCHING.fullmatch(gap) or not gap.strip(" \t|.:") else None

    @cached_property
    def kind(self) -> Kind:
        if self.given_kind:
            return self.given_kind
        plain = self.text.plain
        if self.heading is not None:
            topics = topics_of(self.heading)
            return (
                "count"
                if "count" in topics
                else "money"
                if topics & MONEY
                else "measure"
                if topics & MEASURES
                else "count"
            )
        if _MONEY_BEFORE.search(self.text.before(self.start, 9)) or _MONEY_AFTER.match(plain, self.end):
            return "money"
        if _PER.match(plain, self.end) and self.lead[-1:] and self.lead[-1].text in ("at", "a"):
            return "money"
        if topics_of(self.head[:1]) & MEASURES:
            return "measure"
        if self._is_a_name():
            return "name"
        return "money" if _IS_MONEY.search(self.written) and not self.noun else "count"

    @cached_property
    def role(self) -> list[str]:
        """The words that say what it is."""
        if self.heading is not None:
            return list(self.heading)
        lead = [word.text for word in self.lead]
        if self.kind == "name":
            return [self.label.text] if self.label else []
        if self.kind in ("count", "measure") and self.noun:
            return [*lead, "", *self.head] if self.kind == "measure" and self.label else self.head
        if self.kind == "money":
            after = [word.text for word in self.text.words_in(self.end, min(self.item.stop, self.end + 24))]
            each = [word for word in after if not _MONEY_BEFORE.fullmatch(word)][:2]
            is_its_own = not any(word[0].isdigit() for word in after) and not topics_of(lead) & MONEY
            return [*lead, "", *each] if is_its_own else lead
        return [*lead, "", *(word.text for word in self.text.words_in(self.start, self.end))]

    @cached_property
    def topics(self) -> frozenset[str]:
        return topics_of(self.role)

    @cached_property
    def things(self) -> frozenset[str]:
        """The forms of the words that name what it counts, before it or after it."""
        words = self.noun or ([self.label] if self.label else [])
        return frozenset(form for word in words if not is_light(word.text) for form in base_forms(word.text))

    @property
    def is_bare(self) -> bool:
        """Whether nothing beside it says what it counts, as in "make it 25" or "mandad 6 cajas"."""
        return self.kind == "count" and all(
            word in CONTAINERS or "count" in topics_of([word]) for word in self._names()
        )

    def _names(self) -> Iterator[str]:
        return (word.text for word in self.noun if not is_light(word.text))

    def _is_a_name(self) -> bool:
        street = _STREET_AFTER.match(self.text.plain, self.end)
        if street and self.text.as_written(*street.span()).istitle():
            return True
        if not self.noun and _STREET_BEFORE.search(self.text.before(self.start, 50)):
            return True
        if self.noun and self.head and self.head[0].endswith("s"):
            return False
        if self.label and topics_of([self.label.text]) & NUMBERED:
            # "Order 12" may be a verb and a count.
            is_a_verb = is_light(self.label.text) and sum(map(str.isdigit, self.written)) < 4
            return not is_a_verb or bool(_NUMBER_SIGN.search(self.text.before(self.start, 9)))
        return bool(_NUMBER_SIGN.search(self.text.before(self.start, 9))) and not self.noun


def in_sequence(mentions: Sequence[Mention]) -> list[Mention]:
    """In order and never overlapping. Of two, the one that starts first is kept, or else the one given first."""
    kept: list[Mention] = []
    for mention in sorted(mentions, key=lambda mention: mention.start):
        if not kept or kept[-1].end <= mention.start:
            mention.previous = kept[-1] if kept else None
            kept.append(mention)
    return kept
