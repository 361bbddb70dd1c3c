"""What a text denies or cancels, and how far each denial reaches. Positions are the folded text's.

A negation alone denies no value: "the projector doesn't work" and "no han llegado las 4 cajas" report on theirs. It
does when what it negates is a wish or an order, or when it stands against the value itself ("not 55120").
"""

import re
from collections.abc import Iterator
from itertools import dropwhile, pairwise
from typing import Literal, NamedTuple

from cotejar.text.folding import Span, Word
from cotejar.text.grammar import AT_A_WORD
from cotejar.text.outline import REACH, Mention, Outline, Prose

# What is "refused" is not wanted, and what is "denied" is not so. What is "lacking" is said not to be there ("sin
# tóner"), which may be the very reason for asking for it.
Force = Literal["cancelled", "refused", "denied", "lacking", "replaced"]

_CUE = (
    rf"{AT_A_WORD}(?:(?P<done><denial.called_off>)|(?P<replaced><denial.in_place_of>)|<denial.calling_off>"
    r"|(?P<denied><denial.excepting>))\b"
)
_OF_A_CLAUSE = ("grammar.copulas", "grammar.auxiliaries", "grammar.fillers", "grammar.subjects", "grammar.negators")
_OPENING = ("grammar.fillers", "grammar.joiners", "grammar.turns")
_MOST_ITEMS = 40


class Withdrawal(NamedTuple):
    """A stretch whose values the text takes back."""

    start: int
    end: int
    cue: Span
    force: Force
    # What stands in its place.
    heir: Mention | None = None
    # False where the two may be separate facts: "10 pens for Ana, but 5 for Luis".
    is_sure: bool = True


def _over(words: list[Word], cue: Span, force: Force) -> list[Withdrawal]:
    return [Withdrawal(words[0].start, words[-1].end, cue, force)] if words else []


