"""`cotejar learn`."""

from pathlib import Path
from typing import Annotated

import typer

from cotejar.cli.input_options import input_options
from cotejar.cli.options import JsonFlag, LedgerOption, option, with_options
from cotejar.cli.output import report, warn
from cotejar.cli.task_options import Fields, GivenTask, Many, MaxErrorRate, SchemaFile, TaskName
from cotejar.files.table import ReadOptions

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
    from cotejar.cli.learn_display import learning_progress, show_report
    from cotejar.files.dates import parse_date
    from cotejar.records.learning.api import gather, learn_from
    from cotejar.records.readers.learnt.reader import check_target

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
