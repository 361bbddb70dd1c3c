"""Extraction run on labelled cases: to score it, and to calibrate its threshold."""

import logging
from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from datetime import date
from typing import Any, Unpack

from cotejar.core.errors import InputError, ModelError
from cotejar.core.texts import Text
from cotejar.engine.options import RunOptions
from cotejar.engine.run import Run, open_run
from cotejar.engine.sync import run_sync
from cotejar.files.cases import Case
from cotejar.files.dates import parse_date
from cotejar.records.measure.advice import advise
from cotejar.records.measure.calibration import THRESHOLDS, Calibration, Point, calibrate, check_error_rate, curve
from cotejar.records.measure.cases import check_labels, independent
from cotejar.records.measure.scorecard import Evaluation, ScoredCase
from cotejar.records.measure.summary import Summary
from cotejar.records.outcomes import Outcome
from cotejar.records.readers.confidence import threshold_for
from cotejar.records.run.pipeline import extract_stream
from cotejar.records.task import CaseSource, Task, TaskOptions, load_cases, make_task
from cotejar.schemas.loading import SchemaSource

log = logging.getLogger(__name__)

OnOutcome = Callable[[Outcome[Any]], None]


class EvaluateOptions(TaskOptions, RunOptions, total=False):
    examples: "CaseSource | None"
    reference_date: date | str | None
    max_error_rate: float | None


def evaluate(cases: CaseSource, schema: SchemaSource, **options: Unpack[EvaluateOptions]) -> Evaluation:
    """Extract from labelled cases, as `extract` would with the same options, and score what is saved."""
    return run_sync(aevaluate(cases, schema, **options))


async def aevaluate(cases: CaseSource, schema: SchemaSource, **options: Unpack[EvaluateOptions]) -> Evaluation:
    """`evaluate` for a running event loop."""
    rest: Any = dict(options)
    own = {name: rest.pop(name) for name in TaskOptions.__annotations__ if name in rest}
    task = make_task(schema, rest.pop("examples", None), **own)
    rate, day = rest.pop("max_error_rate", None), rest.pop("reference_date", None)
    reference_date = parse_date(str(day), None, "reference_date") if day else None
    evaluation = await run_evaluation(task, load_cases(cases), rate, reference_date, rest, Summary())
    if evaluation.pending:
        log.warning("%d cases are pending, and not scored. %s", evaluation.pending, evaluation.summary.pending_cause)
    return evaluation


async def run_evaluation(
    task: Task,
    cases: Sequence[Case],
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
            scored = await _score(run, task, cases, reference_date, summary, on_outcome)
        finally:
            summary.usage_by_model, summary.seconds = run.usage_by_model, run.seconds
    summary.advice = _advice(scored, task)
    if max_error_rate is not None:
        if obstacle := _calibration_obstacle(summary):
            warnings += _warn([obstacle])
        else:
            summary.calibration = _calibrate([scored[at] for at in independent(cases, task)], max_error_rate)
    return Evaluation(scored, summary, _curve(scored, threshold_for(task, run.model.traits)), warnings)


async def calibrate_run(
    run: Run,
    task: Task,
    cases: Sequence[Case],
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
    if obstacle := _calibration_obstacle(summary):
        raise ModelError(obstacle)
    return _calibrate(scored, max_error_rate)


def _without_threshold(task: Task, max_error_rate: float) -> Task:
    check_error_rate(max_error_rate)
    if task.min_confidence or task.escalate:
        raise InputError("--max-error-rate chooses one model's threshold: leave out --min-confidence and --escalate.")
    return replace(task, min_confidence=0.0)


async def _score(
    run: Run,
    task: Task,
    cases: Sequence[Case],
    reference_date: date | None,
    summary: Summary,
    on_outcome: OnOutcome | None,
) -> list[ScoredCase]:
    scored = []
    texts = (Text(case.id, case.text, reference_date) for case in cases)
    async with aclosing(extract_stream(run, task, texts)) as outcomes:
        async for outcome in outcomes:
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


def _calibration_obstacle(summary: Summary) -> str | None:
    if summary.pending:
        return f"No threshold was chosen: labelled cases are pending ({summary.pending:,}). {summary.pending_cause}"
    if summary.fallback:
        return f"No threshold was chosen: the fallback model answered labelled cases ({summary.fallback:,})."
    return None


def _calibrate(scored: Sequence[ScoredCase], max_error_rate: float) -> Calibration:
    return calibrate([record for case in scored for record in case.judged], max_error_rate, len(scored))


def _warn(warnings: list[str]) -> list[str]:
    for warning in warnings:
        log.warning("%s", warning)
    return warnings
