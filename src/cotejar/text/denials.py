"""What a text denies or cancels, and how far each denial reaches. Positions are the folded text's.

A negation alone denies no value: "the projector doesn't work" and "no han llegado las 4 cajas" report on theirs. It
does when what it negates is a wish or an order, or when it stands against the value itself ("not 55120").
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile
from typing import Literal

from cotejar.text.folding import Span, Word
from cotejar.text.grammar import AT_A_WORD, asks, cancelling, is_light
from cotejar.text.outline import Mention, Outline

# What is "refused" is not wanted, and what is "denied" is not so. What is "lacking" is said not to be there ("sin
# tóner"), which may be the very reason for asking for it.
Force = Literal["cancelled", "refused", "denied", "lacking", "replaced"]

_OPEN_ENDED = r"\b<denial.open_ended>\b[\w ]{0,9}$"
_EXCEPTING = rf"{AT_A_WORD}<denial.excepting>\b"
_NO_REFUSAL = "<denial.urging>|<denial.failing>"
_BEFORE_A_CONTRAST = "<denial.before_a_contrast>$"
_AFTER_AN_ANSWER = r" <denial.after_an_answer>\b"
_REACH = 200
_MOST_ITEMS = 40


@dataclass(frozen=True, slots=True)
class Withdrawal:
    """A stretch whose values the text takes back."""

    start: int
    end: int
    cue: Span
    force: Force
    # What stands in its place.
    heir: Mention | None = None
    # False where the two may be separate facts: "10 pens for Ana, but 5 for Luis".
    is_sure: bool = True


def find_denials(outline: Outline) -> Iterator[Withdrawal]:
    lexicon, plain = outline.lexicon, outline.plain
    lacking, negating = lexicon.words("grammar.lacking"), lexicon.words("grammar.negators", "grammar.lacking")
    if not outline.vocabulary.isdisjoint(
        lexicon.words("grammar.negators", "grammar.lacking", "denial.unsuitable_signs")
    ):
        for word in outline.text.words:
            is_negation = word.text in negating and (word.text in lacking or is_negator(outline, word))
            if is_negation and not is_a_number_sign(outline, word.start):
                yield from _negation(outline, word)
        yield from _unsuitable_dates(outline) if lexicon.cue("denial.unsuitable").search(plain) else ()
    for cue in cancelling(lexicon).finditer(plain):
        yield from _cancellation(outline, cue)
    for cue in lexicon.regex(_EXCEPTING).finditer(plain):
        yield from _over(_phrase(outline, cue.end()), cue.span(), "denied")
    for cue in lexicon.cue("denial.in_place_of").finditer(plain):
        yield from _over(_phrase(outline, cue.end()), cue.span(), "replaced")


def is_negator(outline: Outline, word: Word) -> bool:
    if word.text not in outline.lexicon.words("grammar.negators"):
        return False
    return outline.plain.endswith(outline.lexicon.table("grammar.negator_after").get(word.text, ""), 0, word.start)


def is_a_number_sign(outline: Outline, position: int) -> bool:
    return bool(outline.text.match("<denial.number_sign>", position))


def is_asserted(outline: Outline, position: int) -> bool:
    """False in a question or a condition."""
    clause = outline.clauses.clauses.at(position)
    is_asked = outline.plain[max(position, clause.stop - 2) : clause.stop].rstrip().endswith("?")
    is_asked = is_asked or outline.plain[clause.start : clause.start + 3].lstrip().startswith("¿")
    words = outline.text.words_in(max(clause.start, position - _REACH), position)
    conditions = outline.lexicon.words("denial.conditions")
    written = {outline.text.as_written(start, end).lower() for word, start, end in words if word in conditions}
    return not is_asked and written <= outline.lexicon.words("denial.no_conditions")


def is_negated(outline: Outline, position: int) -> bool | None:
    """Whether the word there is, as in "no es urgente". None where a negation near it may be about something else."""
    lexicon = outline.lexicon
    words = outline.text.words_in(max(outline.clauses.items.at(position).start, position - _REACH), position)
    lacking = lexicon.words("grammar.lacking", "denial.hardly")
    found = [at for at, word in enumerate(words) if is_negator(outline, word) or word.text in lacking]
    if not found:
        return False
    between = [word.text for word in words[found[-1] + 1 :]]
    if any(map(lexicon.cue("denial.urging").fullmatch, between)):
        return False if len(found) == 1 else None
    is_double = len(found) > 1 and words[found[-1]].text in lexicon.words("denial.doubling")
    is_close = sum(not is_light(word, lexicon) for word in between) <= 1 and len(between) <= 5
    is_cut_off = ":" in outline.plain[words[found[-1]].end : position] or lexicon.any_in("denial.limiting", between)
    return True if is_close and not is_double and not is_cut_off else None


def _before(outline: Outline, position: int) -> list[str]:
    return outline.words(range(max(outline.clauses.clauses.at(position).start, position - _REACH), position))


def _after(outline: Outline, position: int) -> list[Word]:
    """The rest of its item."""
    return outline.text.words_in(position, min(outline.clauses.items.at(position - 1).stop, position + _REACH))


def _over(words: list[Word], cue: Span, force: Force) -> Iterator[Withdrawal]:
    if words:
        yield Withdrawal(words[0].start, words[-1].end, cue, force)


def _phrase(outline: Outline, position: int) -> list[Word]:
    """The one phrase that starts there: "on Monday", "the 7 red pens", "el pedido de 12 carpetas"."""
    lexicon = outline.lexicon
    phrase: list[Word] = []
    has_content = False
    for word in _after(outline, position):
        is_inside = any(one.start < word.start for one in outline.mentions_in(word.start, word.end))
        is_content = not is_light(word.text, lexicon)
        # A subject opens a clause: "other than that I need 2".
        if (has_content or word.text in lexicon.words("grammar.subjects")) and not (
            is_content or is_inside or word.text in lexicon.words("grammar.of")
        ):
            break
        has_content = has_content or is_content
        phrase.append(word)
    return phrase if has_content else []


def _negation(outline: Outline, negator: Word) -> Iterator[Withdrawal]:
    lexicon = outline.lexicon
    before, after = _before(outline, negator.start), _after(outline, negator.end)
    is_an_answer = negator.text in lexicon.words("grammar.no") and outline.text.match(_AFTER_AN_ANSWER, negator.end)
    if is_an_answer or not is_asserted(outline, negator.start):
        return
    cue = (negator.start, negator.end)
    before_the_verb, negators = lexicon.words("denial.before_the_verb"), lexicon.words("grammar.negators")
    rest = list(dropwhile(lambda word: word.text in before_the_verb, after))
    verb = None
    if rest and negator.text in negators and not _opens_an_order(outline, negator, after[0]):
        verb = rest[0] if _refuses(outline, before, after, rest) else _refused_further_on(outline, before, after)
    if verb:
        is_passive = verb.text in lexicon.words("denial.passive_wishes")
        yield from _object_of(outline, (negator.start, verb.end), "refused", is_passive=is_passive)
    elif all(word.text in lexicon.words("grammar.fillers") for word in after):
        yield from _said_before(outline, negator, before)
    elif after[0].text not in lexicon.words("denial.limiting") and negators.isdisjoint(before[:-1]):
        phrase = _phrase(outline, negator.end)
        head = next((word for word in phrase if not is_light(word.text, lexicon)), None)
        if head and not lexicon.cue("denial.urging").fullmatch(head.text):
            is_contrast = _contrasts(outline, negator, head)
            yield from _over(phrase, cue, "denied") if is_contrast else _over([head], cue, "lacking")


def _opens_an_order(outline: Outline, negator: Word, following: Word) -> bool:
    """As in "No book a table", where it answers a question."""
    lexicon = outline.lexicon
    is_an_order = lexicon.regex("<grammar.plain_act>").fullmatch(following.text)
    return bool(is_an_order) and negator.text in lexicon.words("grammar.no")


def _said_before(outline: Outline, negator: Word, before: list[str]) -> Iterator[Withdrawal]:
    """What a negator that closes its item is about: "las gomas no", "lo de las 8 freidoras, nada"."""
    lexicon = outline.lexicon
    start, cue = negator.start, (negator.start, negator.end)
    has_topic = lexicon.regex(r"\s*<denial.topic>").match(outline.plain, outline.clauses.sentences.at(start).start)
    if has_topic and not before and negator.text in lexicon.words("denial.dismissing"):
        yield from _over(_antecedent(outline, start), cue, "refused")
    opening = next((word for word in before if word not in lexicon.words("grammar.joiners", "grammar.turns")), "")
    if negator.text in lexicon.words("denial.after_the_fronted") and opening in lexicon.words("denial.fronting"):
        yield from _over(outline.text.words_in(outline.clauses.items.at(start).start, start)[-30:], cue, "denied")


def _refuses(outline: Outline, before: list[str], after: list[Word], rest: list[Word]) -> bool:
    """Whether the negated verb, the first of `rest`, is a wish or an order."""
    lexicon = outline.lexicon
    verb, following = rest[0].text, rest[1].text if len(rest) > 1 else ""
    auxiliary = before[-1] if before else ""
    if auxiliary in lexicon.words("denial.past") or lexicon.cue("denial.urging").fullmatch(verb):
        return False
    if lexicon.regex("<denial.wish_opener>").fullmatch(verb):
        return following in lexicon.words("denial.wish_closer")
    if lexicon.regex("<grammar.wish>").fullmatch(verb):
        return True
    if lexicon.regex("<denial.forbidding>").fullmatch(verb):
        return not lexicon.regex("<denial.past_ending>$").search(outline.text.as_written(rest[0].start, rest[0].end))
    passed_over = lexicon.words("grammar.fillers", "grammar.joiners", "grammar.turns")
    subject = [word for word in before[:-1] if word not in passed_over]
    is_an_act = bool(lexicon.regex("<grammar.plain_act>").fullmatch(verb))
    is_present = auxiliary in lexicon.words("denial.present")
    if is_present or not subject + before[-1:]:
        is_an_order = (is_present or is_an_act) and verb not in lexicon.words("denial.never_an_order")
        asks_for_it = rest[-1].text in lexicon.words("grammar.objects") and asks(verb, lexicon)
        return is_an_order and (not subject or (asks_for_it and subject[-1] not in lexicon.words("grammar.subjects")))
    is_ours = auxiliary in lexicon.words("denial.future") and lexicon.any_in("grammar.subjects", subject[-2:])
    return is_an_act and (is_ours or after[0].text in lexicon.words("denial.before_a_refused_act"))


def _refused_further_on(outline: Outline, before: list[str], after: list[Word]) -> Word | None:
    """A request's verb that hangs from what is negated: "no point sending", "no merece la pena pedir"."""
    lexicon = outline.lexicon
    if not lexicon.words("denial.past", "denial.able").isdisjoint(before[-1:]):
        return None
    for at, word in enumerate(after[:6]):
        if word.text in lexicon.words("denial.limiting") or lexicon.regex(_NO_REFUSAL).fullmatch(word.text):
            return None
        lead = after[at - 1].text if at else ""
        is_bound = lexicon.regex("<denial.nonfinite>$").search(word.text) or lead in lexicon.words("denial.binding")
        if at and is_bound and asks(word.text, lexicon) and lead not in lexicon.words("denial.purpose"):
            return word
    return None


