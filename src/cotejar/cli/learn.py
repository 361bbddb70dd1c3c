"""`cotejar learn`. It shows its progress, and then what cross-validation says to expect."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cotejar.cli.parser import Argument, Json, UsageError
from cotejar.cli.terminal import (
    describe_labels,
    first_of,
    one_line,
    print_table,
    printable,
    progress_bar,
    report,
    say,
    warn,
)
from cotejar.messages import tr, trn
from cotejar.options import (
    InputOptions,
    LabelledFor,
    Ledger,
    Many,
    MaxErrorRate,
    Option,
    SchemaOptions,
    SheetOptions,
    TaskName,
)

if TYPE_CHECKING:
    from cotejar.readers.learnt.report import Report

_SHOWN_SUSPECTS = 15
_LABELS = tr('JSON Lines of {"text", "expected"}, or tables with a column for each field. Default: the stored labels.')


def learn(
    labels: Annotated[list[Path] | None, Argument(_LABELS, "[LABELS...]")],
    schema: SchemaOptions,
    output: Annotated[Path | None, Option(tr("The file for extract's --reader."), "READER", flags="-o --output")],
    task: TaskName,
    instructions: LabelledFor,
    many: Many,
    max_error_rate: MaxErrorRate,
    given: InputOptions,
    of_sheets: SheetOptions,
    ledger: Ledger,
    as_json: Json,
) -> None:
    from cotejar.extraction.setup import read_options, reference_day, schema_source
    from cotejar.learning.api import gather, learn_from
    from cotejar.readers.learnt.reader import check_target
    from cotejar.sheet.columns import fields_line

    if output is None:
        raise UsageError(tr("Missing option {flag}.", flag="-o / --output"))
    reading = read_options(given)
    check_target(output)
    day = reference_day(reading.reference_date, reading.date_order)
    source, asked = (
        schema_source(schema) if schema else None,
        {"many": many, "task": task, "instructions": instructions},
    )
    described, found, sheets = gather(labels, source, reading, of_sheets, ledger, warn, **asked)
    if not schema:
        say(tr("The texts are in {column!r}.", column=sheets[0].text_column))
        say(tr("The fields are {fields}", fields=fields_line(described.schema)))
    with following(tr("Learning from {labels}", labels=describe_labels(len(found)))) as on_step:
        reader = learn_from(found, described, max_error_rate, day, warn, on_step)
    reader.save(output)
    suspects, unfinished = [*map(asdict, reader.suspects)], sum(sheet.unfinished for sheet in sheets)
    report(reader.report.as_json() | {"output": output, "unfinished": unfinished, "suspects": suspects})
    _show(reader.report)
    show_suspects(suspects)
    say(tr("Wrote the reader to {file}. Read a pile with it: cotejar extract ... --reader {file}", file=output))


@contextmanager
def following(*stages: str) -> Iterator[Callable[[int, int], None]]:
    """A bar for the steps that are done, which goes on to the next stage when they start again."""
    progress, waiting = progress_bar(counts=False), [*stages]
    bar = progress.add_task(printable(waiting.pop(0)))

    def on_step(done: int, total: int) -> None:
        if waiting and done < progress.tasks[0].completed:
            progress.reset(bar, description=printable(waiting.pop(0)))
        progress.update(bar, completed=done, total=total)
        # No sooner, or it would draw over the bar of the encoder's download.
        progress.start()

    try:
        yield on_step
    finally:
        progress.stop()


def show_suspects(suspects: Sequence[Mapping[str, Any]]) -> None:
    from cotejar.learning.api import describe_suspect

    rows = [[one["row"], one_line(describe_suspect(one), 100)] for one in suspects[:_SHOWN_SUSPECTS]]
    print_table([tr("Row"), tr("Why")], rows, first_of(tr("Labels that look wrong"), len(rows), len(suspects)))


def _show(report: "Report") -> None:
    if report.records:
        rows = [[name, one.labelled, one.wrong_drafts, one.wrong_saved] for name, one in report.fields.items()]
        print_table([tr("Field"), tr("Labelled"), tr("Wrong in drafts"), tr("Wrong when saved")], rows)
        for line in _expectations(report):
            say(line)
    for warning in report.warnings:
        warn(warning)


def _expectations(report: "Report") -> Iterator[str]:
    from cotejar.evaluation.calibration import share

    yield tr("Each of {labels} was read by a reader that had not seen it.", labels=describe_labels(report.labels))
    if report.too_few_labels:
        records = trn("{n:,} record", "{n:,} records", report.records)
        yield tr("{right:,} of {records} were drafted right.", right=report.right_drafts, records=records)
        return
    settles = tr("It will settle about {share:.0%} of such texts, at a confidence of {threshold:g} or more.")
    yield settles.format(share=report.settled, threshold=report.threshold)
    if report.saved:
        wrong = share(report.wrong, report.saved)
        yield tr(
            "Of the records that it saves, about {share:.1%} will be wrong ({wrong:,} of {saved:,}; 95% interval "
            "{low:.0%} to {high:.0%})."
        ).format(share=wrong.value, wrong=report.wrong, saved=report.saved, low=wrong.low, high=wrong.high)
    if report.missed:
        records = trn("{n:,} labelled record", "{n:,} labelled records", report.missed)
        yield tr("It missed {records} in the texts that it settled.", records=records)
    if (half := report.right_drafts_with_half) is not None:
        advice = tr("More labels would help") if report.more_labels_would_help else tr("More labels would add little")
        evidence = tr("{now:.0%} of all its drafts are right, and {before:.0%} with half as many labels.")
        yield advice + ": " + evidence.format(now=report.right_drafts / report.records, before=half / report.records)
