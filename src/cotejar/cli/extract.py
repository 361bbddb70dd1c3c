"""`cotejar extract`."""

import json
import os.path
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from cotejar.cli.learn import Learn, SaveReader
from cotejar.cli.options import (
    GivenOutput,
    GivenTask,
    Inputs,
    JsonFlag,
    MaxErrorRate,
    input_options,
    option,
    output_options,
    run_options,
    task_options,
    with_options,
)
from cotejar.cli.terminal import (
    console,
    counted,
    describe_cost,
    describe_usage,
    note,
    one_line,
    print_table,
    report,
    say,
    warn,
)
from cotejar.errors import CotejarError, InputError
from cotejar.extraction.summary import Summary
from cotejar.inputs.table import ReadOptions
from cotejar.messages import tr
from cotejar.model import Usage
from cotejar.options import RunOptions, ledger_path
from cotejar.outcome import Outcome
from cotejar.outputs.layout import full_detail
from cotejar.schema.schema import Schema

if TYPE_CHECKING:
    from cotejar.extraction.summary import Summary
    from cotejar.outputs.sink import Saved, Sink
    from cotejar.task import Task


# JOINED: `cotejar extract`.

MaxRejectRate = Annotated[float | None, option("--max-reject-rate", "R", "Exit with 1 above this share, from 0 to 1.")]
Cases = Annotated[Path | None, option("--cases", "FILE", "Labelled cases for --max-error-rate.")]
EngineName = Annotated[Literal["local", "ray"], option("--engine", None, "ray spreads the texts over a Ray cluster.")]
RayAddress = Annotated[
    str | None, option("--ray-address", "ADDRESS", "Default: RAY_ADDRESS, else a new local cluster.")
]
Workers = Annotated[int | None, option("--workers", "N", "On Ray. Default: one a core, or one a node if embedded.")]
ProviderBatch = Annotated[
    bool, option("--provider-batch", None, "Use OpenAI's or Anthropic's batch API, at half price.")
]
NoWait = Annotated[bool, option("--no-wait", None, "Send the batch and exit with 1; the same command collects it.")]


