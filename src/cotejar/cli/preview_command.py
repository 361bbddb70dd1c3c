"""`cotejar preview`."""

from typing import Annotated

from cotejar.cli import record_options as shared
from cotejar.cli.options import JsonFlag
from cotejar.cli.output import report, warn
from cotejar.cli.record_options import option
from cotejar.core.errors import InputError
from cotejar.files.table import ReadOptions

All = Annotated[bool, option("--all", None, "Show every row, not just the first of each file.")]
ShowPrompt = Annotated[bool, option("--prompt", None, "Show the whole prompt for the first text.")]
ModelName = Annotated[str | None, option("--model", "MODEL", "The model to estimate for. It is not called.")]
BaseUrl = Annotated[str | None, option("--base-url", "URL", "As for extract. It is not contacted.")]


def preview(
    inputs: shared.Inputs,
    show_all: All = False,
    show_prompt: ShowPrompt = False,
    schema: shared.SchemaFile = None,
    fields: shared.Fields = None,
    examples: shared.Examples = None,
    instructions: shared.Instructions = None,
    many: shared.Many = False,
    text_column: shared.TextColumn = None,
    id_column: shared.IdColumn = None,
    keep_columns: shared.KeepColumns = None,
    sheet: shared.Sheet = None,
    encoding: shared.Encoding = None,
    header: shared.Header = None,
    read_as: shared.ReadAs = None,
    reference_date: shared.ReferenceDate = None,
    date_column: shared.DateColumn = None,
    date_order: shared.DateOrderOption = None,
    no_mask: shared.NoMask = False,
    pack: shared.Pack = 1,
    model: ModelName = None,
    base_url: BaseUrl = None,
    as_json: JsonFlag = False,
) -> None:
    """Show how files are read, what would be sent and what it would cost. Calls no model."""
    from cotejar.cli.preview_display import show
    from cotejar.engine.options import Settings
    from cotejar.models.registry import open_model
    from cotejar.records.preview import make_preview
    from cotejar.records.task import make_task

    task = None
    if (source := shared.schema_source(schema, fields)) is not None:
        task = make_task(source, examples, instructions=instructions, many=many, mask=not no_mask, pack=pack)
    elif examples or instructions or show_prompt or pack != 1:
        raise InputError("--examples, --instructions, --pack and --prompt need --schema or --fields.")
    kept = shared.column_names(keep_columns)
    reading = ReadOptions(
        text_column, id_column, kept, sheet, encoding, reference_date, date_column, date_order, header, read_as
    )
    opened = open_model(Settings.of({"model": model}).model, base_url=base_url)
    found = make_preview(inputs, reading, task, opened, mask=not no_mask, every_row=show_all, warn=warn)
    report(found.as_json())
    if not as_json:
        show(found, with_prompt=show_prompt)
