"""One extraction from start to end, as the command, Python, the service and MCP all do it."""

import gc
import logging
import os
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack, aclosing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cotejar.errors import InputError
from cotejar.evaluation.api import OnOutcome, calibrate_run, with_labels_as_examples
from cotejar.evaluation.calibration import ErrorRateNotMet
from cotejar.extraction.setup import files_named, reference_day, take_task
from cotejar.extraction.stream import Halt, stream
from cotejar.extraction.summary import ReaderAgreement, Summary, advise
from cotejar.inputs.stream import Spool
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
from cotejar.outputs.sink import Destination, Sink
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

log = logging.getLogger(__name__)

# Where the examples must serve as labelled cases too, no more than these stay in the prompt.
_MOST_EXAMPLES = 8
# The older generations still come up often, or what dies in them would pile up.
_GC_THRESHOLDS = (20_000, 2, 2)
# A learnt reader keeps five times as many texts under way.
_GC_WITH_A_READER = (100_000, 2, 2)


class ExtractionJob:
    """Making one reads its files and checks its options, so that a mistake costs no call."""

    def __init__(self, schema: "SchemaSource | Task | None", options: ExtractOptions) -> None:
        rest: dict[str, Any] = dict(options)
        self.task = schema if isinstance(schema, Task) else take_task(schema, rest)
        self.engine = Engine(**taken(EngineOptions, rest))
        self.day = reference_day(rest.pop("reference_date", None), self.task.date_order)
        self.max_error_rate: float | None = rest.pop("max_error_rate", None)
        self._cases = self._load_cases(rest.pop("cases", None))
        self.learns: bool = rest.pop("learn", False)
        self._reader_file = self._check_learning(rest.pop("save_reader", None))
        self.options = run_options_in(rest, RunOptions)
        # It is kept up to date, so that it is true also after an error or Ctrl-C.
        self.summary = Summary()
        self._files = files_named(schema, options)

    async def run(
        self,
        texts: Iterable[Text],
        *receivers: OnOutcome,
        sink: Sink | None = None,
        unique: Unique | None = None,
        on_case: OnOutcome | None = None,
        is_live: bool = False,
    ) -> None:
        """With a `sink`, the texts that it lacks are read into it, and the caller then saves it.

        Live texts, which may be slow to come, are not read ahead.
        """
        summary, unique = self.summary, sink.unique if sink else unique or Unique(self.task.schema)
        async with open_run("extract", self.options) as run:
            summary.run, summary.usage_by_model = run.id, run.usage_by_model
            try:
                task, answers = await self.prepare(run, summary, on_case)
                takers = [Tally(run, task, summary).add, *([sink.add] if sink else []), *receivers]
                texts = with_notation(sink.missing(texts) if sink else texts, task.notation, reads_ahead=not is_live)
                with _collecting_seldom(_GC_WITH_A_READER if task.reader else _GC_THRESHOLDS):
                    async with aclosing(self._outcomes(run, task, texts, answers)) as outcomes:
                        async for outcome in outcomes:
                            outcome = unique(outcome)
                            for take in takers:
                                take(outcome)
            finally:
                summary.seconds = run.seconds
        summary.advice = advise(summary.groups, summary.answered, task.schema, has_examples=bool(task.examples))
        for warning in filter(None, (summary.drift, summary.unchecked_note)):
            log.warning(warning)
        if self.max_error_rate is not None and summary.fallback:
            uncovered = tr("--max-error-rate doesn't cover the fallback model, which answered {n} texts.")
            log.warning(uncovered.format(n=summary.fallback))
        for held in sink.duplicates if sink else ():
            for receive in (summary.add, *receivers):
                receive(held)

    async def prepare(
        self, run: Run, summary: Summary, on_case: OnOutcome | None = None
    ) -> tuple[Task, Answers | None]:
        """The task with the examples that its labels give and the threshold that its cases give, and its labels."""
        answers = Answers(run.entries.database, self.task, run.id) if run.entries else None
        cases = self.task.examples if self._cases is None else self._cases
        task = with_labels_as_examples(run, self.task, answers, () if self.max_error_rate is None else cases)
        if self.max_error_rate is None:
            return task, answers
        advice = []
        if self._cases is None:
            # A model that is shown the answers to its cases gets them right, so those in the prompt don't count.
            task = replace(task, examples=task.examples[: min(_MOST_EXAMPLES, len(task.examples) // 2)])
            advice.append(tr("They were taken from --examples: pass more with --cases FILE."))
        summary.calibration = summary.calibration or await calibrate_run(
            run, task, cases, self.max_error_rate, reference_date=self.day, on_outcome=on_case
        )
        if not summary.calibration.met:
            raise ErrorRateNotMet(joined(" ", [summary.calibration.message, *advice, tr("Nothing was extracted.")]))
        return replace(task, min_confidence=summary.calibration.threshold), answers

    async def _outcomes(
        self, run: Run, task: Task, texts: Iterable[Text], answers: Answers | None
    ) -> AsyncGenerator[Outcome[Any]]:
        """What an input gave before it stopped is still worked on and saved."""
        stops: list[Stopped] = []

        def until_stopped() -> Iterator[Text]:
            try:
                yield from texts
            except Stopped as stop:
                stops.append(stop)

        settle = self._learning if self.learns else self.engine.outcomes
        async with aclosing(settle(run, task, until_stopped(), answers)) as outcomes:
            async for outcome in outcomes:
                yield answers.applied_to(outcome) if answers else outcome
        for stop in stops:
            if not self.summary.texts:
                raise stop
            yield Outcome(Text(stop.place, ""), pending=str(stop))

    def _learning(
        self, run: Run, task: Task, texts: Iterable[Text], answers: Answers | None
    ) -> AsyncGenerator[Outcome[Any]]:
        from cotejar.learning.distillation import Apprentice
        from cotejar.models.encoder.model import open_encoder

        if run.model.name == NO_MODEL:
            raise InputError(tr("--learn needs a language model to learn from. With labels, use 'cotejar learn'."))
        open_encoder()  # before any call is paid for
        self.summary.learning = ReaderAgreement()
        return Apprentice(run, task, answers, self.summary.learning, self._reader_file).outcomes(texts)

    def _load_cases(self, cases: "LabelSource | None") -> Sequence[Label] | None:
        """None where the examples must serve as cases too."""
        if cases is not None and self.max_error_rate is None:
            raise InputError(tr("--cases serves --max-error-rate, which is missing."))
        if cases is None and self.max_error_rate is not None and not self.task.examples:
            raise InputError(tr("--max-error-rate needs labelled cases to measure on: pass --cases FILE."))
        return None if cases is None else load_labels(cases, self.task.schema, exact=True)

    def _check_learning(self, save_as: FilePath | None) -> Path | None:
        """Returns the file for the reader."""
        instead = " " + tr("First run --learn --save-reader FILE on a part of the pile, and then pass --reader FILE.")
        if self.learns and self.max_error_rate is not None:
            raise InputError(tr("--max-error-rate can't vouch for a reader that changes during the run.") + instead)
        if self.learns and self.engine != Engine():
            fault = tr("--learn works in rounds, so it doesn't go with --engine ray or --provider-batch.")
            raise InputError(fault + instead)
        if save_as is None:
            return None
        if not self.learns:
            raise InputError(tr("--save-reader keeps the reader that --learn teaches, and --learn is missing."))
        from cotejar.readers.learnt.reader import check_target

        check_target(save_as)
        return Path(save_as)

    def layout(self, output: OutputOptions, kept: Sequence[str] = (), language: Language = "en") -> TableLayout:
        asked = {name: value for name, value in output.items() if name in ("rows_from", "with_text", "evidence")}
        return TableLayout.of(self.task, kept, language=language, **asked)

    def sink(
        self,
        output: OutputOptions,
        layout: TableLayout,
        inputs: Sequence[str | Path],
        warn: Warn,
        on_already_there: Callable[[str, str], None] | None,
    ) -> Sink:
        """It refuses an output that would replace one of the job's own files."""
        asked: Any = {name: value for name, value in output.items() if name in ("append", "table", "spanish_csv")}
        destination, settings = Destination(output["output"], **asked), Settings.of(self.options)
        written = [path.resolve() for path in destination.files]
        if self._reader_file:
            if self._reader_file.resolve() in written:
                raise InputError(tr("--save-reader and -o name the same file."))
            written.append(self._reader_file.resolve())
        for flag, path in (("--ledger", settings.ledger), ("--record", settings.record)):
            if path and path.resolve() in written:
                fault = tr("{path} is the file of {flag} and would be written over. Choose another name with -o.")
                raise InputError(fault.format(path=path, flag=flag))
        repeats = Repeats(on_already_there, output.get("let_in", False))
        return Sink(destination, layout, [*inputs, *self._files], warn, repeats)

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
        async with AsyncExitStack() as cleanup:
            pipeline = cleanup.enter_context(open_pipeline(run, task))
            pipeline.recall_from(run, answers)
            halt, concurrency = Halt(run, pipeline), run.settings.concurrency
            if self.provider_batch:
                await _through_batches(run, pipeline, texts := Spool(texts), halt, wait=self.wait)
            elif self.engine == "ray":
                # Or a thread that outlives the run could start a cluster by itself.
                os.environ.setdefault("RAY_ENABLE_AUTO_CONNECT", "0")
                os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # it prints notices over the progress bar
                from cotejar.cluster import open_cluster

                cluster = await cleanup.enter_async_context(open_cluster(run, task, self.ray_address, self.workers))
                pipeline, concurrency = cluster, cluster.concurrency
            outcomes = stream(pipeline, texts, concurrency, halt.known)
            async for outcome in await cleanup.enter_async_context(aclosing(outcomes)):
                # A text that waits for a batch says nothing about the next.
                if not self.provider_batch:
                    halt.note(outcome)
                yield outcome


async def _through_batches(run: Run, pipeline: Pipeline, texts: Spool[Text], halt: Halt, *, wait: bool) -> None:
    """Pass after pass over the texts, until none waits for a provider's batch. One more pass gives their outcomes."""
    from cotejar.models.wrappers.batched import Batcher

    batcher, can_get_further = Batcher(run), True
    while can_get_further:
        async for _ in stream(pipeline, texts, run.settings.concurrency, halt.known):
            pass
        can_get_further = await batcher.advance(wait=wait)
    batcher.stop(tr("The budget has no room for another batch."))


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
def _collecting_seldom(thresholds: tuple[int, int, int]) -> Iterator[None]:
    """At Python's own pace, the collector looks at each text under way again and again, for a fifth of the CPU."""
    before = gc.get_threshold()
    if before == _GC_THRESHOLDS or not 0 < before[0] <= _GC_THRESHOLDS[0]:  # another run's, or the program's own
        yield
        return
    gc.set_threshold(*thresholds)
    try:
        yield
    finally:
        gc.set_threshold(*before)