@with_options(given=task_options, reading=input_options, output=output_options, options=run_options)
def extract(
    inputs: Inputs,
    *,
    given: GivenTask,
    reading: ReadOptions,
    output: GivenOutput,
    max_reject_rate: MaxRejectRate = None,
    max_error_rate: MaxErrorRate = None,
    cases: Cases = None,
    engine: EngineName = "local",
    ray_address: RayAddress = None,
    workers: Workers = None,
    provider_batch: ProviderBatch = False,
    no_wait: NoWait = False,
    learn: Learn = False,
    save_reader: SaveReader = None,
    as_json: JsonFlag = False,
    options: RunOptions,
) -> None:
    """Turn messages into checked records; what fails is kept, with a reason."""
    from cotejar.extraction.job import Engine, error_limit, learning_of, run_extraction
    from cotejar.extraction.summary import Summary
    from cotejar.inputs.api import count_texts, read_texts
    from cotejar.inputs.dates import parse_date
    from cotejar.outputs.layout import Layout
    from cotejar.outputs.sink import Destination, Repeats, open_sink
    from cotejar.task import check_share
    from cotejar.util.loops import run_sync

    task = given.make()
    check_share("--max-reject-rate", max_reject_rate)
    where = Engine(engine, ray_address, workers, provider_batch, wait=not no_wait)
    written_day = reading.reference_date
    day = parse_date(str(written_day), reading.date_order, "--reference-date") if written_day else None
    limit = error_limit(task, max_error_rate, cases, day)
    learning = learning_of(learn, save_reader)
    layout = Layout.of(task, reading.keep_columns, **output.layout)
    destination = Destination(**output.destination)
    protected: list[str | Path] = [*inputs, *_existing(*given.files, cases, *_replayed(options, task.escalate))]
    _refuse_clashes([*destination.files, *filter(None, [save_reader])], options)
    if save_reader and save_reader.resolve() in [path.resolve() for path in destination.files]:
        raise InputError(tr("--save-reader and -o name the same file."))

    summary = Summary()
    display = Display(task.schema, summary)
    total = None
    there: list[dict[str, str]] = []
    on_there = (lambda id, row: there.append({"id": id, "row": row})) if output.list_already_there else None
    repeats = Repeats(on_there, output.let_in)
    with open_sink(destination, layout, protected, warn, repeats) as sink, _telling_where(summary, sink, options):
        reading = sink.reading(reading)
        # Or most of an inbox would be downloaded again every day.
        if any(name.lower().startswith("imaps://") for name in inputs) and not options.get("fresh"):
            sink.skip_settled(_conditions(task, reading, options))
        try:
            with display.progress(total := count_texts(inputs, reading), lambda: sink.already_there):
                texts = sink.missing(read_texts(inputs, reading, warn))
                receivers = (sink.add, display.add)
                run_sync(
                    run_extraction(
                        task,
                        texts,
                        limit,
                        options,
                        summary,
                        *receivers,
                        on_case=display.add_case,
                        engine=where,
                        learning=learning,
                    )
                )
                for outcome in sink.duplicates:
                    summary.add(outcome)
                    display.add(outcome)
        finally:
            # The texts that Ctrl-C or a full disk kept from their turn.
            summary.pending += max((total or 0) - summary.texts - sink.already_there, 0)
            report(summary.as_json() | {"already_there": sink.already_there})
        saved = sink.save()
    report(saved.as_json() | ({"already_there_texts": there} if on_there else {}))
    display.conclude()
    for one in there:
        say(tr("{id} is there already, as {row}.", id=one["id"], row=one["row"]))
    _tell(saved, "row" if layout.rows_from else "record", destination.append)
    _fail_if_not_done(summary, max_reject_rate)


def _conditions(task: "Task", reading: ReadOptions, options: RunOptions) -> str:
    """What could turn a text that held no record into one that does."""
    from cotejar.inputs.texts import identity_of

    asked = (task.schema.json, task.instructions, task.many, [(one.text, one.records) for one in task.examples])
    readers = (options.get("model") or os.environ.get("COTEJAR_MODEL"), task.reader and task.reader.fingerprint)
    read = (reading.attachments, reading.text_column, reading.keep_columns)
    return identity_of(asked, readers, read, str(ledger_path(options.get("ledger"))))


def _existing(*names: str | Path | None) -> list[Path]:
    return [Path(name) for name in names if name and os.path.isfile(name)]  # noqa: PTH113 - a schema may be no path


def _replayed(options: RunOptions, escalate: str | None) -> list[str]:
    specs = (options.get("model"), options.get("fallback"), escalate)
    return [spec.partition(":")[2] for spec in specs if spec and spec.lower().startswith("replay:")]


@contextmanager
def _telling_where(summary: "Summary", sink: "Sink", options: RunOptions) -> Iterator[None]:
    """A run that ends before it has written its output has "saved" records all the same."""
    try:
        yield
    except BaseException:
        ledger = ledger_path(options.get("ledger"))
        report({"output": None, "rejects": None, "ledger": ledger})
        if summary.records:
            note(
                f"{counted(summary.records, 'saved record is', 'saved records are')} not in {sink.name} yet."
                f" The replies are in the ledger, {ledger}, and the same command writes them without paying again."
                + " Leave out --fresh."
                * bool(options.get("fresh"))
            )
        raise


def _tell(saved: "Saved", unit: str, append: bool) -> None:
    if saved.output:
        rejects = f" and {counted(saved.added_rejects, 'reject')} to {saved.rejects}" if saved.added_rejects else ""
        there = f" {counted(saved.already_there, 'text was', 'texts were')} there already."
        there *= append or saved.already_there > 0
        say(
            tr(
                "{value} {added} to {output}{rejects}.{there}",
                value="Added" if append else "Wrote",
                added=counted(saved.added, unit),
                output=saved.output,
                rejects=rejects,
                there=there,
            )
        )


