"""Extraction run on labelled cases: to score it, and to calibrate its threshold."""

import logging
from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from datetime import date
from typing import Any, Unpack

from cotejar.checks.decide import Checked
from cotejar.errors import InputError, ModelError
from cotejar.evaluation.calibration import THRESHOLDS, Calibration, Point, calibrate, check_error_rate, curve
from cotejar.evaluation.cascades import judge_cascade
from cotejar.evaluation.scores import Evaluation, ScoredCase
from cotejar.extraction.setup import TaskOptions, take_task
from cotejar.extraction.stream import stream
from cotejar.extraction.summary import Summary, advise
from cotejar.inputs.dates import parse_date
from cotejar.label import Label, LabelSource, load_labels
from cotejar.labels.answers import Answers
from cotejar.labels.examples import without_private
from cotejar.messages import tr
from cotejar.models.registry import NO_MODEL
from cotejar.options import RunOptions
from cotejar.outcome import Outcome
from cotejar.pipeline import open_pipeline, readers_of
from cotejar.readers.base import Reader
from cotejar.run import Run, open_run
from cotejar.schema.loading import SchemaSource
from cotejar.schema.schema import json_problem
from cotejar.task import Task
from cotejar.text.message import Notation, Text
from cotejar.text.pile import with_notation
from cotejar.util.loops import run_sync

# JOINED: Faults in labelled cases that would make their scores mislead.

_IDS_SHOWN = 3


def check_labels(cases: Sequence[Label], task: Task) -> list[str]:
    """Refuse labels that can't be scored, and return warnings about those that can."""
    if not cases:
        raise InputError(tr("There are no labelled cases."))
    partial, invalid = [], []
    for case in cases:
        labels = case.records
        for label in labels:
            _refuse_unscorable(case, label, task)
        if any(task.schema.fields.keys() - label.keys() for label in labels):
            partial.append(case)
        problems = (problem for label in labels for problem in task.schema.problems(task.schema.normalise(label)))
        if any(problem.keyword != "required" for problem in problems):
            invalid.append(case)
    examples = {_folded(example.text) for example in task.examples}
    faults = {
        "are also examples, which flatters the result": [case for case in cases if _folded(case.text) in examples],
        "the reader was taught from, which flatters the result": [case for case in cases if _was_taught(case, task)],
        "repeat an earlier text, which makes the intervals too narrow": _repeats(cases),
        "leave out fields, which are then not scored (label them null if the text lacks them)": partial,
        "break the schema, so no saved record may match them": invalid,
        "hold several records, which takes --many": [case for case in cases if len(case.records) > 1 and not task.many],
    }
    return [f"Cases that {fault}: {_listed(found)}." for fault, found in faults.items() if found]


def independent(cases: Sequence[Label], task: Task) -> list[int]:
    """The positions of the cases that are fresh evidence: not an example, a text that was taught, or a repeat."""
    seen = {_folded(example.text) for example in task.examples}
    positions = []
    for position, case in enumerate(cases):
        if _folded(case.text) not in seen and not _was_taught(case, task):
            seen.add(_folded(case.text))
            positions.append(position)
    return positions


def _refuse_unscorable(case: Label, label: object, task: Task) -> None:
    # An empty label would match any record.
    if not isinstance(label, dict) or not label or json_problem(label):
        raise InputError(
            tr("Case {id} must expect a record, a list of records, or null if the text holds none.", id=case.id)
        )
    if unknown := [name for name in label if name not in task.schema.columns]:
        fields = ", ".join(task.schema.fields)
        raise InputError(
            tr(
                "Case {id} labels the field {unknown!r}, but the schema's fields are {fields}.",
                id=case.id,
                unknown=unknown[0][:40],
                fields=fields,
            )
        )


def _was_taught(case: Label, task: Task) -> bool:
    return task.reader is not None and task.reader.was_taught(case.text)


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _repeats(cases: Sequence[Label]) -> list[Label]:
    first: dict[str, int] = {}
    return [case for position, case in enumerate(cases) if first.setdefault(_folded(case.text), position) != position]


def _listed(cases: Sequence[Label]) -> str:
    more = f" and {len(cases) - _IDS_SHOWN:,} more" if len(cases) > _IDS_SHOWN else ""
    return ", ".join(case.id for case in cases[:_IDS_SHOWN]) + more


# JOINED: Extraction run on labelled cases: to score it, and to calibrate its threshold.

log = logging.getLogger(__name__)

OnOutcome = Callable[[Outcome[Any]], None]


class EvaluateOptions(TaskOptions, RunOptions, total=False):
    reference_date: date | str | None
    max_error_rate: float | None


def evaluate(cases: LabelSource, schema: SchemaSource, **options: Unpack[EvaluateOptions]) -> Evaluation:
    """Extract from labelled cases, as `extract` would with the same options, and score what is saved."""
    return run_sync(aevaluate(cases, schema, **options))


