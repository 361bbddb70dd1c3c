"""The numbers of a mission that have no bearing on its plan, such as a price or a room's."""

import re
from collections.abc import Iterable

from cotejar.planning.problem.saying import say
from cotejar.planning.reading.mission import ANYONE, Mention, Mission, stems

_OF_ANOTHER_SCALE = re.compile(r"\W*(?:years?|anos?)\b")
_LIMITS = re.compile(
    r"\b(?:at (?:most|least)|(?:more|fewer|less) than|up to|max\w*|min\w*|only|just|within|by|before|after|until|every"
    r"|como (?:mucho|maximo|minimo)|al menos|(?:mas|menos|antes|despues) de|solo|hasta|entre|cada)(?: of| de)? $"
)
_COUNTS_WORK = frozenset(stems("times veces tasks jobs tareas trabajos shifts turnos sessions sesiones breaks"))
_MULTIPLIES = re.compile(r"\b(?:each|apiece|per|cada|por (?!la|lo|el|favor)\w+|at (?:a time|once)|a la vez)\b")
_ELIDES_A_UNIT = 16


def is_an_aside(mission: Mission, number: Mention, needs: Iterable[str]) -> bool:
    """Not if it may be a length, a time or a limit, count workers, or multiply a length."""
    if number.count is None or number.times:
        return bool(_OF_ANOTHER_SCALE.match(mission.plain, number.end))
    sentence, item = mission.sentence(number.start), mission.item(number.start)
    counted = stems(mission.plain[number.end : item.stop])[:2]
    has_lengths = any(mission.is_a_length(one) and one.start in sentence for one in mission.mentions)
    follows_a_name = any(0 <= number.start - end < _ELIDES_A_UNIT for _, end, _ in mission.names)
    return not (
        _LIMITS.search(mission.plain, item.start, number.start)
        or not {*ANYONE, *_COUNTS_WORK, *(stem for need in needs for stem in stems(need))}.isdisjoint(counted)
        or (has_lengths and _MULTIPLIES.search(mission.text_of(sentence)))
        or (follows_a_name and counted in ([], stems("left"), stems("more"), stems("libres")))
    )


def passed_over(mission: Mission, asides: Iterable[range]) -> tuple[str, ...]:
    """A warning that quotes them, since what the user meant by them can't be known."""
    quoted = [say('"{}"', "«{}»", mission.quoted(one)) for one in sorted(set(asides), key=lambda one: one.start)]
    english, spanish = "Taken to have no bearing on the plan: {}.", "Se ha tomado como ajeno al plan: {}."
    return (say(english, spanish, ", ".join(quoted)),) if quoted else ()
