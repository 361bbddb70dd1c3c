"""Extraction run on labelled cases: to score it, and to calibrate its threshold."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, Unpack

from cotejar.checks.decide import Reading
from cotejar.errors import MISTAKES, InputError, ModelError
from cotejar.evaluation.calibration import (
    THRESHOLDS,
    Calibration,
    JudgedRecord,
    Point,
    calibrate,
    check_error_rate,
    curve,
)
from cotejar.evaluation.scores import Evaluation, ScoredCase, score_text
from cotejar.extraction.setup import reference_day, take_task
from cotejar.extraction.stream import stream
from cotejar.extraction.summary import Summary, advise
from cotejar.label import Label, LabelSource, load_labels
from cotejar.labels.answers import Answers
from cotejar.messages import tr
from cotejar.models.registry import NO_MODEL
from cotejar.options import EvaluateOptions, RunOptions
from cotejar.outcome import Outcome
from cotejar.pipeline import check_and_retry, open_pipeline, readers_of
from cotejar.readers.base import BaseReader
from cotejar.readers.remainder import Remainder
from cotejar.run import Run, open_run
from cotejar.schema.coercion import tidy
from cotejar.schema.loading import SchemaSource
from cotejar.schema.schema import json_problem
from cotejar.task import Task
from cotejar.text.message import Text
from cotejar.text.notation import with_notation
from cotejar.text.source import Source
from cotejar.util.loops import run_sync
from cotejar.util.values import first_few

log = logging.getLogger(__name__)

OnOutcome = Callable[[Outcome[Any]], None]

_IDS_SHOWN = 3


def evaluate(cases: LabelSource, schema: SchemaSource, **options: Unpack[EvaluateOptions]) -> Evaluation:
    """Extract from labelled cases, as `extract` would with the same options, and score what is saved.

    `cases` is a file of labels, or pairs of a text and its right record, which is None for a text that holds none.
    A wrong key or a stale recording raises, as in `extract`, with the `Evaluation` so far as the error's `result`.
    """
    return run_sync(aevaluate(cases, schema, **options))


async def aevaluate(cases: LabelSource, schema: SchemaSource, **options: Unpack[EvaluateOptions]) -> Evaluation:
    """`evaluate` for a running event loop."""
    rest: Any = dict(options)
    task = take_task(schema, rest)
    rate, day = rest.pop("max_error_rate", None), reference_day(rest.pop("reference_date", None), task.date_order)
    labels, outcomes = load_labels(cases, task.schema, exact=True), list[Outcome[Any]]()
    evaluation = await run_evaluation(task, labels, rate, day, rest, Summary(), outcomes.append)
    raise_mistake(outcomes, evaluation)
    if evaluation.pending:
        message = tr("{n} cases are pending, and not scored. {cause}")
        log.warning(message.format(n=evaluation.pending, cause=evaluation.summary.pending_cause))
    return evaluation


def raise_mistake(outcomes: Iterable[Outcome[Any]], result: object = None) -> None:
    """If texts are pending for a fault of the program, and not for an outage or the budget."""
    for outcome in outcomes:
        if isinstance(outcome.error, MISTAKES):
            error = type(outcome.error)(*outcome.error.args)
            error.result = result
            raise error


async def run_evaluation(
    task: Task,
    cases: Sequence[Label],
    max_error_rate: float | None,
    reference_date: date | None,
    options: RunOptions,
    summary: Summary,
    on_outcome: OnOutcome | None = None,
) -> Evaluation:
    """`summary` is kept up to date, so that it is true also after an error or Ctrl-C."""
    if max_error_rate is not None:
        task = _without_threshold(task, max_error_rate)
    warnings = _check_cases(cases, task)
    async with open_run("eval", options) as run:
        summary.run = run.id
        try:
            answers = Answers(run.entries.database, task, run.id) if run.entries else None
            task = with_labels_as_examples(run, task, answers, cases)
            scorer = _Scorer(run, task, reference_date, on_outcome)
            scored = await scorer.score(cases, summary)
            if max_error_rate is not None:
                try:
                    _refuse_obstacle(summary)
                    fresh = [scored[at] for at in _independent(cases, task)]
                    summary.calibration = await replace(scorer, on_outcome=None).calibrate(fresh, max_error_rate)
                except _NoThreshold as obstacle:
                    warnings.append(str(obstacle))
                    log.warning(warnings[-1])
        finally:
            summary.usage_by_model, summary.seconds = run.usage_by_model, run.seconds
    summary.advice = _advice(scored, task)
    # A higher threshold would pass texts on to the next reader, which this run did not ask.
    first, *others = readers_of(run, task)
    points = [] if others else _curve(scored, (task.min_confidence or 0.0) if task.reader else first.threshold)
    return Evaluation(scored, summary, points, warnings)


def with_labels_as_examples(run: Run, task: Task, answers: Answers | None, cases: Sequence[Label]) -> Task:
    """A named task with no examples of its own shows the model its labels, but for those that it is measured on."""
    if not answers or run.model.name == NO_MODEL:
        return task
    were_sent = answers.were_ever_sent()
    if task.task is None or task.examples or answers.store.is_empty:
        return task
    models = [*filter(None, (run.model, run.model.fallback, run.open_model(task.escalate) if task.escalate else None))]
    barred = [] if task.send_labels else [one for one in models if not (one.traits.embedded or one.traits.recorded)]
    if barred:
        message = tr("The task's labels stay on this machine. To show them to {model} as examples, pass --send-labels.")
        log.warning(message.format(model=barred[0].name))
    # A model that may not see them needs them only to find the replies that it gave when it did.
    if barred == models and not were_sent:
        return task
    choices = answers.as_examples(unless={case.text for case in cases})
    return replace(task, examples=choices[0], earlier_examples=tuple(choices[1:])) if any(choices) else task


async def calibrate_run(
    run: Run,
    task: Task,
    cases: Sequence[Label],
    max_error_rate: float,
    *,
    reference_date: date | None = None,
    on_outcome: OnOutcome | None = None,
) -> Calibration:
    """The threshold to give `task` as its `min_confidence`, or why there is none."""
    task = _without_threshold(task, max_error_rate)
    _check_cases(cases, task)
    scorer, summary = _Scorer(run, task, reference_date, on_outcome), Summary()
    scored = await scorer.score([cases[at] for at in _independent(cases, task)], summary)
    _refuse_obstacle(summary)
    return await scorer.calibrate(scored, max_error_rate)


def _without_threshold(task: Task, max_error_rate: float) -> Task:
    check_error_rate(max_error_rate)
    if task.min_confidence:
        raise InputError(tr("--max-error-rate chooses the threshold: leave out --min-confidence."))
    if task.keep_doubtful:
        raise InputError(tr("--max-error-rate can't vouch for what --keep-doubtful saves: leave one of them out."))
    return replace(task, min_confidence=0.0)


@dataclass(frozen=True)
class _Scorer:
    run: Run
    task: Task
    reference_date: date | None
    on_outcome: OnOutcome | None

    async def score(
        self, cases: Sequence[Label], summary: Summary, readers: Sequence[BaseReader] | None = None
    ) -> list[ScoredCase]:
        """By the task's readers, or by these. A pending case is left out."""
        run, task, scored = self.run, self.task, []
        dated = (Text(case.id, case.text, case.reference_date or self.reference_date) for case in cases)
        texts = with_notation(dated, task.notation)
        with open_pipeline(run, task, readers) as pipeline:
            async with aclosing(stream(pipeline, texts, run.settings.concurrency)) as outcomes:
                async for outcome in outcomes:
                    if readers is None:
                        run.note_outcome(outcome.id, outcome.status, outcome.reason)
                    if outcome.status != "pending":
                        case, saved = cases[summary.texts], [record.data for record in outcome.records]
                        scored.append(ScoredCase(case, outcome, score_text(saved, case.expected, task.schema)))
                    summary.add(outcome)
                    if self.on_outcome:
                        self.on_outcome(outcome)
        return scored

    async def calibrate(self, scored: Sequence[ScoredCase], max_error_rate: float) -> Calibration:
        """The task has a threshold of 0, and no two cases have the same text."""
        readers = readers_of(self.run, self.task)
        if len(readers) == 1:
            return calibrate([record for case in scored for record in case.judged], max_error_rate, len(scored))
        # In a cascade the threshold decides who reads what, so a case is run again for each that could change its end.
        replays, judged = [_Replay(reader) for reader in readers], list[JudgedRecord]()
        held = replays[:1] if self.task.reader else replays
        holds_above = {one.case.text: 1.0 for one in scored}
        for threshold in THRESHOLDS:
            for replay in held:
                replay.threshold = threshold
            due, summary = [one.case for one in scored if holds_above[one.case.text] >= threshold], Summary()
            for again in await self.score(due, summary, replays) if due else ():
                seen = (one for replay in held for one in replay.confidences(again.case.text))
                above = holds_above[again.case.text] = max((one for one in seen if one < threshold), default=-1.0)
                for record in again.judged:
                    is_rated = self.task.reader or record.confidence is not None
                    judged.append(JudgedRecord(threshold if is_rated else None, record.right, above))
            _refuse_obstacle(summary)
        return calibrate(judged, max_error_rate, len(scored))


