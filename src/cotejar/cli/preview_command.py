"""`cotejar preview`."""

from typing import Annotated

from cotejar.cli.input_options import Inputs, input_options
from cotejar.cli.options import JsonFlag, option, with_options
from cotejar.cli.output import report, warn
from cotejar.cli.task_options import GivenTask, task_options
from cotejar.core.errors import InputError
from cotejar.files.table import ReadOptions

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
    from cotejar.cli.preview_display import show
    from cotejar.engine.options import Settings
    from cotejar.models.registry import open_model
    from cotejar.records.measure.preview import make_preview

    task, options = given.make() if given.has_schema else None, given.options
    if not task and (options["examples"] or options["instructions"] or show_prompt or options["pack"] != 1):
        raise InputError("--examples, --instructions, --pack and --prompt need --schema or --fields.")
    opened = open_model(Settings.of({"model": model}).model, base_url=base_url)
    found = make_preview(inputs, reading, task, opened, mask=options["mask"], every_row=show_all, warn=warn)
    report(found.as_json())
    if not as_json:
        show(found, with_prompt=show_prompt)
