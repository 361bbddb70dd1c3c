"""The order in which a mission's words put its tasks."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Generic, NamedTuple

from cotejar.planning.reading.mission import Mission, Place, T

ORDER_CUE = re.compile(
    r"\b(?:(?P<chain>in th(?:at|is) order|one after (?:the other|another)"
    r"|(?:en|por) es[et]e? orden|un[oa] tras otr[oa])"
    r"|(?P<next>then|after (?:that|this|which)|afterwards?|next(?=,)|finally|lastly|followed by|luego"
    r"|despues(?! del?\b)|a continuacion|por ultimo|seguid[oa] de)"
    r"|(?P<after>after|once|until|follows?|following|when|despues del?|tras|una vez|hasta que|cuando)"
    r"|(?P<before>before|prior to|antes (?:del?|que))"
    r"|(?P<first>first(?! (?:aid|floor|slot|shift|time|availab))|primero|antes(?! del?\b))"
    r"|(?P<last>last(?=\W*$|\.)|lo ultimo))\b"
    r"(?! (?:las? )?\d| noon| (?:el )?mediodia)"
)


class WrittenOrder(NamedTuple, Generic[T]):
    cue: range
    # Each is the earlier task and the later. None where the words don't tell which tasks they mean.
    pairs: list[tuple[T, T]]


def written_orders(mission: Mission, named: Sequence[Place[T]]) -> Iterator[WrittenOrder[T]]:
    tasks = list(dict.fromkeys(one.of for one in named))
    for cue in ORDER_CUE.finditer(mission.plain) if tasks[1:] else ():
        sentence = mission.sentence(cue.start())
        earlier = [one.of for one in reversed(named) if one.at.start < cue.start()]
        before = [one.of for one in reversed(named) if sentence.start <= one.at.start < cue.start()]
        after = [one.of for one in named if cue.end() <= one.at.start < sentence.stop]
        pairs: list[tuple[T, T]] = []
        if cue["chain"]:
            pairs = [*pairwise(dict.fromkeys(reversed(before or earlier)))]
        elif cue["next"] and after:
            pairs = [(one, after[0]) for one in earlier if one != after[0]][:1]
        elif (cue["after"] or cue["before"]) and after:
            pairs = [(after[0], one) for one in (*before, *after) if one != after[0]][:1]
            pairs = [pair[::-1] for pair in pairs] if cue["before"] else pairs
        elif cue["first"] or cue["last"]:
            near = [one.of for one in named if one.at.start in mission.item(cue.start())] or after or before
            pairs = [(task, one) if cue["first"] else (one, task) for task in near[:1] for one in tasks if one != task]
        yield WrittenOrder(range(*cue.span()), pairs)