class _Replay(BaseReader):
    """Asks its reader once for each text and set of fields, and gives that reading under the threshold being tried."""

    fingerprint = None

    def __init__(self, reader: BaseReader) -> None:
        self._reader, self.slots, self.fallback, self.threshold = reader, reader.slots, reader.fallback, -1.0
        self._readings: dict[str, list[tuple[Remainder | None, Reading]]] = {}
        # The run's new texts will have no answer for the whole record to draw on.
        reader.reuses_answers = False

    async def read(self, source: Source) -> Reading:
        return await self.read_rest(source, None)

    async def read_rest(self, source: Source, rest: Remainder | None) -> Reading:
        known = self._readings.setdefault(source.text, [])
        if not (reading := next((one for asked, one in known if asked == rest), None)):
            reading = (await check_and_retry(self._reader, await self._reader.read_rest(source, rest))).reading
            known.append((rest, reading))
        if self.threshold < 0:
            return reading
        # As in a run, a threshold holds for each field too.
        for_fields = reading.field_threshold and (self.threshold or reading.field_threshold)
        return replace(reading, threshold=self.threshold, field_threshold=for_fields)

    def confidences(self, text: str) -> Iterator[float]:
        """Those that a threshold is compared with."""
        for _, reading in self._readings.get(text, ()):
            yield from (reading.confidence or 0.0, *(draft.confidence or 0.0 for draft in reading.drafts))
            for draft in reading.drafts if reading.field_threshold else ():
                yield from draft.confidences.values()