def _refuse_clashes(outputs: Sequence[Path], options: RunOptions) -> None:
    written = {path.resolve() for path in outputs}
    for name, path in (("--ledger", ledger_path(options.get("ledger"))), ("--record", options.get("record"))):
        if path and Path(path).resolve() in written:
            raise InputError(
                tr(
                    "{path} is the file of {name} and would be written over. Choose another name with -o.",
                    path=path,
                    name=name,
                )
            )


def _fail_if_not_done(summary: "Summary", max_reject_rate: float | None) -> None:
    if summary.pending:
        pending = counted(summary.pending, "text is", "texts are")
        raise CotejarError(
            tr(
                "{pending_cause} {pending} pending; the same command goes on from here.",
                pending_cause=summary.pending_cause,
                pending=pending,
            )
        )
    # A text that lost some of its records counts too, or a pile could lose half of each and pass.
    rate = (summary.rejected + summary.partly_saved) / max(summary.answered, 1)
    if max_reject_rate is not None and rate > max_reject_rate:
        raise CotejarError(
            tr(
                "{rate:.1%} of the texts have a reject, which is over --max-reject-rate {most:g}.",
                rate=rate,
                most=max_reject_rate,
            )
        )


# JOINED: What `extract` shows people: progress, then the first records, the rejects and the rate.

SHOWN_RECORDS, SHOWN_REJECTS, SHOWN_FIELDS = 15, 10, 8
_SECONDS_BETWEEN_LINES, _SECONDS_BETWEEN_DRAWINGS = 10, 0.02