async def aevaluate(cases: LabelSource, schema: SchemaSource, **options: Unpack[EvaluateOptions]) -> Evaluation:
    """`evaluate` for a running event loop."""
    rest: Any = dict(options)
    task = take_task(schema, rest)
    rate, day = rest.pop("max_error_rate", None), rest.pop("reference_date", None)
    reference_date = parse_date(str(day), None, "reference_date") if day else None
    evaluation = await run_evaluation(
        task, load_labels(cases, task.schema, exact=True), rate, reference_date, rest, Summary()
    )
    if evaluation.pending:
        log.warning("%d cases are pending, and not scored. %s", evaluation.pending, evaluation.summary.pending_cause)
    return evaluation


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
    warnings = _warn(check_labels(cases, task))
    async with open_run("eval", options) as run:
        summary.run = run.id
        try:
            answers = Answers(run.entries.database, task, run.id) if run.entries else None
            task = with_labels_as_examples(run, task, answers, cases)
            scored = await _score(run, task, cases, reference_date, summary, on_outcome)
            if max_error_rate is not None:
                try:
                    _refuse_obstacle(summary)
                    fresh = [scored[at] for at in independent(cases, task)]
                    summary.calibration = await _calibrate(run, task, fresh, max_error_rate, reference_date)
                except _NoThreshold as obstacle:
                    warnings += _warn([str(obstacle)])
        finally:
            summary.usage_by_model, summary.seconds = run.usage_by_model, run.seconds
    summary.advice = _advice(scored, task)
    # A higher threshold would pass texts on to the next reader, which this run did not ask.
    first, *others = readers_of(run, task)
    points = [] if others else _curve(scored, (task.min_confidence or 0.0) if task.reader else first.threshold)
    return Evaluation(scored, summary, points, warnings)


def with_labels_as_examples(run: Run, task: Task, answers: Answers | None, cases: Sequence[Label]) -> Task:
    """A named task with no examples of its own shows the model its labels, but for those that it is measured on."""
    if task.task is None or task.examples or not answers or run.model.name == NO_MODEL:
        return task
    examples = answers.as_examples(unless={case.text for case in cases})
    if not examples:
        return task
    task = replace(task, examples=examples, examples_grow=True)
    models = (run.model, run.model.fallback, run.open_model(task.escalate) if task.escalate else None)
    if hosted := [model.name for model in models if model and without_private(task, model.traits) is not task]:
        log.warning(
            "The task's labels stay on this machine. To show them to %s as examples, pass --send-labels.", hosted[0]
        )
    return task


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
    _warn(check_labels(cases, task))
    summary = Summary()
    fresh = [cases[at] for at in independent(cases, task)]
    scored = await _score(run, task, fresh, reference_date, summary, on_outcome)
    _refuse_obstacle(summary)
    return await _calibrate(run, task, scored, max_error_rate, reference_date, on_outcome)


def _without_threshold(task: Task, max_error_rate: float) -> Task:
    check_error_rate(max_error_rate)
    if task.min_confidence:
        raise InputError(tr("--max-error-rate chooses the threshold: leave out --min-confidence."))
    if task.keep_doubtful:
        raise InputError(tr("--max-error-rate can't vouch for what --keep-doubtful saves: leave one of them out."))
    return replace(task, min_confidence=0.0)


async def _score(
    run: Run,
    task: Task,
    cases: Sequence[Label],
    reference_date: date | None,
    summary: Summary,
    on_outcome: OnOutcome | None,
    reader: Reader | None = None,
    on_checked: Callable[[Checked], None] | None = None,
) -> list[ScoredCase]:
    scored = []
    dated = (Text(case.id, case.text, case.reference_date or reference_date) for case in cases)
    texts = with_notation(dated, Notation(task.date_order, task.decimal_mark))
    with open_pipeline(run, task, [reader] if reader else None) as pipeline:
        pipeline.on_checked = on_checked
        items = (pipeline.known(text) or text for text in texts)
        async with aclosing(stream(pipeline, items, run.settings.concurrency)) as outcomes:
            async for outcome in outcomes:
                if reader is None:
                    run.note_outcome(outcome.id, outcome.status, outcome.reason)
                if outcome.status != "pending":
                    scored.append(ScoredCase.of(cases[summary.texts], outcome, task.schema))
                summary.add(outcome)
                if on_outcome:
                    on_outcome(outcome)
    return scored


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
        cause = f"labelled cases are pending ({summary.pending:,}). {summary.pending_cause}"
        raise _NoThreshold(f"No threshold was chosen: {cause}")
    if summary.fallback:
        cause = f"the fallback model answered labelled cases ({summary.fallback:,})."
        raise _NoThreshold(f"No threshold was chosen: {cause}")


async def _calibrate(
    run: Run,
    task: Task,
    scored: Sequence[ScoredCase],
    max_error_rate: float,
    reference_date: date | None,
    on_outcome: OnOutcome | None = None,
) -> Calibration:
    async def score(cases: Sequence[Label], reader: Reader, on_checked: Callable[[Checked], None]) -> list[ScoredCase]:
        found = await _score(run, task, cases, reference_date, summary := Summary(), on_outcome, reader, on_checked)
        _refuse_obstacle(summary)
        return found

    if len(readers := readers_of(run, task)) > 1:
        judged = await judge_cascade(task, readers, [one.case for one in scored], score)
    else:
        judged = [record for case in scored for record in case.judged]
    return calibrate(judged, max_error_rate, len(scored))


def _warn(warnings: list[str]) -> list[str]:
    for warning in warnings:
        log.warning("%s", warning)
    return warnings
