"""What a text denies or cancels, and how far each denial reaches. Positions are the folded text's.

A negation alone denies no value: "the projector doesn't work" and "no han llegado las 4 cajas" report on theirs. It
does when what it negates is a wish or an order, or when it stands against the value itself ("not 55120").
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from cotejar.text.folding import Span, Word
from cotejar.text.grammar import (
    AUXILIARIES,
    CANCELLING,
    COPULAS,
    DETERMINERS,
    ENGLISH_ACT,
    EXCEPTING,
    FAILING,
    FILLERS,
    FORBIDDEN_ACT,
    IN_PLACE_OF,
    JOINERS,
    LACKING,
    NEGATORS,
    OBJECTS,
    PREPOSITIONS,
    SUBJECTS,
    TURNS,
    UNSUITABLE,
    URGING,
    WISH,
    asks,
    is_light,
    word_set,
)
from cotejar.text.outline import Mention, Outline

# What is "refused" is not wanted, and what is "denied" is not so. What is "lacking" is said not to be there ("sin
# tóner"), which may be the very reason for asking for it.
Force = Literal["cancelled", "refused", "denied", "lacking", "replaced"]

# What is denied is then a manner or a limit: "not before Friday", "no más de 10".
_LIMITING = word_set(
    """before until till unless without than only just more else later earlier after too antes hasta sin solo solamente
    mas menos despues nada nothing demasiado separately separado"""
)
_CONDITIONS = word_set("if unless whether why when otherwise si cuando")
_BEFORE_THE_VERB = word_set(
    """lo la los las le les me nos os se te longer really actually even going gonna to be es son sera seran ser vamos
    voy va van a hay que ya"""
)
_STATING = word_set("teneis habeis podeis sabeis estais vais sois veis creeis haceis contestais respondeis cogeis")
_PAST = word_set("did didn didnt have haven has hasn had hadn was wasn were weren")
_ABLE = word_set("can could couldn does doesn")
_HARDLY = word_set("hardly barely poco apenas")
_NONE_LEFT = NEGATORS | LACKING | {"out", "agotado", "agotados", "agotadas", "tarde", "late"}
_NEGATIVE = NEGATORS | LACKING | word_set("impossible imposible unable ruled")
_PRESENT = word_set("do don dont")
_FUTURE = word_set("will won wont ll shall should shouldn are aren re am m rather better s must")
_THE_ORDER = word_set(
    "order booking reservation request whole entire lot everything pedido reserva encargo solicitud peticion entero"
)
# "Lo de las 8 freidoras, nada."
_TOPIC = re.compile(r"\s*(?:lo de |de |sobre )?(?:el|l[oa]s?) \d")
_NUMBER_SIGN = re.compile(r"no(?:\.? ?:|\. ?\d)")
_OPEN_ENDED = re.compile(r"\b(?:since|until|till|before|after|from|desde|hasta|antes|despues|partir)\b[\w ]{0,9}$")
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
    plain = outline.plain
    if not outline.vocabulary.isdisjoint(_NEGATIVE):
        for word in outline.text.words:
            if (is_negator(outline, word) or word.text in LACKING) and not is_a_number_sign(outline, word.start):
                yield from _negation(outline, word)
        yield from _unsuitable_dates(outline) if UNSUITABLE.search(plain) else ()
    for cue in CANCELLING.finditer(plain):
        yield from _cancellation(outline, cue)
    for cue in EXCEPTING.finditer(plain):
        yield from _over(_phrase(outline, cue.end()), cue.span(), "denied")
    for cue in IN_PLACE_OF.finditer(plain):
        yield from _over(_phrase(outline, cue.end()), cue.span(), "replaced")


def is_negator(outline: Outline, word: Word) -> bool:
    return word.text in NEGATORS and (word.text != "t" or outline.text.before(word.start, 2) == "n'")


def is_a_number_sign(outline: Outline, position: int) -> bool:
    return bool(_NUMBER_SIGN.match(outline.plain, position))


def is_asserted(outline: Outline, position: int) -> bool:
    """False in a question or a condition."""
    clause = outline.clauses.clauses.at(position)
    is_asked = outline.plain[max(position, clause.stop - 2) : clause.stop].rstrip().endswith("?")
    is_asked = is_asked or outline.plain[clause.start : clause.start + 3].lstrip().startswith("¿")
    words = outline.text.words_in(max(clause.start, position - _REACH), position)
    conditions = (word for word in words if word.text in _CONDITIONS)
    return not is_asked and all(outline.text.as_written(*word[1:]).lower() == "sí" for word in conditions)


def is_negated(outline: Outline, position: int) -> bool | None:
    """Whether the word there is, as in "no es urgente". None where a negation near it may be about something else."""
    words = outline.text.words_in(max(outline.clauses.items.at(position).start, position - _REACH), position)
    found = [at for at, word in enumerate(words) if is_negator(outline, word) or word.text in LACKING | _HARDLY]
    if not found:
        return False
    between = [word.text for word in words[found[-1] + 1 :]]
    if any(map(URGING.fullmatch, between)):
        return False if len(found) == 1 else None
    is_double = len(found) > 1 and words[found[-1]].text in ("sin", "without", "not")
    is_close = sum(not is_light(word) for word in between) <= 1 and len(between) <= 5
    is_cut_off = ":" in outline.plain[words[found[-1]].end : position] or not _LIMITING.isdisjoint(between)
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
    phrase: list[Word] = []
    has_content = False
    for word in _after(outline, position):
        is_inside = any(one.start < word.start for one in outline.mentions_in(word.start, word.end))
        if has_content and is_light(word.text) and word.text not in ("de", "of") and not is_inside:
            break
        has_content = has_content or not is_light(word.text)
        phrase.append(word)
    return phrase if has_content else []


def _negation(outline: Outline, negator: Word) -> Iterator[Withdrawal]:
    before, after = _before(outline, negator.start), _after(outline, negator.end)
    if not is_asserted(outline, negator.start):
        return
    cue = (negator.start, negator.end)
    rest = next((after[at:] for at, word in enumerate(after) if word.text not in _BEFORE_THE_VERB), [])
    verb = None
    # "No I want a table" answers a question.
    is_an_answer = (
        negator.text == "no"
        and rest
        and (
            rest[0].text in ("i", "we", "please", "just")
            or (after[0] == rest[0] and ENGLISH_ACT.fullmatch(rest[0].text))
        )
    )
    if rest and negator.text in NEGATORS and not is_an_answer:
        verb = rest[0] if _refuses(outline, before, after, rest) else _refused_further_on(before, after)
    if verb:
        is_passive = verb.text in ("needed", "required", "wanted", "necessary")
        yield from _object_of(outline, (negator.start, verb.end), "refused", is_passive=is_passive)
    elif all(word.text in FILLERS for word in after):
        if (
            negator.text in ("nada", "no")
            and not before
            and _TOPIC.match(outline.plain, outline.clauses.sentences.at(cue[0]).start)
        ):
            yield from _over(_antecedent(outline, negator.start), cue, "refused")
        opening = next((word for word in before if word not in JOINERS | TURNS), "")
        if negator.text in ("no", "tampoco") and opening in ("el", "la", "los", "las", "del", "de"):
            yield from _over(outline.text.words_in(outline.clauses.items.at(cue[0]).start, cue[0])[-30:], cue, "denied")
    elif after[0].text not in _LIMITING and NEGATORS.isdisjoint(before[:-1]):
        phrase = _phrase(outline, negator.end)
        head = next((word for word in phrase if not is_light(word.text)), None)
        if head and not URGING.fullmatch(head.text):
            is_contrast = _contrasts(outline, negator, head)
            yield from _over(phrase, cue, "denied") if is_contrast else _over([head], cue, "lacking")


def _refuses(outline: Outline, before: list[str], after: list[Word], rest: list[Word]) -> bool:
    """Whether the negated verb, the first of `rest`, is a wish or an order."""
    verb, following = rest[0].text, rest[1].text if len(rest) > 1 else ""
    auxiliary = before[-1] if before else ""
    if auxiliary in _PAST or URGING.fullmatch(verb):
        return False
    if verb.startswith(("hac", "har", "hag")) or verb == "falta":
        return following == "falta"
    if WISH.fullmatch(verb):
        return True
    if FORBIDDEN_ACT.fullmatch(verb) or (verb.endswith(("eis", "ais")) and verb not in _STATING):
        return not outline.text.as_written(rest[0].start, rest[0].end).endswith(("é", "\u0301")) or verb.endswith("re")
    subject = [word for word in before[:-1] if word not in FILLERS | JOINERS | TURNS]
    if auxiliary in _PRESENT or not subject + before[-1:]:
        is_order = not subject or (subject[-1] not in SUBJECTS and rest[-1].text in OBJECTS and asks(verb))
        return is_order and (auxiliary in _PRESENT or bool(ENGLISH_ACT.fullmatch(verb))) and verb != "have"
    is_ours = auxiliary in _FUTURE and not SUBJECTS.isdisjoint(subject[-2:])
    return bool(ENGLISH_ACT.fullmatch(verb)) and (is_ours or after[0].text in ("to", "longer"))


def _refused_further_on(before: list[str], after: list[Word]) -> Word | None:
    """A request's verb that hangs from what is negated: "no point sending", "no merece la pena pedir"."""
    if not _PAST.isdisjoint(before[-1:]) or not _ABLE.isdisjoint(before[-1:]):
        return None
    for at, word in enumerate(after[:6]):
        if URGING.fullmatch(word.text) or word.text in _LIMITING or FAILING.fullmatch(word.text):
            return None
        lead = after[at - 1].text if at else ""
        is_bound = word.text.endswith(("ing", "ar", "er", "ir")) or lead in ("to", "we", "ll", "you", "que")
        if at and is_bound and asks(word.text) and lead not in ("for", "para"):
            return word
    return None