def _contrasts(outline: Outline, negator: Word, head: Word) -> bool:
    """Whether it stands against a value with no verb between them but "to be": "not York", "no es el 13"."""
    lexicon = outline.lexicon
    before = outline.words(range(max(outline.clauses.items.at(negator.start).start, negator.start - 60), negator.start))
    between = outline.words(range(negator.end, head.start))
    auxiliaries = lexicon.words("grammar.auxiliaries")
    has_a_verb = any(word in auxiliaries or asks(word, lexicon) for word in between)
    if has_a_verb or negator.text in lexicon.words("denial.absolute"):
        return False
    opens = lexicon.words("grammar.joiners", "grammar.turns", "grammar.fillers", "grammar.that").issuperset(before)
    has_copula = lexicon.any_in("grammar.copulas", [*before[-1:], *between])
    is_not = negator.text in lexicon.words("grammar.not")
    is_figure = bool(outline.mentions_in(head.start, head.end))
    written = outline.text.as_written(head.start, head.end)
    if negator.text in lexicon.words("grammar.lacking") - lexicon.words("grammar.no"):
        has_determiner = lexicon.any_in("grammar.determiners", between)
        return is_figure and negator.text in lexicon.words("grammar.without") and has_determiner
    if negator.text in lexicon.words("grammar.no") and not between:
        # "No 12" may be a number's sign.
        is_next = outline.text.own_lexicon.regex(_BEFORE_A_CONTRAST).search(outline.text.before(negator.start))
        is_plain = outline.text.as_written(negator.start, negator.end) == negator.text
        return bool(is_next) and is_plain and opens and (is_figure or written.istitle())
    if opens and not has_copula:
        return (
            is_not
            or is_figure
            or not lexicon.words("grammar.determiners", "grammar.prepositions").isdisjoint(between[:1])
        )
    follows_a_figure = bool(outline.mentions_in(max(0, negator.start - 2), negator.start))
    is_a_place = lexicon.any_in("grammar.prepositions", between) and not is_figure
    is_valued = is_figure or (written.istitle() and not is_a_place)
    return is_valued and (has_copula or (is_not and (follows_a_figure or before[-1] not in auxiliaries)))


