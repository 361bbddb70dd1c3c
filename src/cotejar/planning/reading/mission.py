"""Where a mission's text names people, tasks, days and quantities."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

from cotejar.planning.problem.clock import WEEKDAYS
from cotejar.planning.problem.constraints import same_name
from cotejar.text.dates.times import TIME_CUE
from cotejar.text.folding import Folded
from cotejar.text.source import Source
from cotejar.text.structure.clauses import sentences_and_lines

_IN_HOURS = re.compile(r"\W*(?:h\b|hrs?\b|hours?\b|horas?\b)")
_IN_MINUTES = re.compile(r"\W*min")
_IN_LONGER_UNITS = re.compile(r"\W*(?:days?|dias?|weeks?|semanas?|months?|mes(?:es)?|years?|anos?)\b")
_BEFORE_A_TIME = re.compile(rf"(?:{TIME_CUE}) ")
_BARE_RANGE = re.compile(r"\b(?:de|from|between|entre) (\d\d?) ?(?:a|to|and|y|-) ?(\d\d?)\b")
_ARTICLES = frozenset({"a", "an", "un", "una"})


@dataclass(frozen=True, slots=True)
class Mention:
    """A quantity in the text, with all that it may be."""

    start: int
    end: int
    count: float | None = None
    minutes: tuple[int, ...] = ()  # as a duration
    times: tuple[int, ...] = ()  # as a minute of the day


def split_names(listed: str) -> list[str]:
    return re.split(r",? (?:and|y|e|&) |, ", listed)


class Mission:
    """Positions are those of `plain`: the text without case or accents."""

    def __init__(self, text: str, names: Iterable[str]) -> None:
        self._folded = Folded(unicodedata.normalize("NFC", text))
        self.plain = self._folded.plain
        self.sentences = sentences_and_lines(self.plain)
        self.names = self._find({same_name(name) for name in names})
        self.days = [(start, WEEKDAYS[name]) for start, _, name in self._find(set(WEEKDAYS))]
        found = self._mentions()
        self.mentions = [one for one in found if not any(start <= one.start < end for start, end, _ in self.names)]

    @property
    def is_spanish(self) -> bool:
        return self._folded.language == "es"

    def sentence(self, position: int) -> range:
        return self.sentences.at(position)

    def text_of(self, stretch: range) -> str:
        return self.plain[stretch.start : stretch.stop]

    def as_written(self, stretch: range) -> str:
        return " ".join(self._folded.as_written(stretch.start, min(stretch.stop, len(self.plain))).split())

    def times_around(self, time: Mention) -> tuple[Mention | None, Mention | None]:
        """The times of day next to it, on either side."""
        index = bisect_right(self.mentions, time.start, key=lambda mention: mention.start) - 1
        around = (self.mentions[at] if 0 <= at < len(self.mentions) else None for at in (index - 1, index + 1))
        before, after = (one if one and one.times else None for one in around)
        return before, after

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
        matches = re.finditer(rf"(?<!\w)(?:{'|'.join(patterns)})(?!\w)", self.plain) if names else ()
        return [(*match.span(), " ".join(match[0].split())) for match in matches]

    def _mentions(self) -> list[Mention]:
        source = Source(self.plain)
        clocks = {}
        for written_time in source.times:
            cue = _BEFORE_A_TIME.match(self.plain, written_time.start)
            start = cue.end() if cue else written_time.start
            minutes = tuple(60 * at.hour + at.minute for at in written_time.readings)
            clocks[start] = Mention(start, written_time.end, times=minutes)
        for match, edge in product(_BARE_RANGE.finditer(self.plain), (1, 2)):
            if (hour := int(match[edge])) <= 24:
                minutes = (60 * hour, 60 * (hour + 12)) if hour < 12 else (60 * hour,)
                clocks.setdefault(match.start(edge), Mention(*match.span(edge), times=minutes))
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
