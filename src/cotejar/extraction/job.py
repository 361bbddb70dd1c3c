"""One extraction from start to end, as the command, Python, the service and MCP all do it."""

import gc
import logging
import os
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, aclosing, contextmanager
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from cotejar.errors import InputError
from cotejar.evaluation.api import OnOutcome, calibrate_run, with_labels_as_examples
from cotejar.evaluation.calibration import ErrorRateNotMet
from cotejar.extraction.setup import files_named, reference_day, take_task
from cotejar.extraction.stream import Halt, Item, stream
from cotejar.extraction.summary import ReaderAgreement, Summary, advise
from cotejar.inputs.stream import spooled
from cotejar.inputs.table import ReadOptions, Stopped, Warn
from cotejar.inputs.texts import identity_of
from cotejar.label import Label, LabelSource, load_labels
from cotejar.labels.answers import Answers
from cotejar.messages import Language, joined, tr
from cotejar.models.registry import NO_MODEL
from cotejar.options import (
    EngineOptions,
    ExtractOptions,
    FilePath,
    OutputOptions,
    RunOptions,
    Settings,
    ledger_if_any,
    run_options_in,
    taken,
)
from cotejar.outcome import KINDS, Outcome, Reason, Rejection
from cotejar.outputs.layout import TableLayout
from cotejar.outputs.merge import Repeats
from cotejar.outputs.sink import Destination, Sink, open_sink
from cotejar.outputs.unique import Unique
from cotejar.pipeline import Pipeline, open_pipeline
from cotejar.run import Run, open_run
from cotejar.schema.coercion import named_fields
from cotejar.schema.loading import SchemaSource
from cotejar.schema.schema import Schema
from cotejar.task import Task
from cotejar.text.message import Text
from cotejar.text.notation import with_notation
from cotejar.util.extras import check_extra
from cotejar.verdicts import Verdicts

log = logging.getLogger(__name__)

# Where the examples must serve as labelled cases too, no more than these stay in the prompt.
_MOST_EXAMPLES = 8
# The older generations still come up often, or what dies in them would pile up.
_GC_THRESHOLDS = (20_000, 2, 2)


class ExtractionJob:
    """Making one reads its files and checks its options, so that a mistake costs no call."""

    def __init__(self, schema: "SchemaSource | None", options: ExtractOptions) -> None:
        rest: dict[str, Any] = dict(options)
        self.task = take_task(schema, rest)
        self.engine = Engine(**taken(EngineOptions, rest))
        self.day = reference_day(rest.pop("reference_date", None), self.task.date_order)
        self.limit = _error_limit(self.task, rest.pop("max_error_rate", None), rest.pop("cases", None), self.day)
        self.learning = _learning_of(rest.pop("learn", False), rest.pop("save_reader", None))
        self.options = run_options_in(rest, RunOptions)
        self.summary = Summary()
        self._files = files_named(schema, options)

    async def run(
        self,
        texts: Iterable[Text],
        *receivers: OnOutcome,
        sink: Sink | None = None,
        on_case: OnOutcome | None = None,
        is_live: bool = False,
    ) -> None:
        """With a `sink`, the texts that it lacks are read into it, and the caller then saves it."""
        await run_extraction(
            self.task,
            sink.missing(texts) if sink else texts,
            self.limit,
            self.options,
            self.summary,
            *([sink.add] if sink else []),
            *receivers,
            on_case=on_case,
            engine=self.engine,
            learning=self.learning,
            is_live=is_live,
            unique=sink.unique if sink else None,
        )
        for held in sink.duplicates if sink else ():
            for receive in (self.summary.add, *receivers):
                receive(held)

    def layout(self, output: OutputOptions, kept: Sequence[str] = (), language: Language = "en") -> TableLayout:
        asked = {name: value for name, value in output.items() if name in ("rows_from", "with_text", "evidence")}
        return TableLayout.of(self.task, kept, language=language, **asked)

    def open_output(
        self,
        output: OutputOptions,
        layout: TableLayout,
        inputs: Sequence[str | Path],
        warn: Warn,
        on_already_there: Callable[[str, str], None] | None,
    ) -> AbstractContextManager[Sink]:
        """It refuses an output that would replace one of the job's own files."""
        asked: Any = {name: value for name, value in output.items() if name in ("append", "table", "spanish_csv")}
        destination, settings = Destination(output["output"], **asked), Settings.of(self.options)
        written = [path.resolve() for path in destination.files]
        if self.learning and self.learning.save_as:
            if self.learning.save_as.resolve() in written:
                raise InputError(tr("--save-reader and -o name the same file."))
            written.append(self.learning.save_as.resolve())
        for flag, path in (("--ledger", settings.ledger), ("--record", settings.record)):
            if path and path.resolve() in written:
                fault = tr("{path} is the file of {flag} and would be written over. Choose another name with -o.")
                raise InputError(fault.format(path=path, flag=flag))
        repeats = Repeats(on_already_there, output.get("let_in", False))
        return open_sink(destination, layout, [*inputs, *self._files], warn, repeats)

    def conditions(self, reading: ReadOptions) -> str:
        """What could turn a text that held no record into one that does."""
        task, model = self.task, self.options.get("model") or os.environ.get("COTEJAR_MODEL")
        asked = (task.schema.json, task.instructions, task.many, [(one.text, one.records) for one in task.examples])
        readers = (model, task.reader and task.reader.fingerprint)
        read = (reading.attachments, reading.text_column, reading.keep_columns)
        return identity_of(asked, readers, read, str(ledger_if_any(self.options.get("ledger"))))


