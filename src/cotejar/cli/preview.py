"""`cotejar preview`: how files are read, what would be sent and what it would cost."""

from typing import TYPE_CHECKING, Annotated

from cotejar.cli.parser import Inputs, Json
from cotejar.cli.terminal import describe_calls, describe_cost, describe_texts, one_line, print_table, report, say, warn
from cotejar.errors import InputError
from cotejar.messages import joined, listed, tr, trn
from cotejar.options import InputOptions, Option, SchemaOptions, Settings, TaskOptions

if TYPE_CHECKING:
    from cotejar.extraction.preview import FilePreview, Preview

_SHOWN_COLUMNS = 8


def preview(
    inputs: Inputs,
    every_row: Annotated[bool, Option(tr("Show every row, not just the first of each file."), flags="--all")],
    prompt: Annotated[bool, Option(tr("Show the whole prompt for the first text."))],
    schema: SchemaOptions,
    options: TaskOptions,
    reading: InputOptions,
    model: Annotated[str | None, Option(tr("The model to estimate for. It is not called."), "MODEL")],
    base_url: Annotated[str | None, Option(tr("As for extract. It is not contacted."), "URL")],
    as_json: Json,
) -> None:
    from cotejar.extraction.preview import make_preview
    from cotejar.extraction.setup import prepare_task, read_options, schema_source
    from cotejar.models.registry import open_model

    task = prepare_task(schema_source(schema), **options) if schema else None
    if not task and (options.get("examples") or options.get("instructions") or prompt or options["pack"] != 1):
        raise InputError(tr("--examples, --instructions, --pack and --prompt need --schema or --fields."))
    opened = open_model(Settings.of({"model": model}).model, base_url=base_url)
    found = make_preview(
        inputs, read_options(reading), task, opened, mask=options["mask"], every_row=every_row, warn=warn
    )
    report(found.as_json())
    if as_json:
        return
    shown = [file for file in found.files if file.rows or file.is_unclear or not file.row_count]
    for file in shown:
        _show_file(file, tr("sent, with stand-ins") if found.masked else tr("sent"))
    if hidden := len(found.files) - len(shown):
        say(trn("And {n:,} more file; --all shows them.", "And {n:,} more files; --all shows them.", hidden) + "\n")
    for message in found.prompt if prompt else ():
        say(f"[{message.role}]\n{message.content}\n")
    if found.estimate.texts:
        _show_estimate(found)


def _show_file(file: "FilePreview", heading: str) -> None:
    table = file.table
    say(joined("", [one_line(table.name), ": ", table.how, "; ", trn("{n:,} row", "{n:,} rows", file.row_count), "."]))
    if table.columns:
        say(tr("Columns: {columns}", columns=one_line(", ".join(table.columns), 600)))
    if file.is_unclear:
        unclear = tr("It is not plain which column holds the text. Pass --text-column with one of: {columns}")
        say(unclear.format(columns=one_line(", ".join(table.candidates or table.columns), 600)))
    elif table.text_column:
        say(tr("Text: {columns}", columns=one_line(listed(filter(None, (table.subject_column, table.text_column))))))
    if file.rows:
        say()
        _show_rows(file, heading)
    if 0 < len(file.rows) < file.row_count:
        say(tr("… and {count:,} more; --all shows them.", count=file.row_count - len(file.rows)))
    say()


def _show_rows(file: "FilePreview", heading: str) -> None:
    from cotejar.inputs.table import as_text

    if file.sent:
        print_table(["_id", heading], [[text.id, one_line(text.text, 400)] for text in file.sent], end="")
        return
    columns = file.table.columns[:_SHOWN_COLUMNS]
    rows = [[row.number, *(one_line(as_text(row.cells.get(name)), 60) for name in columns)] for row in file.rows]
    print_table([tr("row"), *columns], rows, end="")


def _show_estimate(preview: "Preview") -> None:
    estimate, usage = preview.estimate, preview.estimate.usage
    texts = describe_texts(estimate.texts)
    free = [trn("1 repeated", "{n:,} repeated", estimate.repeats)] * bool(estimate.repeats)
    free += [tr("{count:,} blank", count=estimate.unasked)] * bool(estimate.unasked)
    if free:
        texts = tr("{texts} (no call for {free})", texts=texts, free=listed(free))
    if share := estimate.reader_share:
        say(tr("If the texts are like its labels, the learnt reader settles about {share:.0%} of them.", share=share))
    say(tr("{texts}: {calls} to {model}.", texts=texts, calls=describe_calls(usage.calls), model=preview.model.name))
    if preview.has_schema:
        cost = tr("About {input:,} input and {output:,} output tokens, cost {cost}. Repairs and reasoning add to that.")
    else:
        cost = tr("The texts alone are about {input:,} tokens. Add --schema or --fields for the whole cost.")
    say(cost.format(input=usage.input_tokens, output=usage.output_tokens, cost=describe_cost(usage.cost)))
    if preview.model.traits.embedded:
        say(tr("This model runs here, so nothing leaves the machine."))
