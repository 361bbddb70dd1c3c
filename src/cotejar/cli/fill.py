"""`cotejar fill` and `cotejar suggest`."""

from pathlib import Path
from typing import Annotated

from cotejar.cli.learn import following, show_suspects
from cotejar.cli.parser import Argument, Inputs, Json
from cotejar.cli.terminal import language, note, print_table, report, say, warn
from cotejar.errors import CotejarError
from cotejar.messages import tr, trn
from cotejar.options import FillOptions, InputOptions, Option, RunOptions, SchemaOptions


def fill(
    path: Annotated[Path, Argument(tr("A table of which some rows are filled in."), "SHEET")],
    schema: SchemaOptions,
    own: FillOptions,
    reading: InputOptions,
    run: RunOptions,
    send_labels: Annotated[bool, Option(tr("Let a hosted model see some filled rows, as examples."))],
    as_json: Json,
) -> None:
    from cotejar.extraction.fill import fill_file
    from cotejar.extraction.setup import schema_source

    options = {**own, **reading, **run, "language": language(), "send_labels": send_labels}
    with following(tr("Learning"), tr("Reading")) as on_step:
        done = fill_file(path, schema_source(schema) if schema else None, options, warn, on_step)
    report(done.as_json())
    *roles, counts = done.lines()
    for line in roles:
        say(line)
    rows = [[name, one["sure"], one["doubtful"]] for name, one in done.columns.items()]
    print_table([tr("Column"), tr("Sure"), tr("Doubtful")], rows)
    show_suspects(done.suspects)
    say(counts)
    say(tr("Wrote {what}.", what=done.output))
    if done.review:
        advice = tr("Correct the rows to review and clear their _status. Then run: cotejar fill {file} -o {file}")
        say(advice.format(file=f'"{done.output}"' if " " in str(done.output) else done.output))
    if done.pending:
        raise CotejarError(trn("The model left {n:,} row unread.", "The model left {n:,} rows unread.", done.pending))


def suggest(inputs: Inputs, reading: InputOptions, run: RunOptions, as_json: Json) -> None:
    from cotejar.extraction import suggest
    from cotejar.extraction.setup import read_options
    from cotejar.inputs.api import read_texts

    fields = suggest.suggest(read_texts(inputs, read_options(reading), warn), **run)
    report({"fields": fields})
    say(fields)
    if "model" not in run:
        note(tr("These come from the dates, numbers and labels in the texts. --model local also finds what they mean."))