class Display:
    def __init__(self, schema: Schema, summary: Summary) -> None:
        self._fields = list(schema.columns)
        self._summary = summary
        self._records: list[list[object]] = []
        self._rejects: list[list[object]] = []
        terminal = console(stderr=True)
        columns = (BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}"), TimeElapsedColumn())
        self._progress = Progress(*columns, console=terminal, transient=True, disable=not terminal.is_terminal)
        self._bar = self._progress.add_task("", total=None)
        self._total: int | None = None
        self._skipped: Callable[[], int] = lambda: 0
        self._cases = 0
        self._last_drawn = 0.0
        self._last_line = time.monotonic()

    @contextmanager
    def progress(self, total: int | None, skipped: Callable[[], int] = lambda: 0) -> Iterator[None]:
        self._total, self._skipped = total, skipped
        self._progress.update(self._bar, total=total)
        # The bar starts with the first answer, since the embedded model may first draw bars of its own.
        if not self._progress.disable:
            note(tr("Waiting for the first answer…"))
        try:
            yield
        finally:
            if self._progress.live.is_started:
                self._progress.stop()

    def add(self, outcome: Outcome[Any]) -> None:
        for record in outcome.records[: SHOWN_RECORDS - len(self._records)]:
            values = (cell(record.data.get(name)) for name in self._fields[:SHOWN_FIELDS])
            self._records.append([one_line(outcome.id, 40), *values])
        for rejection in outcome.rejections[: SHOWN_REJECTS - len(self._rejects)]:
            text, detail = one_line(outcome.text.text, 60), one_line(full_detail(outcome, rejection), 140)
            self._rejects.append([one_line(outcome.id, 40), text, rejection.reason, detail])
        # Drawing takes longer than a text that the ledger has settled.
        if time.monotonic() - self._last_drawn > _SECONDS_BETWEEN_DRAWINGS:
            self._advance(self._counts())

    def add_case(self, _: Outcome[Any]) -> None:
        self._cases += 1
        self._advance(f"first measuring on labelled cases, {self._cases:,} done")

    def _advance(self, description: str) -> None:
        self._progress.update(self._bar, completed=self._summary.texts + self._skipped(), description=description)
        self._progress.start()
        self._last_drawn = time.monotonic()
        # A log file gets a line now and then in place of the bar.
        if self._progress.disable and time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            done = f"{self._summary.texts:,} of " if self._total else ""
            note(f"{done}{counted(self._total or self._summary.texts, 'text')}: {description}")

    def conclude(self) -> None:
        summary = self._summary
        rejects = summary.groups.total()
        if self._records:
            hidden = f", first {SHOWN_FIELDS} of {len(self._fields)} fields" if len(self._fields) > SHOWN_FIELDS else ""
            title = _title("Records", len(self._records), summary.records) + hidden
            _table(title, ["_id", *self._fields[:SHOWN_FIELDS]], self._records)
        if self._rejects:
            _table(_title("Rejects", len(self._rejects), rejects), ["_id", "text", "reason", "detail"], self._rejects)
        if rejects > len(summary.groups):
            groups = [[reason, name, count] for (reason, name), count in summary.groups.most_common(SHOWN_REJECTS)]
            _table("Rejects by reason and field", ["reason", "field", "count"], groups)
        if len(summary.models) > 1:
            _table("Models", ["model", "texts", "share", "calls", "cost"], list(map(self._share, summary.models)))
        say(
            tr(
                "{texts}: {self}. Reject rate {reject_rate:.0%}.",
                texts=counted(summary.texts, "text"),
                self=self._counts(),
                reject_rate=summary.reject_rate,
            )
        )
        for line in self._remarks():
            say(line)
        say(f"{describe_usage(summary.usage, summary.seconds)}.")

    def _counts(self) -> str:
        summary = self._summary
        partly = f" ({summary.partly_saved:,} only in part)" if summary.partly_saved else ""
        pending = f", {summary.pending:,} pending" if summary.pending else ""
        return f"{summary.saved:,} saved{partly}, {summary.rejected:,} rejected{pending}"

    def _share(self, model: str) -> list[object]:
        texts, usage = self._summary.texts_by_model[model], self._summary.usage_by_model.get(model, Usage())
        return [model, texts, f"{texts / max(self._summary.answered, 1):.0%}", usage.calls, describe_cost(usage.cost)]

    def _remarks(self) -> Iterator[str]:
        summary = self._summary
        if summary.no_record:
            failed = f"{summary.failed:,} failed, {summary.failure_rate:.0%} of the rest"
            yield f"{counted(summary.no_record, 'text holds', 'texts hold')} no record; {failed}."
        if summary.read_by["reader"]:
            reader, model = summary.read_by["reader"], summary.read_by["model"]
            yield f"The learnt reader read {counted(reader, 'text')}, and the language model {model:,}."
        if summary.learning:
            yield summary.learning.message
            if summary.learning.saved_as:
                yield f"Wrote the reader to {summary.learning.saved_as}."
        if summary.doubtful:
            yield f"{counted(summary.doubtful, 'record is', 'records are')} doubtful; _review names their fields."
        if summary.fallback:
            yield f"The fallback model answered {counted(summary.fallback, 'text')}; their rows have _fallback."
        if summary.recorded:
            yield f"Recorded replies, not a live model, answered {counted(summary.recorded, 'text')} (_recorded)."
        if summary.corrected:
            yield f"Labels in the ledger settled {counted(summary.corrected, 'text')}; their rows have _corrected."
        if summary.calibration:
            yield summary.calibration.message
        yield from (f"Hint: {hint}" for hint in summary.advice)


def cell(value: object) -> object:
    if value is None or type(value) in (int, float):
        return value
    return one_line(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), 60)


def _title(name: str, shown: int, total: int) -> str:
    return f"{name} (first {shown} of {total:,})" if shown < total else name


def _table(title: str, headers: list[str], rows: Sequence[Sequence[object]]) -> None:
    print_table(headers, rows, title=title)
    say()