def _cancellation(outline: Outline, cue: re.Match[str]) -> Iterator[Withdrawal]:
    lexicon = outline.lexicon
    before = _before(outline, cue.start())
    has_article = bool(before) and before[-1] in lexicon.words("grammar.determiners") - lexicon.words("grammar.objects")
    is_a_noun = has_article and not lexicon.regex("<denial.cancelling_noun>$").search(cue[0])
    is_past = lexicon.regex("<denial.reported>").fullmatch(outline.text.as_written(*cue.span()))
    if not (is_a_noun or is_past) and lexicon.words("grammar.negators", "denial.suspending").isdisjoint(before[-5:]):
        yield from _object_of(outline, cue.span(), "cancelled", is_passive=bool(cue["done"]))


def _object_of(outline: Outline, cue: Span, force: Force, *, is_passive: bool) -> Iterator[Withdrawal]:
    """What follows the verb or, where nothing or only a pronoun does, what the text was speaking of."""
    lexicon = outline.lexicon
    if _is_a_fallback(outline, cue[0]):
        return
    words = _governed(outline, cue[1])
    said = [word.text for word in words if not outline.text.match("<denial.no_longer>", word.start)]
    is_limited = lexicon.any_in("denial.limiting", said) and not lexicon.cue("denial.after_all").search(" ".join(said))
    if force == "refused" and (is_limited or any(map(lexicon.cue("denial.urging").fullmatch, said[:4]))):
        return
    clause = outline.clauses.clauses.at(cue[0])
    subject = outline.text.words_in(max(clause.start, cue[0] - _REACH), cue[0])
    if _names_something(outline, words) and not (is_passive and _names_something(outline, subject)):
        yield from _over(words, cue, force)
    elif _names_something(outline, subject):
        yield from _over(_last_named(outline, subject), cue, force)
    elif lexicon.words("denial.complementing").isdisjoint(said) or any(asks(word, lexicon) for word in said):
        yield from _over(_antecedent(outline, clause.start), cue, force)


