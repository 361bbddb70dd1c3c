"""`cotejar preview`."""

from typing import Annotated

from cotejar.cli.options import GivenTask, Inputs, JsonFlag, input_options, option, task_options, with_options
from cotejar.cli.terminal import counted, describe_cost, one_line, print_table, report, say, warn
from cotejar.errors import InputError
from cotejar.extraction.preview import FilePreview, Preview
from cotejar.inputs.table import ReadOptions, as_text
from cotejar.messages import tr

# JOINED: `cotejar preview`.

All = Annotated[bool, option("--all", None, "Show every row, not just the first of each file.")]
ShowPrompt = Annotated[bool, option("--prompt", None, "Show the whole prompt for the first text.")]
ModelName = Annotated[str | None, option("--model", "MODEL", "The model to estimate for. It is not called.")]
BaseUrl = Annotated[str | None, option("--base-url", "URL", "As for extract. It is not contacted.")]


@with_options(given=task_options, reading=input_options)
def preview(
    inputs: Inputs,
    *,
    show_all: All = False,
    show_prompt: ShowPrompt = False,
    given: GivenTask,
    reading: ReadOptions,
    model: ModelName = None,
    base_url: BaseUrl = None,
    as_json: JsonFlag = False,
) -> None:
    """Show how files are read, what would be sent and what it would cost. Calls no model."""
    from cotejar.extraction.preview import make_preview
    from cotejar.models.registry import open_model
    from cotejar.options import Settings

    task, options = given.make() if given.has_schema else None, given.options
    if not task and (options["examples"] or options["instructions"] or show_prompt or options["pack"] != 1):
        raise InputError(tr("--examples, --instructions, --pack and --prompt need --schema or --fields."))
    opened = open_model(Settings.of({"model": model}).model, base_url=base_url)
    found = make_preview(inputs, reading, task, opened, mask=options["mask"], every_row=show_all, warn=warn)
    report(found.as_json())
    if not as_json:
        show(found, with_prompt=show_prompt)


# JOINED: What `preview` shows people.

_SHOWN_COLUMNS = 8


def show(preview: Preview, *, with_prompt: bool) -> None:
    shown = [file for file in preview.files if file.rows or file.is_unclear or not file.row_count]
    for file in shown:
        _show_file(file, "sent, with stand-ins" if preview.masked else "sent")
    if hidden := len(preview.files) - len(shown):
        say(tr("And {hidden}; --all shows them.\n", hidden=counted(hidden, "more file")))
    for message in preview.prompt if with_prompt else ():
        say(f"[{message.role}]\n{message.content}\n")
    if preview.estimate.texts:
        _show_estimate(preview)


def _show_file(file: FilePreview, heading: str) -> None:
    table = file.table
    say(f"{one_line(table.name)}: {table.how}; {counted(file.row_count, 'row')}.")
    if table.columns:
        say(tr("Columns: {columns}", columns=one_line(", ".join(table.columns), 600)))
    if file.is_unclear:
        candidates = one_line(", ".join(table.candidates or table.columns), 600)
        say(
            tr(
                "It is not plain which column holds the text. Pass --text-column with one of: {candidates}",
                candidates=candidates,
            )
        )
    elif table.text_column:
        say(tr("Text: {value}", value=one_line(" and ".join(filter(None, (table.subject_column, table.text_column))))))
    if file.rows:
        say()
        _show_rows(file, heading)
    if 0 < len(file.rows) < file.row_count:
        say(tr("… and {row_count:,} more; --all shows them.", row_count=file.row_count - len(file.rows)))
    say()


def _show_rows(file: FilePreview, heading: str) -> None:
    if file.sent:
        print_table(["_id", heading], [[text.id, one_line(text.text, 400)] for text in file.sent])
        return
    columns = file.table.columns[:_SHOWN_COLUMNS]
    rows = [[row.number, *(one_line(as_text(row.cells.get(name)), 60) for name in columns)] for row in file.rows]
    print_table(["row", *columns], rows)


def _show_estimate(preview: Preview) -> None:
    estimate, usage = preview.estimate, preview.estimate.usage
    free = [
        f"{count:,} {kind}" for count, kind in ((estimate.repeats, "repeated"), (estimate.unasked, "blank")) if count
    ]
    texts = counted(estimate.texts, "text") + (f" (no call for {' and '.join(free)})" if free else "")
    if estimate.reader_share:
        say(
            tr(
                "If the texts are like its labels, the learnt reader settles about {reader_share:.0%} of them.",
                reader_share=estimate.reader_share,
            )
        )
    say(tr("{texts}: {calls} to {name}.", texts=texts, calls=counted(usage.calls, "call"), name=preview.model.name))
    if preview.has_schema:
        tokens = f"{usage.input_tokens:,} input and {usage.output_tokens:,} output tokens"
        say(
            tr(
                "About {tokens}, cost {cost}. Repairs and reasoning add to that.",
                tokens=tokens,
                cost=describe_cost(usage.cost),
            )
        )
    else:
        say(
            tr(
                "The texts alone are about {input_tokens:,} tokens. Add --schema or --fields for the whole cost.",
                input_tokens=usage.input_tokens,
            )
        )
    if preview.model.traits.embedded:
        say(tr("This model runs here, so nothing leaves the machine."))
