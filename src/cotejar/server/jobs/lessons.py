"""Teaching on a job's texts. The reader learns and chooses in the background, so the next text never waits for it."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from cotejar.checks.decide import Reading
from cotejar.errors import InputError
from cotejar.labels.answers import Answers
from cotejar.ledger.database import Database
from cotejar.messages import tr
from cotejar.schema.schema import Schema
from cotejar.server import replies
from cotejar.server.errors import as_refusal, said
from cotejar.server.jobs.rows import JobRow, JobRows
from cotejar.server.jobs.tasks import TaskStore, state_of, taught_reader
from cotejar.server.requests import Definition
from cotejar.sheet.cells import typed
from cotejar.task import Task
from cotejar.text.message import Text
from cotejar.text.source import Source

InThread = Callable[[Callable[[Database], Any]], Awaitable[Any]]

_CANDIDATES = 400
_CHOSEN = 12
_SHOWN = 3
_KEPT_LESSONS = 8


@dataclass(frozen=True, slots=True)
class _Round:
    """What one state of the labels gave."""

    state: str | None = None
    # The same texts serve round after round, since their encodings are remembered.
    candidates: list[JobRow] = field(default_factory=list)
    # Positions: the chosen first, best first, and then the other candidates.
    order: list[int] = field(default_factory=list)
    guesses: dict[int, list[replies.Record]] = field(default_factory=dict)
    error: str | None = None


@dataclass(slots=True)
class _Teaching:
    last: _Round = field(default_factory=_Round)
    work: "asyncio.Task[None] | None" = None


class Lessons:
    def __init__(self, database: Database, in_thread: InThread) -> None:
        self._database = database
        self._in_thread = in_thread
        self._of_job: dict[str, _Teaching] = {}

    def next(self, job: str, request: Definition, task: Task, skipped: Collection[int]) -> replies.Lesson:
        lesson = self._of_job.pop(job, None) or _Teaching()
        self._of_job = dict([*self._of_job.items(), (job, lesson)][-_KEPT_LESSONS:])
        answers = Answers(self._database, task, job)
        rows, tasks = JobRows(self._database, job), TaskStore(self._database)
        if not lesson.work and lesson.last.state != (state := state_of(answers, task)):
            lesson.work = asyncio.create_task(self._go_round(lesson, state, job, request, task))

        last, shown = lesson.last, dict[int, replies.Taught]()
        for row in _in_turn(rows, last.order, len(skipped) + _CHOSEN):
            if row.position not in skipped and not row.outcome.corrected and not answers.find(row.outcome.text):
                shown[row.position] = replies.Taught.of(row.position, row.outcome, guess=last.guesses.get(row.position))
            if len(shown) == _SHOWN:
                break
        # It may have been erased, and only a new label brings it back.
        if not answers.store.is_empty:
            tasks.define(answers.store.name, request)
        blank = replies.Task(
            name=answers.store.name, changed="", fields=[], labels=0, meter=None, lesson=None, error=None
        )
        view = tasks.view(blank.name) if tasks.has(blank.name) else blank
        view.learning, view.error = bool(lesson.work), last.error and said(last.error)
        return replies.Lesson(task=view, rows=[*shown.values()])

    def forget(self, job: str) -> None:
        self._of_job.pop(job, None)

    async def _go_round(self, lesson: _Teaching, state: str, job: str, request: Definition, task: Task) -> None:
        try:
            earlier = lesson.last.candidates
            found = await self._in_thread(lambda database: _round(database, job, request, task, earlier))
            lesson.last = replace(found, state=state)
        except Exception as error:
            lesson.last = replace(lesson.last, state=state, error=str(as_refusal(error)))
        finally:
            lesson.work = None


def _in_turn(rows: JobRows, order: list[int], spare: int) -> Iterator[JobRow]:
    """Texts at random follow, for a person who is quicker than the reader."""
    yield from map(rows.at, order)
    yield from rows.sample(spare)


def _round(database: Database, job: str, request: Definition, task: Task, earlier: list[JobRow]) -> _Round:
    from cotejar.learning.suggestions import best_guesses, most_useful

    labels = Answers(database, task, job).all()
    labelled = [label.text for label in labels]
    candidates = _unlabelled(earlier, labelled)
    if len(candidates) < _CANDIDATES // 2:
        candidates = _unlabelled(JobRows(database, job).sample(_CANDIDATES), labelled)
    reader = taught_reader(database, task, request, job) if any(label.records for label in labels) else None
    task, sources = replace(task, reader=reader), [Source.of(row.outcome.text) for row in candidates]
    chosen = most_useful(task, labelled, sources, _CHOSEN)
    order = [candidates[at].position for at in dict.fromkeys([*chosen, *range(len(candidates))])]
    if not reader or not candidates:
        return _Round(None, candidates, order)
    readings = best_guesses(task, sources)
    guesses = {row.position: _guess(reading) for row, reading in zip(candidates, readings, strict=True)}
    return _Round(None, candidates, order, guesses)


def _unlabelled(rows: list[JobRow], labelled: list[str]) -> list[JobRow]:
    known = set(labelled)
    return [row for row in rows if row.outcome.text.text not in known]


def _guess(reading: Reading) -> list[replies.Record]:
    drafts = reading.drafts
    return [
        replies.Record(data=one.data, evidence=one.grounding.evidence(), confidence=one.confidence) for one in drafts
    ]


def selected_value(words: str, name: str, schema: Schema, text: Text) -> Any:
    """What a person means by selecting these words: "media docena" is 6, and "mañana" counts from the text's day."""
    if name not in schema.fields:
        raise InputError(tr("The schema has no field {name!r}.", name=name))
    value = typed(" ".join(words.split()), schema, (name,), Source.of(text))
    if schema.fields[name].format == "date":
        days = {day for written in Source(words, text.reference_date).dates for day in written.readings}
        value = days.pop().isoformat() if len(days) == 1 else value
    if any(one.path == (name,) and one.keyword in ("type", "format", "enum") for one in schema.problems({name: value})):
        raise InputError(tr("{field}: “{words}” gives no one value for it. Type it.", field=name, words=words))
    return value
