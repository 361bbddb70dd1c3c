"""A mission as its words give it, with no model: clauses, and the people, tasks, days and quantities in each."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cotejar.lang import DEFAULT
from cotejar.messages import tr
from cotejar.planner.constraints import same_name, weekdays
from cotejar.text.folding import Folded
from cotejar.text.grammar import Stretches, is_closed, sentences_and_lines
from cotejar.text.source import Source

_CUT = r"[,:()](?!\d)| (?=<planner.conjunctions> )"
_IN_A_LIST = r",? (?:<grammar.joiners>|<planner.with>) (?:<planner.before_a_name> )?|, "
_LINK = r" ?h? ?(?:[-–]|<planner.up_to>) ?(?:<times.article> )?"
_UNIT = r"[ -]?(?:<planner.of_one> )?(?:(?P<hours><planner.hours>)|(?P<minutes><planner.minutes>)|<planner.days>)\b"


class Doubt(Exception):
    """Why no verdict can rest on a reading."""


@dataclass(eq=False, slots=True)
class Measure:
    """A quantity: a length in minutes, a time of day, or a count. One in days or weeks is none of them."""

    start: int
    end: int
    minutes: int | None = None
    times: tuple[int, ...] = ()  # the minutes of the day that it may be
    count: float | None = None
    factor: float | None = None  # on another length, as in "twice that"
    until: "Measure | None" = None  # the time that closes the span which it opens


class Enumeration(NamedTuple):
    """Names or weekdays that are listed together."""

    start: int
    end: int
    names: list[Any]  # a weekday is its number


@dataclass(eq=False, slots=True)
class Clause:
    at: range
    sentence: range
    quote: str  # its sentence, as written
    text: str  # without its names and quantities
    people: list[Enumeration]
    days: list[Enumeration]
    mentions: list[Measure]
    places: list[tuple[int, str]]  # where it names a task
    stems: set[str]  # of the words that say something
    is_always: bool  # it says "all day", or the like
    siblings: list["Clause"] = field(default_factory=list, repr=False)  # all those of its sentence
    # Who it speaks of, which may be who the clause before it did.
    subjects: list[str] = field(default_factory=list)

    def says(self, *cues: str) -> bool:
        return any(DEFAULT.cue(f"planner.{cue}").search(self.text) for cue in cues)

    @property
    def tasks(self) -> list[str]:
        return [*dict.fromkeys(task for _, task in self.places)]

    @property
    def is_timed(self) -> bool:
        return bool(self.days) or any(one.times for one in self.mentions)

    @property
    def denies(self) -> bool:
        return bool(DEFAULT.regex(r"<grammar.negation>|\b<planner.denial>\b").search(self.text))

    @property
    def unclear(self) -> str:
        return tr('This could be read in more than one way: "{words}"', words=self.quote)


def stems(words: str) -> set[str]:
    """Of those that name something, so that "the lorry is unloaded" speaks of "unloading"."""
    found = (word for word in re.findall(r"[^\W\d]{2,}|\d+", same_name(words)) if not is_closed(word))
    ending = DEFAULT.regex(r"(?<=\w{3})<planner.endings>$")
    return {re.sub(r"(\D)\1$", r"\1", ending.sub("", word))[:5] for word in found}


class Mission:
    """Positions are those of `plain`: the text without case or accents. The names are a model's."""

    def __init__(self, text: str, people: list[str], tasks: list[str]) -> None:
        self.tasks = tasks
        self.folded = Folded(unicodedata.normalize("NFC", text))
        self.language = self.folded.language or "en"
        self.plain = _blanked(self.folded.plain, _places("harmless", self.folded.plain))
        self._sentences = sentences_and_lines(self.folded.plain)
        self.task_stems = {stem for task in tasks for stem in stems(task)}
        names = self._runs({same_name(name): name for name in people})
        self.clauses = [*self._clauses(names, self._runs(weekdays()), self._mentions())]
        for before, clause in zip([None, *self.clauses], self.clauses, strict=False):
            clause.siblings = before.siblings if before and before.sentence == clause.sentence else []
            clause.siblings.append(clause)
            if clause.people:
                clause.subjects = clause.people[0].names
            elif before and not clause.says("takes") and not (clause.tasks and clause.mentions and clause.says("is")):
                clause.subjects = before.subjects if before.sentence == clause.sentence or clause.says("he") else []

    def tasks_in(self, clause: Clause) -> list[str]:
        return [*dict.fromkeys(task for one in clause.siblings for task in one.tasks)]

    def tasks_near(self, clause: Clause) -> list[str]:
        """Its own, or else the nearest in its sentence, looking back first."""
        place = (sentence := clause.siblings).index(clause)
        return next((one.tasks for one in (*sentence[place::-1], *sentence[place:]) if one.tasks), [])

    def latest(self, clause: Clause) -> list[str]:
        return next((one.tasks for one in reversed(self.clauses) if one.tasks and one.at.start < clause.at.start), [])

    def follows(self, cue: str, position: int) -> bool:
        return bool(self.folded.match_before(rf"\b<planner.{cue}> (?:<times.article> )?$", position))

    def written(self, start: int, end: int) -> str:
        return " ".join(self.folded.as_written(start, min(end, len(self.plain))).split())

    def _runs(self, names: dict[str, Any]) -> list[Enumeration]:
        patterns = [r"\s+".join(map(re.escape, name.split())) for name in sorted(names, key=len, reverse=True)]
        runs: list[Enumeration] = []
        for match in re.finditer(rf"(?<!\w)(?:{'|'.join(patterns) or '(?!)'})(?!\w)", self.plain):
            name, link = names[" ".join(match[0].split())], DEFAULT.regex(_IN_A_LIST)
            if runs and link.fullmatch(self.plain, runs[-1].end, match.start()):
                runs[-1] = Enumeration(runs[-1].start, match.end(), [*runs[-1].names, name])
            else:
                runs.append(Enumeration(*match.span(), [name]))
        return runs

    def minute_of(self, time: Measure, every: list[Measure]) -> int:
        """Which half of the day is meant: by the 24-hour clock where that is used, by other times, or by daylight."""
        sure = [one.times[0] for one in every if len(one.times) == 1]
        is_literal = re.search(r"\b(?:1[3-9]|2[0-4]):\d\d", self.plain) and ":" in self.plain[time.start : time.end]
        if is_literal and time.times[0] >= 5 * 60:
            return time.times[0]
        among = [one for one in time.times if sure and min(sure) <= one <= max(sure)]
        return among[0] if len(among) == 1 else next((one for one in time.times if 7 <= one / 60 < 19), time.times[0])

    def left_out(self, clause: Clause, mention: Measure) -> str:
        value = self.written(mention.start, (mention.until or mention).end)
        return tr('The constraints leave out or misread the "{value}" of "{words}"', value=value, words=clause.quote)

    def _clauses(self, names: list[Enumeration], days: list[Enumeration], mentions: list[Measure]) -> Iterator[Clause]:
        spans = [(one.start, (one.until or one).end) for one in mentions if one.count is None]
        bare = _blanked(self.plain, [*spans, *((one.start, one.end) for one in (*names, *days))])
        cuts = (cut.end() for cut in DEFAULT.regex(_CUT).finditer(self.plain) if bare[cut.start()] != "_")
        owners = {stem: [task for task in self.tasks if stem in stems(task)] for stem in self.task_stems}
        # In a name such as "Doctor Light", the word is not the "light" that stops him.
        proper = stems(" ".join(re.findall(r"(?<=\w )[A-ZÁÉÍÓÚÑ]\w+", " | ".join(self.tasks))))
        proper &= stems(" ".join(re.findall(r"(?<=\w )[A-ZÁÉÍÓÚÑ]\w+", self.folded.original)))
        for at in Stretches([*self._sentences.breaks[:-1], *cuts], len(self.plain)):
            words, hits = set[str](), {}
            for word, start, end in self.folded.words_in(at.start, at.stop):
                for stem in stems(word) if bare[start] != "_" else ():
                    if stem in owners and (stem not in proper or self.written(start, end)[0].isupper()):
                        hits[start, end] = owners[stem]
                    if not word.isdecimal() and not DEFAULT.regex("<planner.plain>").fullmatch(word):
                        words.add(stem)
            # A word that several tasks share names them all, unless another word picks one out.
            picked = {tasks[0] for tasks in hits.values() if not tasks[1:]}
            hit = [(span[0], tasks) for span, tasks in hits.items() if not tasks[1:] or picked.isdisjoint(tasks)]
            own = [one for one in mentions if one.start in at and (one.start, one.end) not in hits]
            counts = [(one.start, one.end) for one in own]
            text = _blanked(bare[at.start : at.stop], ((a - at.start, b - at.start) for a, b in [*hits, *counts]))
            words -= stems(" ".join(self.plain[start:end] for start, end in counts))
            if self.plain[at.start : at.stop].strip():
                sentence = self._sentences.at(at.start)
                here = ([run for run in runs if run.start in at] for runs in (names, days))
                places = [(start, task) for start, tasks in hit for task in tasks]
                quote = self.written(sentence.start, sentence.stop)
                is_always = bool(_places("always", self.folded.plain[at.start : at.stop]))
                yield Clause(at, sentence, quote, text, next(here), next(here), own, places, words, is_always)

    def _mentions(self) -> list[Measure]:
        plain = _blanked(self.plain, _places("both", self.plain))
        factors = _places("factors", plain)
        source, found = Source(_blanked(plain, factors).replace("_", " ")), {}
        for time in source.times:
            # It may begin with a word such as "by".
            figure = DEFAULT.regex(r"(?:(?:<times.cue>) )?").match(plain, time.start)
            start, minutes = figure.end() if figure else time.start, (60 * at.hour + at.minute for at in time.readings)
            if self.plain[start : time.end] not in (word for task in self.tasks for word in same_name(task).split()):
                found[start] = Measure(start, time.end, times=tuple(minutes))
        for start, end, value in {one.start: one for one in reversed(source.numbers)}.values():
            unit, amount = DEFAULT.regex(_UNIT).match(plain, end), float(value)
            in_hours = (unit and unit["hours"]) or DEFAULT.cue("planner.hours").search(plain, start, end)
            if start in found and not (unit and unit["hours"] not in ("h", None)) and self._is_on_a_clock(found[start]):
                continue
            if in_hours or (unit and unit["minutes"]):
                found[start] = Measure(start, unit.end() if unit else end, round(amount * (60 if in_hours else 1)))
            elif unit:
                found[start] = Measure(start, unit.end())
            elif plain[start:end] not in DEFAULT.words("planner.one"):
                found.setdefault(start, Measure(start, end, count=amount))
        for start, end in factors:
            factor = next(by for key, by in DEFAULT.table("planner.factors").items() if self.folded.match(key, start))
            found[start] = Measure(start, end, 0, factor=factor)
        return self._joined(sorted(found.values(), key=lambda one: one.start))

    def _is_on_a_clock(self, time: Measure) -> bool:
        """ "2 h" is a length, unless it stands where a time of day does."""
        is_led = self.folded.match_before(r"(?:\b(?:<times.cue>|<planner.up_to>) |[-–] ?)$", time.start)
        return bool(is_led or DEFAULT.regex(_LINK + r"\d").match(self.plain, time.end))

    def _joined(self, mentions: list[Measure]) -> list[Measure]:
        """The two ends of a span become one mention, as do the parts of "1 hour and 20 minutes"."""
        joined = mentions[:1]
        for one in mentions[1:]:
            last = joined[-1]
            gap = self.plain[last.end : one.start]
            is_and = DEFAULT.regex(r" (?:<planner.and> )?(?:<times.article> )?").fullmatch(gap)
            is_span = DEFAULT.regex(_LINK).fullmatch(gap) or (is_and and self.follows("between", last.start))
            part = one.minutes or round(60 * (one.count or 0))
            if last.times and not last.until and is_span and (one.times or one.count in range(25)):
                one.times = one.times or tuple(at for at in (part, part + 720) if at <= 1440)
                last.until = one
            elif last.minutes and is_and and last.minutes % 60 == 0 < part < 60:
                last.minutes, last.end = last.minutes + part, one.end
            else:
                joined.append(one)
        return joined


def _places(cue: str, text: str) -> list[tuple[int, int]]:
    return [match.span() for match in DEFAULT.cue(f"planner.{cue}").finditer(text)]


def _blanked(text: str, spans: Iterable[tuple[int, int]]) -> str:
    characters = [*text]
    for start, end in spans:
        characters[start:end] = "_" * len(characters[start:end])
    return "".join(characters)