def _is_a_fallback(outline: Outline, position: int) -> bool:
    """As in "if there are none, cancel it"."""
    lexicon = outline.lexicon
    start = max(outline.clauses.sentences.at(position).start, position - _REACH)
    earlier = set(outline.words(range(start, position)))
    none_left = lexicon.words("grammar.negators", "grammar.lacking", "denial.none_left")
    is_conditional = lexicon.any_in("denial.conditions", earlier) and not none_left.isdisjoint(earlier)
    return is_conditional or lexicon.any_in("denial.otherwise", earlier)


def _governed(outline: Outline, position: int) -> list[Word]:
    """A verb's object, with the items listed after it."""
    lexicon = outline.lexicon
    words = _after(outline, position)
    for at, word in enumerate(words):
        is_verb = _is_a_request(outline, word) and at and not is_light(words[at - 1].text, lexicon)
        if is_verb or (
            at and ":" in outline.plain[words[at - 1].end : word.start] and _names_something(outline, words[:at])
        ):
            return words[:at]
    items, stop = outline.clauses.items, outline.clauses.sentences.at(position - 1).stop
    first = items.index(position - 1) + 1
    is_a_heading = outline.plain[max(position, stop - 3) : stop].rstrip().endswith(":")
    listed: list[Word] = []
    for item in map(items.__getitem__, range(first, first + _MOST_ITEMS)):
        more = outline.text.words_in(item.start, min(item.stop, item.start + _REACH))
        if not more or (item.start >= stop and not is_a_heading) or not _is_only_a_noun(outline, more):
            break
        listed += more
        if more[0].text in lexicon.words("grammar.joiners") or is_a_heading:
            words, listed = words + listed, []
    return words


