"""Where a later value takes an earlier one's place. Positions are the folded text's.

A cue alone replaces nothing: there must be two values of one kind. So the cues can be everyday words.
"""

import math
import re
from collections.abc import Iterator, Sequence

from cotejar.text.folding import Word
from cotejar.text.spans import Span
from cotejar.text.structure.denial import ABSENT, NEGATION, Withdrawal, is_asserted, is_open_ended
from cotejar.text.structure.mentions import Mention
from cotejar.text.structure.outline import Outline
from cotejar.text.structure.topics import DOCUMENTS, MEASURES, MOMENTS, MONEY, NUMBERED, PEOPLE, topics_of
from cotejar.text.structure.words import ADDING, AUXILIARIES, COPULAS, HOLDING, NEGATORS, PREPOSITIONS, asks, is_light

CORRECTING = re.compile(
    r"\b(?:(?P<restating>i mean[t]?(?: to (?:say|write|type|put))?|or rather|(?:queria|quiero|quise) (?:decir|poner)"
    r"|mejor dicho|(?<=, )digo)"
    r"|(?P<sure>make (?:it|that|them|those|this)|(?:we|i) meant|meant to|scratch that|correct(?:ion|ed)|typo"
    r"|should (?:be|read|say|have (?:been|said|read))|my (?:mistake|bad|error)|wrong one|on second thoughts?"
    r"|second thought|changed? (?:of plans?|(?:my|our) minds?)|que sean?|corrijo|correccion|rectific\w+|errata"
    r"|fe de erratas|(?:me|nos) (?:he |hemos )?(?:equivo|confund)\w+|debe(?:ria)?n? (?:decir|ser|poner)"
    r"|pensandolo (?:bien|mejor)|cambio de planes|dejal[oa]s? en|dejadl[oa]s? en|(?:correct|right) (?:one|number"
    r"|\w+) is|correct[oa] es|buen[oa] es)|(?P<apology>sorry|oops|whoops|apologies|wait|hang on|perdon|perdona[d]?"
    r"|disculpa[d]?|disculpen?|uy|ups|espera[d]?)|(?P<closing>instead(?! of)|after all|en su lugar|(?:is|be"
    r"|suits?(?: \w+)?|works?) better|mejor)|actually|in fact|really|(?<!from )now|this time|in the end|turns out"
    r"|update[d]?|revised?|amend\w*|edit|let's (?:say|do|go)|better|finally|(?:down|up) to|en realidad|realmente"
    r"|al final|finalmente|ahora|esta vez|o sea|bueno|mas bien|actualiza\w+|resulta|but|pero|sino|(?<![^\W_] )no(?=,"
    r"|[.!] +[a-z]+ )|nope)\b|(?<!\S)\*(?=\d)"
)
_CHANGING = re.compile(
    r"\b(?:(?P<swap>swap\w*|replac\w+|switch\w*|exchang\w+|substitut\w+|sustitu\w+|reemplaz\w+|cambi\w+)|chang\w+"
    r"|mov(?:e[ds]?|ing)|resched\w+|postpon\w+|push\w*|br(?:ing|ought)(?= (?:\w+ ){0,4}forward)|put back|shift\w*"
    r"|delayed|extend\w*|increas\w+|rais\w+|bump\w*|upped|reduc\w+|lower\w*|cut|decreas\w+|drop\w*|amend\w*|updat\w+"
    r"|correct\w*|revis\w+|gone (?:up|down)|went (?:up|down)|grown|ris(?:en|es)|rose|pas(?:a[dnr]?|amos|ado|e[n]?)(?:me"
    r"|nos)?(?:l[oa]s?)?|m(?:ov|uev)[ei]\w*|aplaz\w+|adelant\w+|retras\w+|posp\w+|traslad\w+|sub[ei]\w*|baj(?:a[dnr]?"
    r"|amos|ado|en?)\w*|ampli\w+|aument\w+|modific\w+|corri[gj]\w+|correg\w+)\b"
)
_INTO = frozenset({"to", "into", "until", "a", "al", "para", "hasta"})
_IN_EXCHANGE = frozenset({"for", "with", "by", "por"})
_FORMER = re.compile(
    r"\b(?:last (?:time|week|month|year|term|order)|originally|previous(?:ly)?|initially|at first|earlier|usually"
    r"|normally|used to|was|were|had|(?:i|we) (?:said|wrote|put|asked|ordered|booked)|quoted|old|la (?:ultima|otra) vez"
    r"|pasad[oa]|anterior(?:mente)?|antes(?! de)|al principio|en principio|inicialmente|normalmente|solemos|eran?"
    r"|eramos|iban? a|ibamos|habia(?:mos)?|dije|dijimos|puse|pedi|antigu[oa])\b"
)
_MISTAKEN = re.compile(
    r"\b(?:wrong|incorrect|mistaken?|error|erroneo|erronea|incorrect[oa]|equivocad[oa]|mal|obsolet[eoa]|outdated)\b"
    r"|(?:didn't|did not|never) (?:order|ask|book|say|want)|\bno (?:pedi|pedimos|he pedido|hemos pedido|dije|reserve)\b"
)
_BUSY = re.compile(
    rf"\b(?:{ABSENT}|busy|closed|full|booked up|taken|tied up|holiday|ocupad[oa]s?|cerrad[oa]s?|cerramos|complet[oa]"
    rf"|vacaciones|de viaje|mal|fatal|difficult|tricky|out)\b|{NEGATION}"
)
_SUITS = re.compile(
    r"\b(?:fine|ok|okay|good|works?|suits?|free|can|could|better|great|perfect|how about|what about|let's|try|vale|bien"
    r"|puedo|podemos|puede|mejor|si|perfecto|libre|que tal)\b"
)
_SWAPPED = re.compile(r" (?:the|l[oa]s?|el) ((?:\w+ ){0,3}?\w+) (?:for|with|por) (?!favor)")
_HOLDING = re.compile(rf"\b(?:{'|'.join(HOLDING)})\b")
_ALTERNATIVE = ADDING | {"or", "o", "either", "if", "si"}
_SOME = re.compile(r" (?:of (?:them|us|those|these|which|whom)|de (?:ell[oa]s|nosotr[oa]s|l[oa]s cuales))\b")
_ROLES = MONEY | MEASURES | MOMENTS - {"start", "end"} | PEOPLE - {"people"} | NUMBERED - DOCUMENTS
_REACH = 300
_MOST_MENTIONS = 8


