"""`cotejar learn`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from cotejar.cli.options import (
    Fields,
    GivenTask,
    JsonFlag,
    LedgerOption,
    Many,
    MaxErrorRate,
    SchemaFile,
    TaskName,
    input_options,
    option,
    with_options,
)
from cotejar.cli.terminal import console, counted, print_table, report, say, warn
from cotejar.evaluation.calibration import share
from cotejar.inputs.table import ReadOptions
from cotejar.learning.teach import OnStep
from cotejar.messages import tr
from cotejar.readers.learnt.report import Report

# JOINED: `cotejar learn`.

LabelFiles = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[LABELS...]",
        help='JSON Lines of {"text", "expected"}, or tables with a column for each field. Default: the stored labels.',
    ),
]
Output = Annotated[Path, typer.Option("-o", "--output", metavar="READER", help="The file for extract's --reader.")]
Learn = Annotated[bool, option("--learn", None, "Teach a reader from the model's records, and let it take over.")]
SaveReader = Annotated[Path | None, option("--save-reader", "READER", "Keep the reader that --learn taught.")]


@with_options(reading=input_options)
def learn(
    labels: LabelFiles = None,
    *,
    schema: SchemaFile = None,
    fields: Fields = None,
    output: Output,
    task: TaskName = None,
    many: Many = False,
    max_error_rate: MaxErrorRate = None,
    reading: ReadOptions,
    ledger: LedgerOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Teach a reader from labelled texts. It reads a pile in seconds, with no language model."""
    from cotejar.inputs.dates import parse_date
    from cotejar.learning.api import gather, learn_from
    from cotejar.readers.learnt.reader import check_target

    described = GivenTask(schema, fields, {"many": many, "task": task}).make()
    check_target(output)
    written_day = reading.reference_date
    day = parse_date(str(written_day), reading.date_order, "--reference-date") if written_day else None
    found = gather(labels or None, described, reading, ledger, warn)
    with learning_progress(len(found)) as on_step:
        reader = learn_from(found, described, max_error_rate, day, warn, on_step)
    reader.save(output)
    report(reader.report.as_json() | {"output": output})
    show_report(reader.report, output)


# JOINED: What `learn` shows people: progress, then what cross-validation says to expect.


@contextmanager
def learning_progress(labels: int) -> Iterator[OnStep]:
    terminal = console(stderr=True)
    columns = BarColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
    progress = Progress(*columns, console=terminal, transient=True, disable=not terminal.is_terminal)
    bar = progress.add_task(f"Learning from {counted(labels, 'label')}")

    def on_step(done: int, total: int) -> None:
        progress.update(bar, completed=done, total=total)
        # No sooner, or it would draw over the bar of the encoder's download.
        progress.start()

    try:
        yield on_step
    finally:
        progress.stop()


def show_report(report: Report, output: Path) -> None:
    if report.records:
        rows = [[name, one.labelled, one.wrong_drafts, one.wrong_saved] for name, one in report.fields.items()]
        print_table(["Field", "Labelled", "Wrong in drafts", "Wrong when saved"], rows)
        say()
        for line in _expectations(report):
            say(line)
    for warning in report.warnings:
        warn(warning)
    say(tr("Wrote the reader to {output}. Read a pile with it: cotejar extract ... --reader {output}", output=output))


def _expectations(report: Report) -> Iterator[str]:
    yield f"Each of {counted(report.labels, 'label')} was read by a reader that had not seen it."
    if report.too_few_labels:
        yield f"{report.right_drafts:,} of {counted(report.records, 'record')} were drafted right."
        return
    yield f"It will settle about {report.settled:.0%} of such texts, at a confidence of {report.threshold:g} or more."
    if report.saved:
        wrong = share(report.wrong, report.saved)
        counts = f"{report.wrong:,} of {report.saved:,}; 95% interval {wrong.low:.0%} to {wrong.high:.0%}"
        yield f"Of the records that it saves, about {wrong.value:.1%} will be wrong ({counts})."
    if report.missed:
        yield f"It missed {counted(report.missed, 'labelled record')} in the texts that it settled."
    if (half := report.right_drafts_with_half) is not None:
        advice = "More labels would help" if report.more_labels_would_help else "More labels would add little"
        now, before = (f"{right / report.records:.0%}" for right in (report.right_drafts, half))
        yield f"{advice}: {now} of all its drafts are right, and {before} with half as many labels."