def _is_only_a_noun(outline: Outline, words: list[Word]) -> bool:
    lexicon = outline.lexicon
    said = [word.text for word in words if word.text not in lexicon.words("grammar.joiners")]
    verbs = lexicon.words(
        "grammar.copulas", "grammar.auxiliaries", "grammar.fillers", "grammar.subjects", "grammar.negators"
    )
    if not said or any(asks(word, lexicon) or word in verbs for word in said):
        return False
    return len(said) == 1 or said[0] in lexicon.words("grammar.determiners") or said[0][0].isdigit()


def _is_a_request(outline: Outline, word: Word) -> bool:
    return asks(word.text, outline.lexicon) and word.text not in outline.lexicon.words("denial.the_order")


def _names_something(outline: Outline, words: list[Word]) -> bool:
    the_order = outline.lexicon.words("denial.the_order")
    return any(not is_light(word.text, outline.lexicon) and word.text not in the_order for word in words)


def _last_named(outline: Outline, words: list[Word]) -> list[Word]:
    """The subject of a clause, without a request before it: "send 5 pens and the 4 maps are cancelled"."""
    start = outline.clauses.items.at(words[-1].start).start
    has_request = any(_is_a_request(outline, word) for word in words if word.start < start)
    last = [word for word in words if word.start >= start]
    return last if has_request and _names_something(outline, last) else words


def _antecedent(outline: Outline, position: int) -> list[Word]:
    """The clause before, or the whole sentence before where there is none."""
    clauses, sentences = outline.clauses.clauses, outline.clauses.sentences
    sentence, index = sentences.index(position), clauses.index(position)
    earlier = [clauses[at] for at in (index - 1, index - 2) if clauses[at].start >= sentences[sentence].start]
    for stretch in (*earlier, sentences[sentence - 1], sentences[sentence - 2]):
        words = outline.text.words_in(max(stretch.start, stretch.stop - 2 * _REACH), stretch.stop)
        if _names_something(outline, words):
            return words
    return []


def _unsuitable_dates(outline: Outline) -> Iterator[Withdrawal]:
    """A day or time in a clause that says it won't do: "el 16 no puedo"."""
    for mention in outline.mentions:
        if mention.given_kind in ("date", "time") and not is_open_ended(outline, mention):
            clause = outline.clauses.clauses.at(mention.start)
            start, end = max(clause.start, mention.start - 60), min(clause.stop, mention.end + 60)
            cue = outline.lexicon.cue("denial.unsuitable").search(outline.plain, start, end)
            if cue and is_asserted(outline, cue.start()) and _is_about(outline, cue, mention):
                yield Withdrawal(mention.start, mention.end, cue.span(), "refused")


def _is_about(outline: Outline, cue: re.Match[str], mention: Mention) -> bool:
    """Not where the mention has a verb of its own: "no puedo el 16 y el 17 vale"."""
    if cue.start() in mention.item:
        return True
    words = outline.text.words_in(mention.item.start, min(mention.item.stop, mention.end + _REACH))
    links = outline.lexicon.words("grammar.joiners", "grammar.determiners", "grammar.prepositions")
    return all(word.text in links for word in words if not mention.start <= word.start < mention.end)


def is_open_ended(outline: Outline, mention: Mention) -> bool:
    return mention.given_kind in ("date", "time") and bool(outline.text.match_before(_OPEN_ENDED, mention.start, 20))