def find_corrections(outline: Outline) -> Iterator[Withdrawal]:
    for cue in CORRECTING.finditer(outline.plain):
        by_figures = list(_corrected(outline, cue))
        yield from by_figures or _restated(outline, cue)
    if len(outline.mentions) > 1:
        yield from _outdated(outline)
    for cue in _CHANGING.finditer(outline.plain):
        yield from _changed(outline, cue)


def may_replace(new: Mention, old: Mention) -> bool:
    """Whether the two can be values of one thing."""
    if new.written == old.written or new.heading is not None:
        return False
    if new.kind != old.kind:
        is_a_number = old.given_kind is None or (old.kind == "code" and len(new.written) > 3)
        return (
            is_a_number
            and new.kind == "count"
            and not new.noun
            and not new.topics & _ROLES - old.topics
            and "people" not in new.topics
        ) or {old.kind, new.kind} == {"name", "code"}
    roles = (old.topics & _ROLES, new.topics & _ROLES) if old.kind != "name" else (old.topics, new.topics)
    if all(roles) and roles[0].isdisjoint(roles[1]):
        return False
    if new.kind == "address":
        return ("@" in new.written) == ("@" in old.written)
    is_the_same = not old.things.isdisjoint(new.things) or bool(old.topics & new.topics & PEOPLE)
    return new.kind != "count" or new.is_bare or is_the_same or (not old.noun and "people" in new.topics)


def replaced_by(new: Mention, earlier: Sequence[Mention]) -> Mention | None:
    """The one that it most likely stands for."""
    fitting = [old for old in reversed(earlier) if may_replace(new, old)]
    if not fitting and new.kind == "count" and not new.noun and new.value and new.value <= 31:
        # "At 7, sorry, 8."
        return next((old for old in earlier[-1:] if old.kind in ("time", "date")), None)
    same_thing = [old for old in fitting if not old.things.isdisjoint(new.things)]
    if same_thing or len(fitting) < 2 or fitting[0].kind == new.kind:
        return max(same_thing, key=lambda old: len(old.things & new.things), default=fitting[0] if fitting else None)
    # A bare number after "10 cuadernos para el aula 3" is taken for the one that it is nearer to in size.
    return min(fitting[:2], key=lambda old: abs(_size(old) - _size(new)))


def _size(mention: Mention) -> float:
    return math.log1p(abs(float(mention.value or 0)))


def earlier_mentions(outline: Outline, position: int) -> list[Mention]:
    return [one for one in outline.mentions_in(max(0, position - _REACH), position) if one.end <= position][
        -_MOST_MENTIONS:
    ]