def _advice(scored: Sequence[ScoredCase], task: Task) -> list[str]:
    """Rejecting a text that is labelled as holding no record needs none."""
    with_record = Summary()
    for case in scored:
        if case.score.labelled:
            with_record.add(case.outcome)
    return advise(with_record.groups, with_record.answered, task.schema, has_examples=bool(task.examples))


def _curve(scored: Sequence[ScoredCase], lowest: float) -> list[Point]:
    judged = [record for case in scored for record in case.judged]
    if all(record.confidence is None for record in judged):
        return []
    return curve(judged, [lowest, *(threshold for threshold in reversed(THRESHOLDS) if threshold > lowest)])


class _NoThreshold(ModelError):
    """The cases were not all answered by the readers that the threshold is for."""


def _refuse_obstacle(summary: Summary) -> None:
    if summary.pending:
        message = tr("No threshold was chosen: labelled cases are pending ({n:,}). {cause}")
        raise _NoThreshold(message.format(n=summary.pending, cause=summary.pending_cause))
    if summary.fallback:
        message = tr("No threshold was chosen: the fallback model answered labelled cases ({n:,}).")
        raise _NoThreshold(message.format(n=summary.fallback))


def _check_cases(cases: Sequence[Label], task: Task) -> list[str]:
    """Refuses those that can't be scored, and warns of those whose scores would mislead."""
    if not cases:
        raise InputError(tr("There are no labelled cases."))
    schema, examples = task.schema, {_folded(example.text) for example in task.examples}
    for case in cases:
        _refuse_unscorable(case, task)
    first = {_folded(case.text): case for case in reversed(cases)}
    faults = {
        tr("Cases that are also examples, which flatters the result: {ids}."): [
            case.id for case in cases if _folded(case.text) in examples
        ],
        tr("Cases that the reader was taught from, which flatters the result: {ids}."): [
            case.id for case in cases if task.reader and task.reader.was_taught(case.text)
        ],
        tr("Cases that repeat an earlier text, which makes the intervals too narrow: {ids}."): [
            case.id for case in cases if first[_folded(case.text)] is not case
        ],
        tr("Cases that leave out fields, which are then not scored (label them null if the text lacks them): {ids}."): [
            case.id for case in cases if any(schema.fields.keys() - record.keys() for record in case.records)
        ],
        tr("Cases that break the schema, so no saved record may match them: {ids}."): [
            case.id
            for case in cases
            if any(one.keyword != "required" for own in case.records for one in schema.problems(tidy(own, schema)[0]))
        ],
        tr("Cases that hold several records, which takes --many: {ids}."): [
            case.id for case in cases if len(case.records) > 1 and not task.many
        ],
    }
    warnings: list[str] = [message.format(ids=first_few(ids, _IDS_SHOWN)) for message, ids in faults.items() if ids]
    for warning in warnings:
        log.warning(warning)
    return warnings


def _refuse_unscorable(case: Label, task: Task) -> None:
    for record in case.records:
        # An empty record would match any.
        if not record or json_problem(record):
            message = tr("Case {id} must expect a record, a list of records, or null if the text holds none.")
            raise InputError(message.format(id=case.id))
        if unknown := [name[:40] for name in record if name not in task.schema.columns]:
            message = tr("Case {id} labels the field {name!r}, but the schema's fields are {fields}.")
            raise InputError(message.format(id=case.id, name=unknown[0], fields=", ".join(task.schema.fields)))


def _independent(cases: Sequence[Label], task: Task) -> Iterator[int]:
    """The positions of the cases that are fresh evidence: not an example, a text that was taught, or a repeat."""
    seen = {_folded(example.text) for example in task.examples}
    for position, case in enumerate(cases):
        if _folded(case.text) not in seen and not (task.reader and task.reader.was_taught(case.text)):
            seen.add(_folded(case.text))
            yield position


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())