class DenialFinder(Prose):
    def __init__(self, outline: Outline) -> None:
        super().__init__(outline.text)
        self._outline = outline

    def denials(self) -> Iterator[Withdrawal]:
        if self.text.has("grammar.negators", "grammar.lacking", "denial.unsuitable_signs"):
            for word in self.text.words:
                if word.text in self.listed("grammar.lacking") or self._outline.is_negator(word):
                    yield from self._negation(word)
            yield from self._unsuitable_dates()
        for cue in self.text.find_all(_CUE):
            if cue["denied"] or cue["replaced"]:
                yield from _over(self._phrase(cue.end()), cue.span(), "denied" if cue["denied"] else "replaced")
            elif self._cancels(cue):
                yield from self._object_of(cue.span(), "cancelled", is_passive=bool(cue["done"]))

    def _before(self, position: int) -> list[str]:
        """The start of its clause."""
        return self._outline.tokens_before(position, self._outline.clauses.clauses.at(position))

    def _after(self, position: int) -> list[Word]:
        """The rest of its item."""
        return self.text.words_in(position, min(self._outline.clauses.items.at(position - 1).stop, position + REACH))

    def _phrase(self, position: int) -> list[Word]:
        """The one phrase that starts there: "on Monday", "the 7 red pens", "el pedido de 12 carpetas"."""
        phrase: list[Word] = []
        for word in self._after(position):
            is_inside = any(one.start < word.start for one in self._outline.mentions_in(word.start, word.end))
            may_end = self.is_light(word.text) and not is_inside and word.text not in self.listed("grammar.of")
            # A subject opens a clause: "other than that I need 2".
            if may_end and (self.naming(phrase) or word.text in self.listed("grammar.subjects")):
                break
            phrase.append(word)
        return phrase if self.naming(phrase) else []

    def _negation(self, negator: Word) -> list[Withdrawal]:
        listed, (said, start, end) = self.listed, negator
        is_an_answer = said in listed("grammar.no") and self.text.match(r" <denial.after_an_answer>\b", end)
        if is_an_answer or self.text.match("<denial.number_sign>", start) or not self._outline.is_asserted(start):
            return []
        before, after = self._before(start), self._after(end)
        if said in listed("grammar.negators") and (verb := self._refused_verb(said, before, after)):
            is_passive = verb.text in listed("denial.passive_wishes")
            return self._object_of((start, verb.end), "refused", is_passive=is_passive)
        if all(word.text in listed("grammar.fillers") for word in after):
            return self._said_before(negator, before)
        if after[0].text in listed("denial.limiting") or self.among(before[:-1], "grammar.negators"):
            return []
        head = self.naming(phrase := self._phrase(end))[:1]
        if not head or self.lexicon.matches("denial.urging", head[0].text):
            return []
        is_a_contrast = self._contrasts(negator, *head)
        return _over(phrase if is_a_contrast else head, (start, end), "denied" if is_a_contrast else "lacking")

    def _said_before(self, negator: Word, before: list[str]) -> list[Withdrawal]:
        """What a negator that closes its item is about: "las gomas no", "lo de las 8 freidoras, nada"."""
        clauses, (said, start, end) = self._outline.clauses, negator
        has_a_topic = self.text.match(r"\s*<denial.topic>", clauses.sentences.at(start).start)
        if has_a_topic and not before and said in self.listed("denial.dismissing"):
            return _over(self._antecedent(start), (start, end), "refused")
        opening = next((word for word in before if word not in self.listed("grammar.joiners", "grammar.turns")), "")
        if said in self.listed("denial.after_the_fronted") and opening in self.listed("denial.fronting"):
            return _over(self.text.words_in(clauses.items.at(start).start, start)[-30:], (start, end), "denied")
        return []

    def _refused_verb(self, negator: str, before: list[str], after: list[Word]) -> Word | None:
        """The wish or the order that is negated. It may hang from another word: "no point sending"."""
        listed, matches = self.listed, self.lexicon.matches
        rest = list(dropwhile(lambda word: word.text in listed("denial.before_the_verb"), after))
        # In "No book a table" the negator answers a question.
        is_an_answer = rest and negator in listed("grammar.no") and matches("grammar.plain_act", after[0].text)
        if not rest or is_an_answer or self.among(before[-1:], "denial.past"):
            return None
        if not matches("denial.urging", rest[0].text) and self._refuses(before, after[0].text, rest):
            return rest[0]
        lead = ""
        for word in () if self.among(before[-1:], "denial.able") else after[:6]:
            said = word.text
            if said in listed("denial.limiting") or matches("denial.urging", said) or matches("denial.failing", said):
                break
            is_bound = self.lexicon.regex("<denial.nonfinite>$").search(said) or lead in listed("denial.binding")
            if lead and is_bound and self.asks(said) and lead not in listed("denial.purpose"):
                return word
            lead = said
        return None

    def _refuses(self, before: list[str], next_word: str, rest: list[Word]) -> bool:
        """Whether the negated verb, the first of `rest`, is a wish or an order."""
        listed, matches = self.listed, self.lexicon.matches
        verb, auxiliary = rest[0].text, before[-1] if before else ""
        if matches("denial.wish_opener", verb):
            return len(rest) > 1 and rest[1].text in listed("denial.wish_closer")
        if matches("grammar.wish", verb):
            return True
        if matches("denial.forbidding", verb):
            return not self.lexicon.regex("<denial.past_ending>$").search(self.text.as_written(*rest[0][1:]))
        subject = [word for word in before[:-1] if word not in listed(*_OPENING)]
        is_an_act = matches("grammar.plain_act", verb)
        if not before or auxiliary in listed("denial.present"):
            is_an_order = bool(before or is_an_act) and verb not in listed("denial.never_an_order")
            asks_for_it = rest[-1].text in listed("grammar.objects") and self.asks(verb)
            return is_an_order and (not subject or (asks_for_it and subject[-1] not in listed("grammar.subjects")))
        is_ours = auxiliary in listed("denial.future") and self.among(subject[-2:], "grammar.subjects")
        return is_an_act and (is_ours or next_word in listed("denial.before_a_refused_act"))

    def _contrasts(self, negator: Word, head: Word) -> bool:
        """Whether it stands against a value with no verb between them but "to be": "not York", "no es el 13"."""
        outline, listed, among, (said, start, end) = self._outline, self.listed, self.among, negator
        before = self.text.tokens_in(max(outline.clauses.items.at(start).start, start - 60), start)
        between = self.text.tokens_in(end, head.start)
        if among(between, "grammar.auxiliaries") or self.asks(*between) or said in listed("denial.absolute"):
            return False
        is_figure, is_a_name = bool(outline.mentions_in(*head[1:])), self.text.as_written(*head[1:]).istitle()
        if said in listed("grammar.lacking") - listed("grammar.no"):
            return is_figure and said in listed("grammar.without") and among(between, "grammar.determiners")
        opens = listed(*_OPENING, "grammar.that").issuperset(before)
        if said in listed("grammar.no") and not between:
            # "No 12" may be a number's sign.
            is_next = self.text.own_lexicon.regex("<denial.before_a_contrast>$").search(self.text.before(start))
            return bool(is_next) and self.text.as_written(start, end) == said and opens and (is_figure or is_a_name)
        has_copula, is_not = among([*before[-1:], *between], "grammar.copulas"), said in listed("grammar.not")
        if opens and not has_copula:
            return is_not or is_figure or among(between[:1], "grammar.determiners", "grammar.prepositions")
        if not is_figure and (not is_a_name or among(between, "grammar.prepositions")):
            return False
        follows_a_figure = bool(outline.mentions_in(max(0, start - 2), start))
        return has_copula or (is_not and (follows_a_figure or before[-1] not in listed("grammar.auxiliaries")))

    def _cancels(self, cue: re.Match[str]) -> bool:
        """Not where it is a noun, a report of what someone did, negated or still to be decided."""
        before = self._before(cue.start())
        has_article = not (self.listed("grammar.determiners") - self.listed("grammar.objects")).isdisjoint(before[-1:])
        is_a_noun = has_article and not self.lexicon.regex("<denial.cancelling_noun>$").search(cue[0])
        is_past = self.lexicon.matches("denial.reported", self.text.as_written(*cue.span()))
        return not (is_a_noun or is_past or self.among(before[-5:], "grammar.negators", "denial.suspending"))

    def _object_of(self, cue: Span, force: Force, *, is_passive: bool) -> list[Withdrawal]:
        """What follows the verb or, where nothing or only a pronoun does, what the text was speaking of."""
        clauses, among, words = self._outline.clauses, self.among, self._governed(cue[1])
        earlier = self._outline.tokens_before(cue[0], clauses.sentences.at(cue[0]))
        # "If there are none, cancel it" is only a fallback.
        is_lacking = self.among(earlier, "grammar.negators", "grammar.lacking", "denial.none_left")
        if (is_lacking and among(earlier, "denial.conditions")) or among(earlier, "denial.otherwise"):
            return []
        said = [word.text for word in words if not self.text.match("<denial.no_longer>", word.start)]
        is_limited = among(said, "denial.limiting") and not self.lexicon.cue("denial.after_all").search(" ".join(said))
        if force == "refused" and (is_limited or any(self.lexicon.matches("denial.urging", word) for word in said[:4])):
            return []
        clause = clauses.clauses.at(cue[0])
        subject = self.text.words_in(max(clause.start, cue[0] - REACH), cue[0])
        if self._names_something(subject) and (is_passive or not self._names_something(words)):
            # Less a request before it: "send 5 pens and the 4 maps are cancelled".
            last = [word for word in subject if word.start >= clauses.items.at(subject[-1].start).start]
            has_a_request = any(map(self._is_a_request, subject[: -len(last)]))
            words = last if has_a_request and self._names_something(last) else subject
        elif not self._names_something(words):
            is_a_clause = among(said, "denial.complementing") and not self.asks(*said)
            words = [] if is_a_clause else self._antecedent(clause.start)
        return _over(words, cue, force)

    def _governed(self, position: int) -> list[Word]:
        """A verb's object, with the items listed after it."""
        words, clauses = self._after(position), self._outline.clauses
        for at, (previous, word) in enumerate(pairwise(words), 1):
            follows_a_colon = ":" in self.plain[previous.end : word.start] and self._names_something(words[:at])
            if follows_a_colon or (self._is_a_request(word) and not self.is_light(previous.text)):
                return words[:at]
        first, stop = clauses.items.index(position - 1) + 1, clauses.sentences.at(position - 1).stop
        is_a_heading = self.plain[max(position, stop - 3) : stop].rstrip().endswith(":")
        waiting: list[Word] = []
        for item in map(clauses.items.__getitem__, range(first, first + _MOST_ITEMS)):
            more = self.text.words_in(item.start, min(item.stop, item.start + REACH))
            if (item.start >= stop and not is_a_heading) or not self._is_only_a_noun(more):
                break
            waiting += more
            if is_a_heading or more[0].text in self.listed("grammar.joiners"):
                words, waiting = words + waiting, []
        return words

    def _is_only_a_noun(self, words: list[Word]) -> bool:
        said = [word.text for word in words if word.text not in self.listed("grammar.joiners")]
        if not said or self.asks(*said) or self.among(said, *_OF_A_CLAUSE):
            return False
        return len(said) == 1 or said[0] in self.listed("grammar.determiners") or said[0][0].isdigit()

    def _is_a_request(self, word: Word) -> bool:
        return self.asks(word.text) and word.text not in self.listed("denial.the_order")

    def _names_something(self, words: list[Word]) -> bool:
        return any(word.text not in self.listed("denial.the_order") for word in self.naming(words))

    def _antecedent(self, position: int) -> list[Word]:
        """The clause before, or the whole sentence before where there is none."""
        clauses, sentences = self._outline.clauses.clauses, self._outline.clauses.sentences
        sentence, index = sentences.index(position), clauses.index(position)
        earlier = [clauses[at] for at in (index - 1, index - 2) if clauses[at].start >= sentences[sentence].start]
        earlier += sentences[sentence - 1], sentences[sentence - 2]
        every = (self.text.words_in(max(one.start, one.stop - 2 * REACH), one.stop) for one in earlier)
        return next(filter(self._names_something, every), [])

    def _unsuitable_dates(self) -> Iterator[Withdrawal]:
        """A day or time in a clause that says it won't do: "el 16 no puedo"."""
        outline, unsuitable = self._outline, self.lexicon.cue("denial.unsuitable")
        links = self.listed("grammar.joiners", "grammar.determiners", "grammar.prepositions")
        for one in outline.mentions if unsuitable.search(self.plain) else ():
            clause = outline.clauses.clauses.at(one.start)
            cue = unsuitable.search(self.plain, max(clause.start, one.start - 60), min(clause.stop, one.end + 60))
            if not cue or not one.is_moment or one.is_open_ended or not outline.is_asserted(cue.start()):
                continue
            # Not where it has a verb of its own: "no puedo el 16 y el 17 vale".
            if cue.start() in one.item or links.issuperset(outline.tokens_before(one.start, one.item) + one.rest):
                yield Withdrawal(one.start, one.end, cue.span(), "refused")