def is_plainly_offered(outline: Outline, mention: Mention, since: int = 0) -> bool:
    """Whether it is put forward by itself, and not in a remark about something else or as one more."""
    lead = [word.text for word in mention.lead if word.start >= since and word != mention.label]
    end = mention.noun[-1].end if mention.noun else mention.end
    rest = outline.words(range(end, min(mention.item.stop, end + 40)))
    is_a_subject = bool(rest) and rest[0] in COPULAS | AUXILIARIES and not _SUITS.search(" ".join(rest))
    is_a_remark = is_a_subject and not any(word in ("do", "enough", "suficientes", "correct", "right") for word in rest)
    is_light_or_named = (is_light(word) or mention.topics & topics_of([word]) for word in lead)
    return (
        all(is_light_or_named)
        and HOLDING.isdisjoint(lead)
        and not is_a_remark
        and not _is_an_addition(outline, mention)
    )


def _is_an_addition(outline: Outline, mention: Mention) -> bool:
    item = range(max(mention.item.start, mention.start - 60), min(mention.item.stop, mention.end + 40))
    words = outline.words(item)
    is_added = any(word.startswith(("add", "anad", "agreg", "forgot", "olvid")) for word in words)
    is_hedged = not _ALTERNATIVE.isdisjoint(words[words[:1] in (["or"], ["o"]) :]) and "mas bien" not in " ".join(words)
    return is_added or is_hedged or bool(_SOME.match(outline.plain, mention.end))


def _corrected(outline: Outline, cue: re.Match[str]) -> Iterator[Withdrawal]:
    """The values offered after a cue, or before one that closes its clause ("send 5 instead")."""
    sentences = outline.clauses.sentences
    index = sentences.index(cue.start())
    start = max(outline.clauses.clauses.at(cue.start()).start, cue.start() - 80) if cue["closing"] else cue.end()
    if cue["closing"] and outline.mentions_in(
        cue.end(), min(outline.clauses.items.at(cue.start()).stop, cue.end() + 30)
    ):
        start = cue.end()
    offered = outline.mentions_in(start, min(sentences[index].stop, cue.end() + 120))
    is_sure = bool(cue["sure"] or cue["restating"] or cue[0] in ("instead", "en su lugar"))
    if not offered and (is_sure or cue["apology"] or cue[0] == "no"):
        offered = outline.mentions_in(sentences[index].stop, min(sentences[index + 1].stop, cue.end() + 120))
    earlier = earlier_mentions(outline, min(start, cue.start()))
    for new in offered[:_MOST_MENTIONS]:
        is_next = all(map(is_light, outline.words(range(cue.end(), new.start))))
        is_offered = is_plainly_offered(outline, new, cue.end()) or (is_sure and not _is_an_addition(outline, new))
        if not is_offered or not NEGATORS.isdisjoint(word.text for word in new.lead if word.start >= cue.end()):
            continue
        if old := replaced_by(new, earlier):
            earlier.remove(old)
            yield Withdrawal(old.start, old.end, cue.span(), "replaced", new, is_sure or bool(cue["apology"]))
        elif (
            cue["restating"] or cue[0] == "instead" or (cue["apology"] and _is_in_one_breath(outline, cue))
        ) and is_next:
            yield from _another_thing(earlier, new, cue.span())


def _is_in_one_breath(outline: Outline, cue: re.Match[str]) -> bool:
    return (
        outline.text.before(cue.start(), 2) in (", ", "- ", ". ")
        and cue.start() - outline.clauses.sentences.at(cue.start()).start > 3
    )


def _another_thing(earlier: Sequence[Mention], new: Mention, cue: Span) -> Iterator[Withdrawal]:
    """ "10 cuadernos, perdón, 12 libretas": the noun goes with its count."""
    old = next((one for one in reversed(earlier) if one.kind == "count" and one.noun), None)
    if old and new.kind == "count" and new.noun:
        yield Withdrawal(old.start, old.noun[-1].end, cue, "replaced", new)


