"""`cotejar eval`."""

from pathlib import Path
from typing import Annotated

import typer

from cotejar.cli import record_options as shared
from cotejar.cli.extract_command import Escalate, MaxErrorRate, MinConfidence, Repairs
from cotejar.cli.options import JsonFlag, with_run_options
from cotejar.cli.output import counted, report
from cotejar.core.errors import CotejarError, InputError
from cotejar.engine.options import RunOptions

Cases = Annotated[Path, typer.Argument(metavar="CASES", help='JSON Lines of {"text", "expected"}.')]


@with_run_options
def evaluate(
    cases: Cases,
    schema: shared.SchemaFile = None,
    fields: shared.Fields = None,
    examples: shared.Examples = None,
    instructions: shared.Instructions = None,
    many: shared.Many = False,
    repairs: Repairs = 1,
    reference_date: shared.ReferenceDate = None,
    date_order: shared.DateOrderOption = None,
    no_mask: shared.NoMask = False,
    pack: shared.Pack = 1,
    escalate: Escalate = None,
    min_confidence: MinConfidence = None,
    max_error_rate: MaxErrorRate = None,
    as_json: JsonFlag = False,
    *,
    options: RunOptions,
) -> None:
    """Extract from labelled cases, and count right, wrong and missed records."""
    from cotejar.cli.eval_display import show_evaluation
    from cotejar.cli.extract_display import Display
    from cotejar.engine.sync import run_sync
    from cotejar.files.cases import read_cases
    from cotejar.files.dates import parse_date
    from cotejar.records.evaluation import run_evaluation
    from cotejar.records.summary import Summary
    from cotejar.records.task import make_task

    source = shared.schema_source(schema, fields)
    if source is None:
        raise InputError("Say what the cases are labelled with, by --schema FILE or --fields.")
    task = make_task(
        source,
        examples,
        instructions=instructions,
        repairs=repairs,
        many=many,
        mask=not no_mask,
        pack=pack,
        escalate=escalate,
        min_confidence=min_confidence,
    )
    labelled = read_cases(cases)
    day = parse_date(reference_date, date_order, "--reference-date") if reference_date else None

    summary = Summary()
    display = Display(task.schema, summary)
    try:
        with display.progress(len(labelled)):
            evaluation = run_sync(run_evaluation(task, labelled, max_error_rate, day, options, summary, display.add))
    finally:
        report(summary.as_json())
    report(evaluation.as_json())
    show_evaluation(evaluation)
    if summary.pending:
        pending = counted(summary.pending, "case is", "cases are")
        raise CotejarError(
            f"{summary.pending_cause} {pending} pending and not scored; the same command goes on from here."
        )
