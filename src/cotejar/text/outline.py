"""A text's structure: its clauses and sections, and each number, date and code with the words that it attaches to.

Each is worked out when first needed. Positions are the folded text's.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import takewhile
from typing import Literal

from cotejar.text.folding import CURRENCY, Claims, Folded, Match, Span, Word
from cotejar.text.grammar import Clauses, is_light
from cotejar.text.numbers import Number
from cotejar.text.phrases import base_forms
from cotejar.text.quantities import CURRENCY_NAME, find_lakhs, find_products
from cotejar.text.sections import Cell, Sections
from cotejar.text.source import Source
from cotejar.text.topics import MEASURES, MONEY, NUMBERED, topics_of
from cotejar.util.lazy import cached_property

# "name" is a number that names something, as in "aula 12".
MentionKind = Literal["count", "money", "measure", "name", "date", "time", "code", "address"]

_MONEY_BEFORE = rf"{CURRENCY_NAME} ?$"
_MONEY_AFTER = rf" ?{CURRENCY_NAME}(?!\d)"
_PER = " ?(?:/|<mentions.per>)"
_IS_MONEY = re.compile(rf"[{CURRENCY}]|\d[.,]\d\d\b")
_NUMBER_SIGN = r"(?:\b<mentions.number_sign>|#)[ :]*$"
_STREET_BEFORE = r"\b<mentions.street_before>\b\.?(?: [a-z]+){1,4},? $"
_STREET_AFTER = ",?(?: [a-z]+){1,2} <mentions.street_after>"
_TOUCHING = re.compile(r"\.?[ :#°=-]{0,3}")
_IN_A_PHRASE = re.compile(r"[ \t-]{0,3}|\r?\n")
_LONGEST_PHRASE = 7
_LONGEST_LABEL = 5

_ON_THE_CLOCK = "<mentions.on_the_clock> "
_PRONOUN = r"\b<mentions.one_as_pronoun>$"
_SPACED = re.compile(r"\d \d")


@dataclass(eq=False)
class Mention:
    text: Folded
    clauses: Clauses
    start: int
    end: int
    # Known from the start for all but numbers.
    given_kind: MentionKind | None = None
    value: Decimal | None = None
    # The heading of its column, in a table.
    heading: tuple[str, ...] | None = None
    previous: "Mention | None" = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self._lexicon = self.text.lexicon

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
        end, of, determiners = self.end, self._lexicon.words("mentions.of"), self._lexicon.words("grammar.determiners")
        containers, verbs = self._lexicon.words("grammar.containers"), self._lexicon.words("grammar.verb_containers")
        is_counting = self.given_kind is None and self.heading is None
        for word in self.text.words_in(end, min(self.item.stop, end + 80))[:_LONGEST_PHRASE] if is_counting else ():
            follows_of = bool(phrase) and phrase[-1].text in of
            is_a_figure = word.text[0].isdigit()
            goes_on = word.text in of or (follows_of and (is_a_figure or word.text in determiners))
            is_a_container = word.text in containers and word.text not in verbs
            is_a_name = not is_a_figure and (is_a_container or not is_light(word.text, self._lexicon))
            if not _IN_A_PHRASE.fullmatch(self.text.plain, end, word.start) or not (goes_on or is_a_name):
                break
            phrase.append(word)
            end = word.end
        while phrase and is_light(phrase[-1].text, self._lexicon):
            phrase.pop()
        return phrase

    @cached_property
    def head(self) -> list[str]:
        """The noun without what hangs from it: "cajas" of "cajas de tizas"."""
        words = [word.text for word in self.noun]
        first = next((index for index, word in enumerate(words) if not is_light(word, self._lexicon)), 0)
        return list(takewhile(lambda word: word not in self._lexicon.words("mentions.of"), words[first:]))

    @cached_property
    def lead(self) -> list[Word]:
        """The words before it in its item, back to the mention before."""
        previous = self.previous
        # The label of "VAT 21% 42.00" is said of both.
        if previous and "%" in self.text.plain[previous.end : previous.end + 2]:
            previous = previous.previous
        since = 0 if previous is None else previous.phrase_end if previous.phrase_end < self.start - 1 else previous.end
        words = self.text.words_in(max(self.item.start, since, self.start - 60), self.start)
        return [word for word in words if not self._lexicon.regex(_MONEY_BEFORE).fullmatch(word.text)][-_LONGEST_LABEL:]

    @cached_property
    def label(self) -> Word | None:
        """The word that it hangs on: "[aula] 12", "[pencils] x12", "[invoice] no. 7", "[Total]: £9"."""
        words, end = list(self.lead), self.start
        if money := self.text.match_before(_MONEY_BEFORE, end, 9):
            end -= len(money[0])
        if len(words) > 1 and words[-1].text in {"#", "x", *self._lexicon.words("mentions.number_words")}:
            end = words.pop().start
        last = words[-1].text if words else ""
        if not words or (is_light(last, self._lexicon) and not topics_of([last], self._lexicon) & NUMBERED):
            return None
        gap = self.text.plain[words[-1].end : end]
        return words[-1] if _TOUCHING.fullmatch(gap) or not gap.strip(" \t|.:") else None

    @cached_property
    def kind(self) -> MentionKind:
        if self.given_kind:
            return self.given_kind
        if self.heading is not None:
            topics = topics_of(self.heading, self._lexicon)
            if "count" in topics:
                return "count"
            return "money" if topics & MONEY else "measure" if topics & MEASURES else "count"
        if self.text.match_before(_MONEY_BEFORE, self.start, 9) or self.text.match(_MONEY_AFTER, self.end):
            return "money"
        before = [word.text for word in self.lead[-1:]] if self.text.match(_PER, self.end) else ()
        if self._lexicon.any_in("mentions.priced_at", before):
            return "money"
        if topics_of(self.head[:1], self._lexicon) & MEASURES:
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
            each = [word for word in after if not self._lexicon.regex(_MONEY_BEFORE).fullmatch(word)][:2]
            is_its_own = not any(word[0].isdigit() for word in after) and not topics_of(lead, self._lexicon) & MONEY
            return [*lead, "", *each] if is_its_own else lead
        return [*lead, "", *(word.text for word in self.text.words_in(self.start, self.end))]

    @cached_property
    def topics(self) -> frozenset[str]:
        return topics_of(self.role, self._lexicon)

    @cached_property
    def things(self) -> frozenset[str]:
        """The forms of the words that name what it counts, before it or after it."""
        words = self.noun or ([self.label] if self.label else [])
        return frozenset(form for name in self._names(words) for form in base_forms(name, self._lexicon))

    @property
    def is_bare(self) -> bool:
        """Whether nothing beside it says what it counts, as in "make it 25" or "mandad 6 cajas"."""
        containers = self._lexicon.words("grammar.containers")
        names = (name for name in self._names(self.noun) if name not in containers)
        return self.kind == "count" and all("count" in topics_of([name], self._lexicon) for name in names)

    def _names(self, words: list[Word]) -> Iterator[str]:
        return (word.text for word in words if not is_light(word.text, self._lexicon))

    def _is_a_name(self) -> bool:
        street = self.text.match(_STREET_AFTER, self.end)
        if street and self.text.as_written(*street.span()).istitle():
            return True
        if not self.noun and self.text.match_before(_STREET_BEFORE, self.start, 50):
            return True
        if self.noun and self.head and self._lexicon.regex("<inflection.plural>$").search(self.head[0]):
            return False
        if self.label and topics_of([self.label.text], self._lexicon) & NUMBERED:
            # "Order 12" may be a verb and a count.
            is_a_verb = is_light(self.label.text, self._lexicon) and sum(map(str.isdigit, self.written)) < 4
            return not is_a_verb or bool(self.text.match_before(_NUMBER_SIGN, self.start, 9))
        return bool(self.text.match_before(_NUMBER_SIGN, self.start, 9)) and not self.noun


def _in_sequence(mentions: Sequence[Mention]) -> list[Mention]:
    """In order and never overlapping. Of two, the one that starts first is kept, or else the one given first."""
    kept: list[Mention] = []
    for mention in sorted(mentions, key=lambda mention: mention.start):
        if not kept or kept[-1].end <= mention.start:
            mention.previous = kept[-1] if kept else None
            kept.append(mention)
    return kept


class Outline:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.text = source.folded
        self.plain = self.text.plain
        self.lexicon = source.lexicon

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        return frozenset(word.text for word in self.text.words)

    @cached_property
    def parts(self) -> Sections:
        files = [self.text.position(part.start) for part in self.source.origin.parts if part.start]
        return Sections(self.text, files)

    @cached_property
    def clauses(self) -> Clauses:
        wholes = [*(number[:2] for number in self.source.plain_numbers), *self.source.timeline.certain_spans]
        return Clauses(self.text, Claims(len(self.plain), wholes))

    @cached_property
    def mentions(self) -> list[Mention]:
        """In order."""
        others = [Mention(self.text, self.clauses, *span, kind) for span, kind in self._other_than_numbers()]
        return _in_sequence([*others, *self._numbers()])

    @cached_property
    def pack_sizes(self) -> dict[int, Decimal]:
        """By where the size of a pack is written, how many packs there are."""
        return {inner.start: outer.value for outer, inner in find_products(self.text, self.source.plain_numbers)}

    def span(self, match: Match) -> Span:
        return self.text.position(match.start), self.text.position(match.end)

    def mentions_in(self, start: int, end: int) -> list[Mention]:
        """Those that overlap this stretch."""
        return self.mentions[bisect_right(self._ends, start) : bisect_left(self._starts, end)]

    def words(self, stretch: range) -> list[str]:
        return [word.text for word in self.text.words_in(stretch.start, stretch.stop)]

    def cell_at(self, position: int) -> Cell | None:
        cells = self.source.cells
        index = bisect_right(cells, position, key=lambda cell: cell.end)
        return cells[index] if index < len(cells) and cells[index].start <= position else None

    @cached_property
    def whole_numbers(self) -> list[Number]:
        """Less the articles and pronouns: "a table", "that's the one"."""
        articles = self.lexicon.words("numbers.articles")
        numbers = (one for one in self.source.plain_numbers if self.plain[one.start : one.end] not in articles)
        return [one for one in numbers if one.value != 1 or not self.text.match_before(_PRONOUN, one.end, 27)]

    @cached_property
    def _starts(self) -> list[int]:
        return [mention.start for mention in self.mentions]

    @cached_property
    def _ends(self) -> list[int]:
        return [mention.end for mention in self.mentions]

    def _other_than_numbers(self) -> Iterator[tuple[Span, MentionKind]]:
        source = self.source
        yield from (((start, end), "address") for start, end, _ in source.identifiers)
        yield from (
            (written[:2], "date")
            for written in source.timeline.dates
            if not self.cell_at(written.end - 1) or written.is_certain
        )
        for start, end, _, is_certain in source.timeline.times:
            if is_certain or self.lexicon.regex(_ON_THE_CLOCK).match(self.plain, start):
                yield (start, end), "time"
        amounts = Claims(len(self.plain), (number[:2] for number in source.further_numbers))
        yield from ((span, "code") for span in source.codes if amounts.is_free(*span))

    def _numbers(self) -> Iterator[Mention]:
        """A number that runs over two cells gives way to what each of them holds."""
        for start, end, value in (*find_lakhs(self.plain), *self.whole_numbers, *self.source.further_numbers):
            cell = self.cell_at(end - 1) or self.cell_at(start)
            if cell is None or not _SPACED.search(self.plain, start, end) or cell.start <= start < end <= cell.end:
                yield Mention(self.text, self.clauses, start, end, None, value, cell and cell.heading)