def _restated(outline: Outline, cue: re.Match[str]) -> Iterator[Withdrawal]:
    """Words said again otherwise: "en Cuenca, perdón, en Teruel"."""
    if not (cue["restating"] or cue["apology"] or cue["sure"] or cue[0] in ("actually", "no", "mejor")):
        return
    clauses = outline.clauses.clauses
    following = outline.text.words_in(cue.end(), cue.end() + 60)[:1]
    stop = clauses.at(following[0].start).stop if following else 0
    said = outline.text.words_in(cue.end(), min(stop, cue.end() + 60))
    new = [word for word in said if not is_light(word.text)]
    earlier = outline.text.words_in(max(0, cue.start() - 60), cue.start())
    old = [word for word in earlier if not is_light(word.text) and not CORRECTING.fullmatch(word.text)]
    if (
        not new
        or not old
        or len(new) > 3
        or outline.mentions_in(cue.end(), stop)
        or outline.plain[cue.end() : new[0].start].count("\n")
    ):
        return
    is_named = _is_a_name(outline, new[0]) and all(_is_a_name(outline, word) for word in new)
    if is_named:
        names = [at for at, word in enumerate(old) if _is_a_name(outline, word)]
        old = old[: names[-1] + 1] if names else []
    shared = {word.text for word in new} & {word.text for word in old[-len(new) :]}
    is_bare = not any(word.text in COPULAS | AUXILIARIES | NEGATORS for word in said)
    has_one_form = is_bare and (
        bool(shared)
        or (len(new) == 1 and _is_in_one_breath(outline, cue) and said[0].text not in ("for", "por", "about"))
    )
    if cue["restating"] or is_named or has_one_form:
        for word in old[-len(new) :]:
            if word.text not in shared and not word.text[0].isdigit():
                yield Withdrawal(word.start, word.end, cue.span(), "replaced", is_sure=False)


def _is_a_name(outline: Outline, word: Word) -> bool:
    opens = word.start - outline.clauses.sentences.at(word.start).start < 2
    return outline.text.as_written(word.start, word.end).istitle() and not opens


def _changed(outline: Outline, cue: re.Match[str]) -> Iterator[Withdrawal]:
    """A verb of change, and then what something is changed into: "move it from 10 April to 17 April"."""
    if not NEGATORS.isdisjoint(outline.words(range(max(0, cue.start() - 12), cue.start()))):
        return
    stop = min(outline.clauses.sentences.at(cue.start()).stop, cue.end() + _REACH)
    links = _INTO | _IN_EXCHANGE if cue["swap"] else _INTO
    for new in outline.mentions_in(cue.end(), stop)[:_MOST_MENTIONS]:
        lead = [word.text for word in outline.text.words_in(new.start - 24, new.start + 1) if word != new.label]
        link = next((word for word in reversed(lead) if word in PREPOSITIONS), None)
        if link not in links or not all(map(is_light, lead[len(lead) - lead[::-1].index(link) : -1])):
            continue
        earlier = earlier_mentions(outline, new.start)
        if old := replaced_by(
            new, [one for one in earlier if one.kind == new.kind or one.start > cue.start() or new.is_bare]
        ):
            yield Withdrawal(old.start, old.end, cue.span(), "replaced", new, is_sure=False)
        elif cue["swap"] and link in _IN_EXCHANGE | {"to"}:
            yield from _another_thing([one for one in earlier if one.start > cue.start()], new, cue.span())
    if (
        cue["swap"]
        and (swap := _SWAPPED.match(outline.plain, cue.end(), stop))
        and not outline.mentions_in(*swap.span())
    ):
        yield Withdrawal(*swap.span(1), cue.span(), "replaced", is_sure=False)


def _outdated(outline: Outline) -> Iterator[Withdrawal]:
    """A value that its clause calls past, mistaken or unsuitable, where another is offered beside it."""
    mentions = outline.mentions
    cues = [_doubt(outline, mention) for mention in mentions]
    for at, (old, cue) in enumerate(zip(mentions, cues, strict=True)):
        for other in range(at + 1, min(len(mentions), at + 4)) if cue else ():
            new = mentions[other]
            if (
                cue is None
                or cues[other]
                or new.start - old.end > _REACH
                or new.start in old.item
                or not may_replace(new, old)
            ):
                continue
            words = outline.plain[max(new.item.start, new.start - 60) : min(new.item.stop, new.end + 60)]
            if cue.re is _BUSY:
                is_offered = bool(_SUITS.search(words))
            elif cue.re is _HOLDING:
                is_offered = any(asks(word.text) for word in new.lead)
            else:
                is_offered = cue.re is _MISTAKEN or is_plainly_offered(outline, new)
            if is_offered and not _is_an_addition(outline, new):
                yield Withdrawal(old.start, old.end, cue.span(), "replaced", new, is_sure=False)
                break


def _doubt(outline: Outline, mention: Mention) -> re.Match[str] | None:
    if mention.heading is not None:
        return None
    start, end = max(mention.item.start, mention.start - 60), min(mention.item.stop, mention.end + 40)
    if mention.given_kind in ("date", "time"):
        patterns = [] if is_open_ended(outline, mention) else [_MISTAKEN, _BUSY]
    else:
        patterns = [_MISTAKEN] if mention.given_kind else [_MISTAKEN, _FORMER, _HOLDING]
    cue = next(filter(None, (pattern.search(outline.plain, start, end) for pattern in patterns)), None)
    return cue if cue and is_asserted(outline, cue.start()) else None
