"""One extraction from start to end, as the command and the Python functions both do it."""

import logging
import os
from collections.abc import AsyncGenerator, Iterable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from cotejar.core.errors import InputError
from cotejar.core.notation import Notation
from cotejar.core.texts import Text
from cotejar.engine.options import RunOptions
from cotejar.engine.run import Run, open_run
from cotejar.files.cases import Case
from cotejar.files.content import Stopped
from cotejar.models.absent import NO_MODEL
from cotejar.records.labels.answers import Answers
from cotejar.records.measure.advice import advise
from cotejar.records.measure.agreement import Agreement
from cotejar.records.measure.calibration import ErrorRateNotMet as ErrorRateNotMet
from cotejar.records.measure.evaluation import OnOutcome, calibrate_run, with_labels_as_examples
from cotejar.records.measure.summary import Summary
from cotejar.records.outcomes import Outcome
from cotejar.records.preparing import cases_in
from cotejar.records.run.engines import Engine
from cotejar.records.task import CaseSource, Task
from cotejar.text.pile import with_notation

log = logging.getLogger(__name__)

# Where the examples must serve as labelled cases too, no more than these stay in the prompt.
_MOST_EXAMPLES = 8


@dataclass(frozen=True, slots=True)
class ErrorLimit:
    rate: float
    cases: Sequence[Case]
    from_examples: bool
    reference_date: date | None


def error_limit(
    task: Task, rate: float | None, cases: "CaseSource | None", reference_date: date | None
) -> ErrorLimit | None:
    if rate is None:
        if cases is not None:
            raise InputError("--cases serves --max-error-rate, which is missing.")
        return None
    if cases is not None:
        return ErrorLimit(rate, cases_in(cases, task.schema), False, reference_date)
    if not task.examples:
        raise InputError("--max-error-rate needs labelled cases to measure on: pass --cases FILE.")
    labelled = [Case(str(n), one.text, list(one.records) or None) for n, one in enumerate(task.examples, 1)]
    return ErrorLimit(rate, labelled, True, reference_date)


@dataclass(frozen=True, slots=True)
class Learning:
    save_as: Path | None


def learning_of(learn: bool, save_reader: str | os.PathLike[str] | None) -> Learning | None:
    if save_reader is None:
        return Learning(None) if learn else None
    if not learn:
        raise InputError("--save-reader keeps the reader that --learn teaches, and --learn is missing.")
    from cotejar.records.readers.learnt.reader import check_target

    check_target(save_reader)
    return Learning(Path(save_reader))


async def run_extraction(
    task: Task,
    texts: Iterable[Text],
    limit: ErrorLimit | None,
    options: RunOptions,
    summary: Summary,
    *receivers: OnOutcome,
    on_case: OnOutcome | None = None,
    engine: Engine | None = None,
    learning: Learning | None = None,
    is_live: bool = False,
) -> None:
    """`summary` is kept up to date, so that it is true also after an error or Ctrl-C. Live texts are not read ahead."""
    engine = engine or Engine()
    if learning:
        _check_learning(limit, engine)
    async with open_run("extract", options) as run:
        summary.run = run.id
        try:
            answers = Answers(run.entries.database, task, run.id) if run.entries else None
            task = with_labels_as_examples(run, task, answers, limit.cases if limit else ())
            if limit:
                task = await _calibrated(run, task, limit, summary, on_case)

            def deliver(outcome: Outcome[Any]) -> None:
                run.note_outcome(outcome.id, outcome.status, outcome.reason)
                summary.add(outcome)
                for receive in receivers:
                    receive(outcome)

            stops: list[Stopped] = []
            texts = with_notation(texts, Notation(task.date_order, task.decimal_mark), reads_ahead=not is_live)
            texts = _until_stopped(texts, stops)
            if learning:
                stream = _learning(run, task, texts, answers, learning, summary)
            else:
                stream = engine.outcomes(run, task, texts, answers)
            async with aclosing(stream) as outcomes:
                async for outcome in outcomes:
                    deliver(answers.applied_to(outcome) if answers else outcome)
            for stop in stops:
                if not summary.texts:
                    raise stop
                deliver(Outcome(Text(stop.place, ""), pending=str(stop)))
        finally:
            summary.usage_by_model, summary.seconds = run.usage_by_model, run.seconds
    summary.advice = advise(summary.groups, summary.answered, task.schema, has_examples=bool(task.examples))
    if summary.drift:
        log.warning("%s", summary.drift)
    if limit and summary.fallback:
        log.warning("--max-error-rate doesn't cover the fallback model, which answered %d texts.", summary.fallback)


def _until_stopped(texts: Iterable[Text], stops: list[Stopped]) -> Iterator[Text]:
    """What an input gave before it stopped is still worked on and saved."""
    try:
        yield from texts
    except Stopped as stop:
        stops.append(stop)


def _check_learning(limit: ErrorLimit | None, engine: Engine) -> None:
    instead = "First run --learn --save-reader FILE on a part of the pile, and then pass --reader FILE."
    if limit:
        raise InputError(f"--max-error-rate can't vouch for a reader that changes during the run. {instead}")
    if engine != Engine():
        raise InputError(f"--learn works in rounds, so it doesn't go with --engine ray or --provider-batch. {instead}")


def _learning(
    run: Run, task: Task, texts: Iterable[Text], answers: Answers | None, learning: Learning, summary: Summary
) -> AsyncGenerator[Outcome[Any]]:
    from cotejar.models.encoder.running import open_encoder
    from cotejar.records.learning.on_the_run import Apprentice

    if run.model.name == NO_MODEL:
        raise InputError("--learn needs a language model to learn from. With labels, use 'cotejar learn'.")
    # Before any call is paid for.
    open_encoder()
    summary.learning = Agreement()
    return Apprentice(run, task, answers, summary.learning, learning.save_as).outcomes(texts)


async def _calibrated(run: Run, task: Task, limit: ErrorLimit, summary: Summary, on_case: OnOutcome | None) -> Task:
    # A model that is shown the answers to its cases gets them right, so those in the prompt don't count.
    if limit.from_examples:
        task = replace(task, examples=task.examples[: min(_MOST_EXAMPLES, len(task.examples) // 2)])
    summary.calibration = await calibrate_run(
        run, task, limit.cases, limit.rate, reference_date=limit.reference_date, on_outcome=on_case
    )
    if not summary.calibration.met:
        source = " They were taken from --examples: pass more with --cases FILE." if limit.from_examples else ""
        raise ErrorRateNotMet(f"{summary.calibration.message}{source} Nothing was extracted.")
    return replace(task, min_confidence=summary.calibration.threshold)