@dataclass(frozen=True, slots=True)
class Engine:
    """Where the pipeline runs, and how its requests reach the model."""

    engine: str = "local"
    ray_address: str | None = None
    workers: int | None = None
    provider_batch: bool = False
    wait: bool = True

    def __post_init__(self) -> None:
        on_ray = self.engine == "ray"
        if self.engine not in ("local", "ray"):
            raise InputError(tr("--engine must be local or ray."))
        if not on_ray and (self.ray_address or self.workers):
            raise InputError(tr("--ray-address and --workers need --engine ray."))
        if on_ray and self.provider_batch:
            raise InputError(
                tr("--provider-batch leaves the work to the provider, so it doesn't go with --engine ray.")
            )
        if not self.wait and not self.provider_batch:
            raise InputError(tr("--no-wait needs --provider-batch."))
        if on_ray:
            check_extra("ray", "--engine ray", "ray")

    async def outcomes(
        self, run: Run, task: Task, texts: Iterable[Text], answers: Answers | None
    ) -> AsyncGenerator[Outcome[Any]]:
        if self.provider_batch and task.pack > 1:
            log.warning(tr("--pack is not used: a later run could group the texts otherwise, and pay for them again."))
            task = replace(task, pack=1)
        with open_pipeline(run, task) as pipeline:
            with_memory(pipeline, run, answers)
            halt = Halt(run, pipeline)
            if self.provider_batch:
                settled = _in_batches(run, pipeline, texts, halt.item, wait=self.wait)
            elif self.engine == "ray":
                # Or a thread that outlives the run could start a cluster by itself.
                os.environ.setdefault("RAY_ENABLE_AUTO_CONNECT", "0")
                os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # it prints notices over the progress bar
                from cotejar.cluster.driver import extract_on_ray

                settled = extract_on_ray(run, task, texts, halt.item, self.ray_address, self.workers)
            else:
                settled = stream(pipeline, map(halt.item, texts), run.settings.concurrency)
            async with aclosing(settled):
                async for outcome in settled:
                    # A text that waits for a batch says nothing about the next.
                    if not self.provider_batch:
                        halt.note(outcome)
                    yield outcome


def with_memory(pipeline: Pipeline, run: Run, answers: Answers | None) -> None:
    """Let the pipeline answer from labels and stored verdicts."""
    pipeline.answers = answers
    # A verdict rests on replies, and a learnt reader gives none.
    if run.entries and (run.model.name != NO_MODEL or pipeline.task.escalate):
        pipeline.verdicts = Verdicts(run.entries, run.settings, pipeline.task, pipeline.readers)


