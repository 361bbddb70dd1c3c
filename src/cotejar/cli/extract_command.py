"""`cotejar extract`."""

import os.path
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cotejar.cli.input_options import Inputs, input_options
from cotejar.cli.learn_command import Learn, SaveReader
from cotejar.cli.options import JsonFlag, option, with_options
from cotejar.cli.output import counted, note, report, say, warn
from cotejar.cli.output_options import GivenOutput, output_options
from cotejar.cli.run_options import run_options
from cotejar.cli.task_options import GivenTask, MaxErrorRate, task_options
from cotejar.core.errors import CotejarError, InputError
from cotejar.engine.options import RunOptions, ledger_path
from cotejar.files.table import ReadOptions

if TYPE_CHECKING:
    from cotejar.records.measure.summary import Summary
    from cotejar.records.output.sink import Saved, Sink
    from cotejar.records.task import Task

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
    from cotejar.cli.extract_display import Display
    from cotejar.engine.sync import run_sync
    from cotejar.files.dates import parse_date
    from cotejar.files.reading import count_texts, read_texts
    from cotejar.records.job import error_limit, learning_of, run_extraction
    from cotejar.records.measure.summary import Summary
    from cotejar.records.output.layout import Layout
    from cotejar.records.output.sink import Destination, Repeats, open_sink
    from cotejar.records.run.engines import Engine
    from cotejar.records.task import check_share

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
        raise InputError("--save-reader and -o name the same file.")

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
        say(f"{one['id']} is there already, as {one['row']}.")
    _tell(saved, "row" if layout.rows_from else "record", destination.append)
    _fail_if_not_done(summary, max_reject_rate)


def _conditions(task: "Task", reading: ReadOptions, options: RunOptions) -> str:
    """What could turn a text that held no record into one that does."""
    from cotejar.files.identity import identity_of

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
        say(f"{'Added' if append else 'Wrote'} {counted(saved.added, unit)} to {saved.output}{rejects}.{there}")


def _refuse_clashes(outputs: Sequence[Path], options: RunOptions) -> None:
    written = {path.resolve() for path in outputs}
    for name, path in (("--ledger", ledger_path(options.get("ledger"))), ("--record", options.get("record"))):
        if path and Path(path).resolve() in written:
            raise InputError(f"{path} is the file of {name} and would be written over. Choose another name with -o.")


def _fail_if_not_done(summary: "Summary", max_reject_rate: float | None) -> None:
    if summary.pending:
        pending = counted(summary.pending, "text is", "texts are")
        raise CotejarError(f"{summary.pending_cause} {pending} pending; the same command goes on from here.")
    # A text that lost some of its records counts too, or a pile could lose half of each and pass.
    rate = (summary.rejected + summary.partly_saved) / max(summary.answered, 1)
    if max_reject_rate is not None and rate > max_reject_rate:
        raise CotejarError(
            f"{rate:.1%} of the texts have a reject, which is over --max-reject-rate {max_reject_rate:g}."
        )
