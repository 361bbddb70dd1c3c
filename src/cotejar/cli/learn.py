"""`cotejar learn`. It shows its progress, and then what cross-validation says to expect."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cotejar.cli.parser import Argument, Json, UsageError
from cotejar.cli.terminal import describe_labels, print_table, printable, progress_bar, report, say, warn
from cotejar.messages import tr, trn
from cotejar.options import InputOptions, LabelledFor, Ledger, Many, MaxErrorRate, Option, SchemaOptions, TaskName

if TYPE_CHECKING:
    from cotejar.readers.learnt.report import Report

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
    ledger: Ledger,
    as_json: Json,
) -> None:
    from cotejar.extraction.setup import prepare_task, read_options, reference_day, schema_source
    from cotejar.learning.api import gather, learn_from
    from cotejar.readers.learnt.reader import check_target

    if output is None:
        raise UsageError(tr("Missing option {flag}.", flag="-o / --output"))
    described = prepare_task(schema_source(schema), many=many, task=task, instructions=instructions)
    reading = read_options(given)
    check_target(output)
    day = reference_day(reading.reference_date, reading.date_order)
    found = gather(labels, described, reading, ledger, warn)
    progress = progress_bar(counts=False)
    bar = progress.add_task(printable(tr("Learning from {labels}", labels=describe_labels(len(found)))))

    def on_step(done: int, total: int) -> None:
        progress.update(bar, completed=done, total=total)
        # No sooner, or it would draw over the bar of the encoder's download.
        progress.start()

    try:
        reader = learn_from(found, described, max_error_rate, day, warn, on_step)
    finally:
        progress.stop()
    reader.save(output)
    report(reader.report.as_json() | {"output": output})
    _show(reader.report)
    say(tr("Wrote the reader to {file}. Read a pile with it: cotejar extract ... --reader {file}", file=output))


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