async def _in_batches(
    run: Run, pipeline: Pipeline, texts: Iterable[Text], item: Callable[[Text], Item], *, wait: bool
) -> AsyncGenerator[Outcome[Any]]:
    """Through a provider's batch API: pass after pass over the texts, until none waits for a batch."""
    batcher = run.use_batches()
    if not batcher.has_models:
        raise InputError(tr("--provider-batch needs an openai: or anthropic: model."))
    with spooled(texts) as spool:

        def one_pass() -> aclosing[AsyncGenerator[Outcome[Any]]]:
            return aclosing(stream(pipeline, map(item, spool), run.settings.concurrency))

        can_get_further = True
        while can_get_further:
            async with one_pass() as outcomes:
                async for _ in outcomes:
                    pass
            can_get_further = await batcher.advance(wait=wait)
        batcher.stop(tr("The budget has no room for another batch."))
        async with one_pass() as outcomes:
            async for outcome in outcomes:
                yield outcome


@dataclass(frozen=True, slots=True)
class ErrorLimit:
    rate: float
    cases: Sequence[Label]
    from_examples: bool
    reference_date: date | None


def _error_limit(
    task: Task, rate: float | None, cases: "LabelSource | None", reference_date: date | None
) -> ErrorLimit | None:
    if rate is None:
        if cases is not None:
            raise InputError(tr("--cases serves --max-error-rate, which is missing."))
        return None
    if cases is not None:
        return ErrorLimit(rate, load_labels(cases, task.schema, exact=True), False, reference_date)
    if not task.examples:
        raise InputError(tr("--max-error-rate needs labelled cases to measure on: pass --cases FILE."))
    return ErrorLimit(rate, task.examples, True, reference_date)


@dataclass(frozen=True, slots=True)
class Learning:
    save_as: Path | None


def _learning_of(learn: bool, save_reader: FilePath | None) -> Learning | None:
    if save_reader is None:
        return Learning(None) if learn else None
    if not learn:
        raise InputError(tr("--save-reader keeps the reader that --learn teaches, and --learn is missing."))
    from cotejar.readers.learnt.reader import check_target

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
    unique: Unique | None = None,
) -> None:
    """`summary` is kept up to date, so that it is true also after an error or Ctrl-C. Live texts are not read ahead."""
    engine, unique = engine or Engine(), unique or Unique(task.schema)
    if learning:
        _check_learning(limit, engine)
    async with open_run("extract", options) as run:
        summary.run = run.id
        try:
            task, answers = await prepared(run, task, limit, summary, on_case)
            tally = Tally(run, task, summary)

            def deliver(outcome: Outcome[Any]) -> None:
                tally.add(outcome := unique(outcome))
                for receive in receivers:
                    receive(outcome)

            stops: list[Stopped] = []
            texts = with_notation(texts, task.notation, reads_ahead=not is_live)
            texts = _until_stopped(texts, stops)
            if learning:
                stream = _learning(run, task, texts, answers, learning, summary)
            else:
                stream = engine.outcomes(run, task, texts, answers)
            with _collecting_seldom():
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
    for warning in filter(None, (summary.drift, summary.unchecked_note)):
        log.warning(warning)
    if limit and summary.fallback:
        log.warning(
            tr("--max-error-rate doesn't cover the fallback model, which answered {n} texts.", n=summary.fallback)
        )


async def prepared(
    run: Run, task: Task, limit: ErrorLimit | None, summary: Summary, on_case: OnOutcome | None = None
) -> tuple[Task, Answers | None]:
    """The task with the examples that its labels give and the threshold that its cases give, and its labels."""
    answers = Answers(run.entries.database, task, run.id) if run.entries else None
    task = with_labels_as_examples(run, task, answers, limit.cases if limit else ())
    return await _calibrated(run, task, limit, summary, on_case) if limit else task, answers


