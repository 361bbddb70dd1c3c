"""Where a mission's text names people, tasks, days and quantities."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from cotejar.planning.clock import WEEKDAYS
from cotejar.planning.constraints import same_name
from cotejar.records.grounding.folding import Folded
from cotejar.records.grounding.source import Source

_SENTENCE_END = re.compile(r"(?<!\b[ap]\.m)(?<!\bdr)(?<!\bsr)[.!?](?=\s)|[;\n]")
_IN_HOURS = re.compile(r"\W*(?:h\b|hrs?\b|hours?\b|horas?\b)")
_IN_MINUTES = re.compile(r"\W*min")
_IN_LONGER_UNITS = re.compile(r"\W*(?:days?|dias?|weeks?|semanas?|months?|mes(?:es)?|years?|anos?)\b")
_ARTICLES = frozenset({"a", "an", "un", "una"})


@dataclass(frozen=True, slots=True)
class Mention:
    """A quantity in the text, with all that it may be."""

    start: int
    end: int
    count: float | None = None
    minutes: tuple[int, ...] = ()  # as a duration
    times: tuple[int, ...] = ()  # as a minute of the day


class Mission:
    """Positions are those of `plain`: the text without case or accents."""

    def __init__(self, text: str, names: Iterable[str]) -> None:
        self.plain = Folded(text).plain
        self._breaks = [0, *(end.end() for end in _SENTENCE_END.finditer(self.plain)), len(self.plain) + 1]
        self.names = self._find({same_name(name) for name in names})
        self.days = [(start, WEEKDAYS[name]) for start, _, name in self._find(set(WEEKDAYS))]
        found = self._mentions()
        self.mentions = [one for one in found if not any(start <= one.start < end for start, end, _ in self.names)]

    @property
    def sentences(self) -> list[range]:
        return [range(*ends) for ends in pairwise(self._breaks)]

    def sentence(self, position: int) -> range:
        index = bisect_right(self._breaks, position)
        return range(self._breaks[index - 1], self._breaks[index])

    def text_of(self, stretch: range) -> str:
        return self.plain[stretch.start : stretch.stop]

    def owners(self, mention: Mention) -> set[str]:
        """The names that a quantity is said of: the last run of them before it in its sentence, or else those after."""
        sentence = self.sentence(mention.start)
        names = [(start, name) for start, _, name in self.names if start in sentence]
        before = [start for start, _ in names if start < mention.start]
        if not before:
            return {name for _, name in names}
        since = max((other.start for other in self.mentions if sentence.start <= other.start < before[-1]), default=-1)
        return {name for start, name in names if since < start < mention.start}

    def days_of(self, mention: Mention) -> set[int]:
        """Likewise for weekdays."""
        sentence = self.sentence(mention.start)
        days = [(start, day) for start, day in self.days if start in sentence]
        before = [start for start, _ in days if start < mention.start]
        if not before:
            return {day for _, day in days}
        since = max((other.start for other in self.mentions if other.times and other.start < before[-1]), default=-1)
        return {day for start, day in days if since < start < mention.start}

    def _find(self, names: set[str]) -> list[tuple[int, int, str]]:
        patterns = [r"\s+".join(map(re.escape, name.split())) for name in sorted(names, key=len, reverse=True)]
        matches = re.finditer(rf"(?<!\w)(?:{'|'.join(patterns)})(?!\w)", self.plain)
        return [(*match.span(), " ".join(match[0].split())) for match in matches]

    def _mentions(self) -> list[Mention]:
        source = Source(self.plain)
        clocks = {
            clock.start: Mention(clock.start, clock.end, times=tuple(60 * at.hour + at.minute for at in clock.readings))
            for clock in source.times
        }
        mentions = []
        for start, end, value in source.numbers:
            written, rest, amount = self.plain[start:end], self.plain[end : end + 12], float(value)
            in_hours = bool(_IN_HOURS.match(rest) or re.search("hour|hora", written))
            if written in _ARTICLES and not (in_hours or _IN_LONGER_UNITS.match(rest)):
                continue
            clock = clocks.pop(start, None)
            times = clock.times if clock else ()
            if _IN_LONGER_UNITS.match(rest):
                mentions.append(Mention(start, end))
            elif in_hours or _IN_MINUTES.match(rest):
                mentions.append(Mention(start, end, None, (round(amount * (60 if in_hours else 1)),), times))
            else:
                mentions.append(Mention(start, end, amount, (round(amount * 60),), times))
        mentions += clocks.values()
        return sorted(mentions, key=lambda mention: mention.start)
