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
from cotejar.records.advice import advise
from cotejar.records.calibration import THRESHOLDS, Calibration, calibrate, check_error_rate, curve
from cotejar.records.labels import check_labels, independent
from cotejar.records.outcomes import Outcome
from cotejar.records.pipeline import extract_stream
from cotejar.records.scorecard import Evaluation, ScoredCase
from cotejar.records.summary import Summary
from cotejar.records.task import CaseSource, Task, TaskOptions, load_cases, make_task
from cotejar.schemas.loading import SchemaSource

log = logging.getLogger(__name__)

OnOutcome = Callable[[Outcome[Any]], None]


class EvaluateOptions(TaskOptions, RunOptions, total=False):
    examples: CaseSource | None
    reference_date: date | str | None
    max_error_rate: float | None
    on_outcome: OnOutcome | None


def evaluate(cases: CaseSource, schema: SchemaSource, **options: Unpack[EvaluateOptions]) -> Evaluation:
    """Extract from labelled cases, as `extract` would with the same options, and score what is saved."""
    return run_sync(aevaluate(cases, schema, **options))


async def aevaluate(cases: CaseSource, schema: SchemaSource, **options: Unpack[EvaluateOptions]) -> Evaluation:
    """`evaluate`, for async code."""
    rest: Any = dict(options)
    task_options = {name: rest.pop(name) for name in TaskOptions.__annotations__ if name in rest}
    task = make_task(schema, rest.pop("examples", None), **task_options)
    rate, given_date, on_outcome = (rest.pop(name, None) for name in ("max_error_rate", "reference_date", "on_outcome"))
    reference_date = parse_date(str(given_date), None, "--reference-date") if given_date else None
    if rate is not None:
        task = _without_threshold(task, rate)
    labelled = load_cases(cases)
    warnings = _warn(check_labels(labelled, task))

    async with open_run("eval", rest) as run:
        scored, summary = await _score(run, task, labelled, reference_date, on_outcome)
    judged = [record for case in scored for record in case.judged]
    lowest = task.min_confidence or 0.0
    thresholds = [lowest, *(threshold for threshold in reversed(THRESHOLDS) if threshold > lowest)]
    points = curve(judged, thresholds) if any(record.confidence is not None for record in judged) else []
    calibration = None
    if rate is not None and (obstacle := _calibration_obstacle(summary)):
        warnings += _warn([obstacle])
    elif rate is not None:
        calibration = _calibrate([scored[position] for position in independent(labelled, task)], rate)
    return Evaluation(scored, summary, points, calibration, warnings)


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
    fresh = [cases[position] for position in independent(cases, task)]
    scored, summary = await _score(run, task, fresh, reference_date, on_outcome)
    if obstacle := _calibration_obstacle(summary):
        raise ModelError(obstacle)
    return _calibrate(scored, max_error_rate)


def _without_threshold(task: Task, max_error_rate: float) -> Task:
    check_error_rate(max_error_rate)
    if task.min_confidence:
        raise InputError("--max-error-rate chooses the threshold itself, so leave out --min-confidence.")
    if task.escalate:
        raise InputError(
            "--max-error-rate can't vouch for the records of a second model. Leave out --escalate, or use the "
            "threshold that `cotejar eval --max-error-rate` finds as --min-confidence."
        )
    return replace(task, min_confidence=0.0)


async def _score(
    run: Run, task: Task, cases: Sequence[Case], reference_date: date | None, on_outcome: OnOutcome | None
) -> tuple[list[ScoredCase], Summary]:
    scored, summary = [], Summary(run=run.id)
    texts = (Text(case.id, case.text, reference_date) for case in cases)
    async with aclosing(extract_stream(run, task, texts)) as outcomes:
        async for outcome in outcomes:
            if outcome.status != "pending":
                scored.append(ScoredCase.of(cases[summary.texts], outcome, task.schema))
            summary.add(outcome)
            if on_outcome:
                on_outcome(outcome)
    summary.usage_by_model, summary.seconds = run.usage_by_model, run.seconds
    # Rejecting a text that is labelled as holding no record needs no advice.
    losses = Summary()
    for case in scored:
        if case.score.labelled:
            losses.add(case.outcome)
    summary.advice = advise(losses.groups, losses.answered, task.schema, has_examples=bool(task.examples))
    return scored, summary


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