class Tally:
    """Notes each outcome in the ledger and the summary, and speaks up at once for a field that can't be copied."""

    def __init__(self, run: Run, task: Task, summary: Summary) -> None:
        self._run, self._task, self._summary = run, task, summary
        # The fields that a saved record had a value for, and those that were spoken of.
        self._settled: set[str] = set()

    def add(self, outcome: Outcome[Any]) -> None:
        self._run.note_outcome(outcome.id, outcome.status, outcome.reason)
        self._summary.add(outcome)
        for record in outcome.records:
            self._settled.update(name for name, value in record.data.items() if value)
        for rejection in outcome.rejections if outcome.read_by == "model" else ():
            for name, hint in hints_to_derive(rejection, self._task.schema).items():
                if self._settled.isdisjoint([name, name.partition(".")[0]]):
                    self._settled.add(name)
                    log.warning(hint)


def hints_to_derive(rejection: Rejection, schema: Schema) -> dict[str, str]:
    """By field, for its values in words that the text doesn't hold."""
    hint = tr(
        "A value of {name} is not in its text. If that field is worked out and not copied, as a summary or a code is, "
        "mark it: {mark}."
    )
    is_model = hasattr(schema, "model")
    mark = "Annotated[..., cotejar.Derived]" if is_model else tr('"derived" in --fields, or "x-derived": true')
    kinds = ((one.field, KINDS.get(one.code)) for one in rejection.objections)
    absent = {name for name, kind in kinds if kind and kind.reason is Reason.NOT_IN_SOURCE}
    fields = named_fields(schema) if absent else ()
    worded = (name for name, field in fields if name in absent and "string" in field.kinds and not field.format)
    return {name: hint.format(name=name, mark=mark) for name in worded}


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """At Python's own pace, the collector looks at each text under way again and again, for a fifth of the CPU."""
    before = gc.get_threshold()
    if before == _GC_THRESHOLDS or not 0 < before[0] <= _GC_THRESHOLDS[0]:
        yield
        return
    gc.set_threshold(*_GC_THRESHOLDS)
    try:
        yield
    finally:
        gc.set_threshold(*before)


def _until_stopped(texts: Iterable[Text], stops: list[Stopped]) -> Iterator[Text]:
    """What an input gave before it stopped is still worked on and saved."""
    try:
        yield from texts
    except Stopped as stop:
        stops.append(stop)


def _check_learning(limit: ErrorLimit | None, engine: Engine) -> None:
    instead = " " + tr("First run --learn --save-reader FILE on a part of the pile, and then pass --reader FILE.")
    if limit:
        raise InputError(tr("--max-error-rate can't vouch for a reader that changes during the run.") + instead)
    if engine != Engine():
        raise InputError(
            tr("--learn works in rounds, so it doesn't go with --engine ray or --provider-batch.") + instead
        )


def _learning(
    run: Run, task: Task, texts: Iterable[Text], answers: Answers | None, learning: Learning, summary: Summary
) -> AsyncGenerator[Outcome[Any]]:
    from cotejar.learning.distillation import Apprentice
    from cotejar.models.encoder.model import open_encoder

    if run.model.name == NO_MODEL:
        raise InputError(tr("--learn needs a language model to learn from. With labels, use 'cotejar learn'."))
    # Before any call is paid for.
    open_encoder()
    summary.learning = ReaderAgreement()
    return Apprentice(run, task, answers, summary.learning, learning.save_as).outcomes(texts)


async def _calibrated(run: Run, task: Task, limit: ErrorLimit, summary: Summary, on_case: OnOutcome | None) -> Task:
    # A model that is shown the answers to its cases gets them right, so those in the prompt don't count.
    if limit.from_examples:
        task = replace(task, examples=task.examples[: min(_MOST_EXAMPLES, len(task.examples) // 2)])
    summary.calibration = summary.calibration or await calibrate_run(
        run, task, limit.cases, limit.rate, reference_date=limit.reference_date, on_outcome=on_case
    )
    if not summary.calibration.met:
        source = [tr("They were taken from --examples: pass more with --cases FILE.")] * limit.from_examples
        raise ErrorRateNotMet(joined(" ", [summary.calibration.message, *source, tr("Nothing was extracted.")]))
    return replace(task, min_confidence=summary.calibration.threshold)