def _contrasts(outline: Outline, negator: Word, head: Word) -> bool:
    """Whether it stands against a value with no verb between them but "to be": "not York", "no es el 13"."""
    before = outline.words(range(max(outline.clauses.items.at(negator.start).start, negator.start - 60), negator.start))
    between = outline.words(range(negator.end, head.start))
    if any(word in AUXILIARIES or asks(word) for word in between) or negator.text in ("nothing", "nada", "never"):
        return False
    opens = all(word in JOINERS | TURNS | FILLERS | {"que"} for word in before)
    has_copula = bool(before and before[-1] in COPULAS) or not COPULAS.isdisjoint(between)
    is_figure = bool(outline.mentions_in(head.start, head.end))
    written = outline.text.as_written(head.start, head.end)
    if negator.text in LACKING - {"no"}:
        return is_figure and negator.text in ("sin", "without") and not DETERMINERS.isdisjoint(between)
    if negator.text == "no" and not between:
        # "No 12" may be a number's sign.
        is_next = outline.text.before(negator.start, 2) in (", ", "y ", " (") and outline.text.language != "en"
        return is_next and opens and (is_figure or written.istitle()) and outline.text.as_written(*negator[1:]) == "no"
    if opens and not has_copula:
        return negator.text == "not" or is_figure or between[:1] in ([word] for word in DETERMINERS | PREPOSITIONS)
    follows_a_figure = bool(outline.mentions_in(max(0, negator.start - 2), negator.start))
    is_a_place = not PREPOSITIONS.isdisjoint(between) and not is_figure
    is_valued = is_figure or (written.istitle() and not is_a_place)
    return is_valued and (has_copula or (negator.text == "not" and (follows_a_figure or before[-1] not in AUXILIARIES)))


