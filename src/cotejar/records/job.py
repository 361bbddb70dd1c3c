"""One extraction from start to end, as the command and the Python functions both do it."""

import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any

from cotejar.core.errors import CotejarError, InputError
from cotejar.core.texts import Text
from cotejar.engine.options import RunOptions
from cotejar.engine.run import Run, open_run
from cotejar.files.cases import Case
from cotejar.records.advice import advise
from cotejar.records.calibration import check_error_rate
from cotejar.records.outcomes import Outcome
from cotejar.records.pipeline import extract_stream
from cotejar.records.summary import Summary
from cotejar.records.task import CaseSource, Task, load_cases

log = logging.getLogger(__name__)

# Where the examples must serve as labelled cases too, no more than these stay in the prompt.
_MOST_EXAMPLES = 8


class ErrorRateNotMet(CotejarError):
    """The labelled cases don't show that any threshold keeps to `max_error_rate`, so nothing was extracted."""


@dataclass(frozen=True, slots=True)
class ErrorLimit:
    rate: float
    cases: Sequence[Case]
    from_examples: bool


def error_limit(task: Task, rate: float | None, cases: "CaseSource | None") -> ErrorLimit | None:
    if rate is None:
        if cases is not None:
            raise InputError("--cases serves --max-error-rate, which is missing.")
        return None
    check_error_rate(rate)
    if task.min_confidence is not None:
        raise InputError("--max-error-rate chooses the threshold, so leave out --min-confidence.")
    if cases is not None:
        return ErrorLimit(rate, load_cases(cases), from_examples=False)
    if not task.examples:
        raise InputError("--max-error-rate needs labelled cases to measure on: pass --cases FILE.")
    labelled = [Case(str(n), one.text, list(one.records) or None) for n, one in enumerate(task.examples, 1)]
    return ErrorLimit(rate, labelled, from_examples=True)


async def run_extraction(
    task: Task,
    texts: Iterable[Text],
    limit: ErrorLimit | None,
    options: RunOptions,
    summary: Summary,
    *receivers: Callable[[Outcome[Any]], None],
) -> None:
    """`summary` is kept up to date, so that it is true also after an error or Ctrl-C."""
    async with open_run("extract", options) as run:
        summary.run = run.id
        try:
            if limit:
                task = await _calibrated(run, task, limit, summary)
            async with aclosing(extract_stream(run, task, texts)) as outcomes:
                async for outcome in outcomes:
                    summary.add(outcome)
                    for receive in receivers:
                        receive(outcome)
        finally:
            summary.usage_by_model, summary.seconds = run.usage_by_model, run.seconds
    summary.advice = advise(summary.groups, summary.answered, task.schema, has_examples=bool(task.examples))
    if limit and (others := summary.escalated + summary.fallback):
        log.warning("--max-error-rate was measured on %s, not on what answered %d texts.", run.model.name, others)


async def _calibrated(run: Run, task: Task, limit: ErrorLimit, summary: Summary) -> Task:
    from cotejar.records.evaluation import calibrate_run

    # A model that is shown the answers to its cases gets them right, which proves nothing.
    if limit.from_examples:
        task = replace(task, examples=task.examples[: min(_MOST_EXAMPLES, len(task.examples) // 2)])
    prompted = {example.text for example in task.examples}
    cases = [case for case in limit.cases if case.text not in prompted]
    summary.calibration = await calibrate_run(run, replace(task, escalate=None), cases, limit.rate)
    if not summary.calibration.met:
        source = " They were taken from --examples: pass more with --cases FILE." if limit.from_examples else ""
        raise ErrorRateNotMet(f"{summary.calibration.message}{source} Nothing was extracted.")
    return replace(task, min_confidence=summary.calibration.threshold)
