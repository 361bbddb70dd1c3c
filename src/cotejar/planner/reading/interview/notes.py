"""What has been learnt of a mission so far. Positions are those of `Mission.plain`.

A fact that isn't sure is kept, and marked. The strict reading takes every limit and only the help that is sure; the
lenient one takes all help and only the limits that are sure.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count, pairwise
from typing import NamedTuple

from cotejar.messages import tr
from cotejar.planner.constraints import same_name
from cotejar.planner.reading.interview.questions import Answer, Ask, Question
from cotejar.planner.reading.interview.written_spans import Unclear, WrittenSpan
from cotejar.planner.reading.mission import Mission, Place, overlap, says_free_or_busy, stems

# How sure the model must be, where no word of the text bears it out.
SURE = 0.75
# And where the opposite would give another schedule, not just a doubt.
CERTAIN = 0.95
ALL_OF_THEM = re.compile(
    r"\b(?:each|both|all|every\w*|they|them|either|cada|amb[oa]s|tod[oa]s?|l[oa]s (?:dos|tres|cuatro)|cualquiera)\b"
)
PRONOUN = re.compile(r"\b(?:he|she|his|her|ella)\b")
_A_TRADE = re.compile(r"\b(?:an?|two|three|\d) (?:\w+er|cook)s?$")
_IN_A_LIST = re.compile(r",? ?(?:(?:and|or|nor|y|e|o|ni|&) )?")


class Timing(NamedTuple):
    spans: list[WrittenSpan]
    is_free: bool
    is_sure: bool = True


@dataclass(eq=False)
class Person:
    """Or a thing that tasks must share."""

    name: str
    minutes: int | None = None
    timings: list[Timing] = field(default_factory=list)
    # Each with whether it is sure.
    skills: dict[str, bool] = field(default_factory=dict)
    is_at_hand: bool = False
    is_thing: bool = False


@dataclass(eq=False)
class Chore:
    name: str
    words: range  # where it is named
    stated: range  # where its length or its time stands
    minutes: int = 0  # none for a shift, which lasts as long as its time
    is_wait: bool = False
    timings: list[Timing] = field(default_factory=list)
    crew: int = 1
    # Each with whether it is sure.
    needs: dict[str, bool] = field(default_factory=dict)
    after: dict["Chore", bool] = field(default_factory=dict)
    doers: dict[Person, bool] = field(default_factory=dict)
    barred: dict[Person, bool] = field(default_factory=dict)
    able: list[Person] = field(default_factory=list)


class Run(NamedTuple):
    """People who are named together."""

    place: range
    people: list[Person]


class Notes:
    def __init__(self, text: str, ask: Ask) -> None:
        self.mission = Mission(text, ())
        self.people: dict[str, Person] = {}
        self.chores: list[Chore] = []
        self.timings: list[Timing] = []  # of every task
        self.deadline: int | None = None
        self.runs: list[Run] = []
        self.used: list[range] = []
        # What was not understood, and may stand in the work's way or may help it.
        self.unread_limits: list[str] = []
        self.unread_help: list[str] = []
        self.remarks: list[range] = []
        self._ask = ask

    async def ask(self, question: Question, text: range | str, focus: range | str | None = None) -> Answer:
        shown, asked = (self.mission.as_written(one) if isinstance(one, range) else one for one in (text, focus))
        return await self._ask(question, shown or "", asked)

    def unclear(self, position: int) -> Unclear:
        return Unclear(self.mission, self.mission.sentence(position))

    def left_out(self, stretch: range) -> str:
        words = self.mission.quoted(stretch)
        return tr('The constraints leave out "{words}".', words=words)

    def spans(self, *, of_people: bool) -> list[WrittenSpan]:
        timings = [*self.timings, *(timing for chore in self.chores for timing in chore.timings)]
        timings += [timing for person in self.people.values() for timing in person.timings] * of_people
        return [span for timing in timings for span in timing.spans]

    def is_used(self, stretch: range) -> bool:
        return any(overlap(stretch, used) for used in self.used)

    def add_chore(self, name: str, words: range, stated: range, minutes: int = 0) -> Chore:
        taken = {same_name(chore.name) for chore in self.chores}
        names = (f"{name} ({number})" if number > 1 else name for number in count(1))
        self.chores.append(Chore(next(one for one in names if same_name(one) not in taken), words, stated, minutes))
        self.used.append(stated)
        return self.chores[-1]

    def find_people(self) -> None:
        self.runs = []
        for start, end, name in self.mission.find(set(self.people)):
            last = self.runs[-1] if self.runs else None
            if last and _IN_A_LIST.fullmatch(self.mission.plain, last.place.stop, start):
                self.runs[-1] = Run(range(last.place.start, end), [*last.people, self.people[name]])
            else:
                self.runs.append(Run(range(start, end), [self.people[name]]))

    def stretches(self) -> Iterator[tuple[Run, range]]:
        """What a sentence says of each run of people: up to the next, and for the first, from its start."""
        for sentence in self.mission.sentences:
            runs = [run for run in self.runs if run.place.start in sentence]
            edges = [sentence.start, *(run.place.start for run in runs[1:]), sentence.stop]
            yield from zip(runs, (range(*ends) for ends in pairwise(edges)), strict=False)

    def subject(self, position: int) -> Run | None:
        """Those last named before a place in its sentence."""
        sentence = self.mission.sentence(position)
        return next((run for run in reversed(self.runs) if sentence.start <= run.place.start <= position), None)

    def meant(self, position: int) -> list[Person]:
        """Whom a place speaks of, also by a pronoun. Nobody if that is unclear."""
        sentence = self.mission.sentence(position)
        if run := self.subject(position) or next((run for run in self.runs if run.place.start in sentence), None):
            return run.people
        if ALL_OF_THEM.search(self.mission.text_of(sentence)):
            return [person for person in self.people.values() if not person.is_thing]
        before = self.mission.sentence(sentence.start - 1)
        named = [run.people for run in self.runs if run.place.start in before]
        people = named[0] if len(named) == 1 else [*self.people.values()] * (len(self.people) == 1)
        return [] if people[1:] and PRONOUN.search(self.mission.text_of(sentence)) else people

    def tasks_named(self) -> list[Place[Chore]]:
        own = [Place(chore.words, chore) for chore in self.chores]
        found = self.mission.places_of({chore: chore.name for chore in self.chores})
        found = [one for one in found if not says_free_or_busy(self.mission.text_of(one.at))]
        # In "painting needs a painter", the second word names a trade.
        found = [one for one in found if self.subject(one.at.start) or not self.mission.follows(_A_TRADE, one.at.stop)]
        names = [run.place for run in self.runs]
        again = [one for one in found if not any(overlap(one.at, at) for at in (*names, *(place.at for place in own)))]
        return sorted([*own, *again], key=lambda place: place.at.start)

    def new_words(self, stretch: range) -> list[str]:
        """Its stems that no fact has used."""
        known = [*self.used, *(run.place for run in self.runs), *(place.at for place in self.tasks_named())]
        return stems(" ".join(self.mission.text_of(part) for part in without(stretch, known)))


def without(stretch: range, holes: Iterable[range]) -> Iterator[range]:
    start = stretch.start
    for hole in sorted((hole for hole in holes if overlap(hole, stretch)), key=lambda hole: hole.start):
        yield range(start, max(start, hole.start))
        start = max(start, hole.stop)
    yield range(start, max(start, stretch.stop))