def _cancellation(outline: Outline, cue: re.Match[str]) -> Iterator[Withdrawal]:
    before = _before(outline, cue.start())
    is_a_noun = bool(before) and before[-1] in DETERMINERS - OBJECTS and not cue[0].endswith(("ion", "al"))
    is_past = outline.text.as_written(*cue.span()).endswith(("é", "ó")) and cue[0].startswith(("borr", "elim", "quit"))
    if not (is_a_noun or is_past) and (NEGATORS | {"if", "si", "until", "unless", "hasta"}).isdisjoint(before[-5:]):
        yield from _object_of(outline, cue.span(), "cancelled", is_passive=bool(cue["done"]))


def _object_of(outline: Outline, cue: Span, force: Force, *, is_passive: bool) -> Iterator[Withdrawal]:
    """What follows the verb or, where nothing or only a pronoun does, what the text was speaking of."""
    if _is_a_fallback(outline, cue[0]):
        return
    words = _governed(outline, cue[1])
    said = [word.text for word in words if not outline.plain.startswith("any more", word.start - 4)]
    is_limited = not _LIMITING.isdisjoint(said) and "after all" not in " ".join(said)
    if force == "refused" and (is_limited or any(map(URGING.fullmatch, said[:4]))):
        return
    clause = outline.clauses.clauses.at(cue[0])
    subject = outline.text.words_in(max(clause.start, cue[0] - _REACH), cue[0])
    if _names_something(words) and not (is_passive and _names_something(subject)):
        yield from _over(words, cue, force)
    elif _names_something(subject):
        yield from _over(_last_named(outline, subject), cue, force)
    elif {"que", "to"}.isdisjoint(said) or any(map(asks, said)):
        yield from _over(_antecedent(outline, clause.start), cue, force)


