"""Whether one mention can stand in another's place."""

import math
import re
from collections.abc import Sequence

from cotejar.text.structure.mentions import Mention
from cotejar.text.structure.outline import Outline
from cotejar.text.structure.topics import DOCUMENTS, MEASURES, MOMENTS, MONEY, NUMBERED, PEOPLE, topics_of
from cotejar.text.structure.words import ADDING, AUXILIARIES, COPULAS, HOLDING, is_light
from cotejar.text.withdrawal.cues import SUITING

REACH = 300
MOST_RIVALS = 8

_ROLES = (MONEY | MEASURES | MOMENTS | PEOPLE | NUMBERED) - DOCUMENTS - {"start", "end", "people"}
_HEDGING = ADDING | {"or", "o", "either", "if"}
_SOME = re.compile(r" (?:of (?:them|us|those|these|which|whom)|de (?:ell[oa]s|nosotr[oa]s|l[oa]s cuales))\b")


def may_replace(new: Mention, old: Mention) -> bool:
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
    fitting = [old for old in reversed(earlier) if may_replace(new, old)]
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


def earlier_mentions(outline: Outline, position: int) -> list[Mention]:
    near = outline.mentions_in(max(0, position - REACH), position)
    return [one for one in near if one.end <= position][-MOST_RIVALS:]


def is_plainly_offered(outline: Outline, mention: Mention, since: int = 0) -> bool:
    """Whether it is put forward by itself, and not in a remark on something else or as one more."""
    lead = [word.text for word in mention.lead if word.start >= since and word != mention.label]
    is_plain = all(is_light(word) or mention.topics & topics_of([word]) for word in lead) and HOLDING.isdisjoint(lead)
    return is_plain and not is_remarked_on(outline, mention) and not is_an_addition(outline, mention)


def is_remarked_on(outline: Outline, mention: Mention) -> bool:
    """As in "2 are vegetarians", but not in "6 will be enough"."""
    rest = words_after(outline, mention)
    return bool(rest) and rest[0] in COPULAS | AUXILIARIES | HOLDING and not SUITING.search(" ".join(rest))


def is_an_addition(outline: Outline, mention: Mention) -> bool:
    words = outline.words(mention.around(60, 40))
    is_added = any(word.startswith(("add", "anad", "agreg", "forgot", "olvid")) for word in words)
    # The "or" of "or rather" offers no choice.
    is_hedged = not _HEDGING.isdisjoint(words) and {"rather", "mejor", "bien", "sea"}.isdisjoint(words)
    return is_added or is_hedged or bool(_SOME.match(outline.plain, mention.end))


def words_after(outline: Outline, mention: Mention) -> list[str]:
    """The rest of its item, after its noun."""
    return outline.words(range(mention.phrase_end, min(mention.item.stop, mention.phrase_end + 40)))
