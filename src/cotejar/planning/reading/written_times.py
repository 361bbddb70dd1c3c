"""What the words around a time of day say: which end of a span it is, and whether someone is busy then or free."""

import re
from typing import Literal

from cotejar.planning.reading.mission import Mention, Mission
from cotejar.text.withdrawal.cues import ABSENCE, EXCEPTION, NEGATION

Side = Literal["from", "to"]

_DENIAL = re.compile(
    rf"{NEGATION}|{EXCEPTION}|{ABSENCE}"
    r"|\b(?:without|missing|injured|sick|gone|refuses?|lacks?|sin|enferm[oa]|baja|vacaciones)\b"
)
_NOTHING_ON = r"no (?:meetings|plans|limit|tiene (?:nada|reuniones))"
_CUE = re.compile(
    rf"\b(?:(?P<clear>{_NOTHING_ON})"
    rf"|(?P<busy>{ABSENCE}|busy|blocked|booked|out|avoid|ocupad[oa]s?|(?<=has )meetings|(?<=tiene )reuni(?:on|ones))"
    r"|(?P<free>free|available|can|libres?|disponibles?|pueden?|hueco)"
    r"|(?P<hint>only|prefers?|solo|prefieren?)"
    rf"|(?P<exception>{EXCEPTION}|menos(?! (?:cuarto|\d))))\b|(?P<denial>{NEGATION})"
    r"|(?P<turn>\b(?:but|pero|sino|though|aunque)\b)"
)
_LINK = re.compile(r" ?h? ?(?:-|to|until|till|a|hasta)(?: las?)? ?")
_BETWEEN = re.compile(r"\b(?:between|entre)(?: las?)? $")
_AND = re.compile(r" ?h? (?:and|y)(?: las?)? ")
_OPEN_END = re.compile(
    r"\b(?:(?P<to>before|until|till|by|later than|antes de|hasta|para)"
    r"|after|from|since|desde|despues de|a partir de)(?: las?)? $"
)
_NEAR = 40


def denies(words: str) -> bool:
    return bool(_DENIAL.search(re.sub(rf"\b{_NOTHING_ON}\b", "", words)))


def says_free_or_busy(word: str) -> bool:
    return bool(_CUE.fullmatch(word))


def side_of(mission: Mission, time: Mention) -> Side | None:
    """None for a time that opens and closes nothing, as in "arrives at 10"."""
    before, after = mission.times_around(time)
    if after and are_one_span(mission, time, after):
        return "from"
    if before and are_one_span(mission, before, time):
        return "to"
    open_end = _OPEN_END.search(mission.plain, max(0, time.start - _NEAR), time.start)
    return None if open_end is None else "to" if open_end["to"] else "from"


def are_one_span(mission: Mission, first: Mention, last: Mention) -> bool:
    gap = mission.plain[first.end : last.start]
    is_between = _BETWEEN.search(mission.plain, max(0, first.start - _NEAR), first.start)
    return bool(_LINK.fullmatch(gap) or (is_between and _AND.fullmatch(gap)))


def is_busy_at(mission: Mission, position: int) -> bool | None:
    """By the last words before `position` in its sentence that say either. None if none do."""
    busy: bool | None = None
    denied_at = None
    for cue in _CUE.finditer(mission.plain, mission.sentence(position).start, position):
        is_denied = denied_at is not None and mission.plain.count(" ", denied_at, cue.start()) <= 2
        if cue.lastgroup == "denial":
            busy, denied_at = True, cue.end()
        elif cue.lastgroup == "exception":
            busy = not busy
        elif cue.lastgroup == "hint":
            busy = bool(busy)
        elif cue.lastgroup == "turn":
            busy, denied_at = None, None
        else:
            busy = (cue.lastgroup == "busy") != is_denied
    return busy


def frees_from(mission: Mission, time: Mention) -> bool | None:
    """Whether someone's free time starts at `time` or ends there, where the words tell."""
    side, busy = (side_of(mission, time), is_busy_at(mission, time.start)) if time.times else (None, None)
    return None if side is None or busy is None else busy == (side == "to")