def _is_a_fallback(outline: Outline, position: int) -> bool:
    """As in "if there are none, cancel it"."""
    start = max(outline.clauses.sentences.at(position).start, position - _REACH)
    earlier = set(outline.words(range(start, position)))
    return "otherwise" in earlier or bool(earlier & _CONDITIONS and earlier & _NONE_LEFT)


def _governed(outline: Outline, position: int) -> list[Word]:
    """A verb's object, with the items listed after it."""
    words = _after(outline, position)
    for at, word in enumerate(words):
        is_verb = asks(word.text) and at and not is_light(words[at - 1].text) and word.text not in _THE_ORDER
        if is_verb or (at and ":" in outline.plain[words[at - 1].end : word.start] and _names_something(words[:at])):
            return words[:at]
    items, stop = outline.clauses.items, outline.clauses.sentences.at(position - 1).stop
    first = items.index(position - 1) + 1
    is_a_heading = outline.plain[max(position, stop - 3) : stop].rstrip().endswith(":")
    listed: list[Word] = []
    for item in map(items.__getitem__, range(first, first + _MOST_ITEMS)):
        more = outline.text.words_in(item.start, min(item.stop, item.start + _REACH))
        if not more or (item.start >= stop and not is_a_heading) or not _is_only_a_noun(more):
            break
        listed += more
        if more[0].text in JOINERS or is_a_heading:
            words, listed = words + listed, []
    return words


def _is_only_a_noun(words: list[Word]) -> bool:
    said = [word.text for word in words if word.text not in JOINERS]
    has_verb = any(asks(word) or word in COPULAS | AUXILIARIES | FILLERS | SUBJECTS | NEGATORS for word in said)
    return bool(said) and not has_verb and (len(said) == 1 or said[0] in DETERMINERS or said[0][0].isdigit())


def _names_something(words: list[Word]) -> bool:
    return any(not is_light(word.text) and word.text not in _THE_ORDER for word in words)


def _last_named(outline: Outline, words: list[Word]) -> list[Word]:
    """The subject of a clause, without a request before it: "send 5 pens and the 4 maps are cancelled"."""
    start = outline.clauses.items.at(words[-1].start).start
    has_request = any(asks(word.text) and word.text not in _THE_ORDER for word in words if word.start < start)
    last = [word for word in words if word.start >= start]
    return last if has_request and _names_something(last) else words


def _antecedent(outline: Outline, position: int) -> list[Word]:
    """The clause before, or the whole sentence before where there is none."""
    clauses, sentences = outline.clauses.clauses, outline.clauses.sentences
    sentence, index = sentences.index(position), clauses.index(position)
    earlier = [clauses[at] for at in (index - 1, index - 2) if clauses[at].start >= sentences[sentence].start]
    for stretch in (*earlier, sentences[sentence - 1], sentences[sentence - 2]):
        words = outline.text.words_in(max(stretch.start, stretch.stop - 2 * _REACH), stretch.stop)
        if _names_something(words):
            return words
    return []


def _unsuitable_dates(outline: Outline) -> Iterator[Withdrawal]:
    """A day or time in a clause that says it won't do: "el 16 no puedo"."""
    for mention in outline.mentions:
        if mention.given_kind in ("date", "time") and not is_open_ended(outline, mention):
            clause = outline.clauses.clauses.at(mention.start)
            start, end = max(clause.start, mention.start - 60), min(clause.stop, mention.end + 60)
            cue = UNSUITABLE.search(outline.plain, start, end)
            if cue and is_asserted(outline, cue.start()) and _is_about(outline, cue, mention):
                yield Withdrawal(mention.start, mention.end, cue.span(), "refused")


def _is_about(outline: Outline, cue: re.Match[str], mention: Mention) -> bool:
    """Not where the mention has a verb of its own: "no puedo el 16 y el 17 vale"."""
    if cue.start() in mention.item:
        return True
    words = outline.text.words_in(mention.item.start, min(mention.item.stop, mention.end + _REACH))
    return all(
        word.text in JOINERS | DETERMINERS | PREPOSITIONS
        for word in words
        if not mention.start <= word.start < mention.end
    )


def is_open_ended(outline: Outline, mention: Mention) -> bool:
    return mention.given_kind in ("date", "time") and bool(_OPEN_ENDED.search(outline.text.before(mention.start, 20)))
