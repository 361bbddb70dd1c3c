"""`cotejar eval`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from cotejar.cli.input_options import DateOrderOption, DecimalMarkOption, ReferenceDate
from cotejar.cli.options import JsonFlag, with_options
from cotejar.cli.output import counted, report
from cotejar.cli.run_options import run_options
from cotejar.cli.task_options import GivenTask, MaxErrorRate, task_options
from cotejar.core.errors import CotejarError, InputError
from cotejar.engine.options import RunOptions

Cases = Annotated[Path, typer.Argument(metavar="CASES", help='JSON Lines of {"text", "expected"}, or a table.')]


@with_options(given=task_options, options=run_options)
def evaluate(
    cases: Cases,
    *,
    given: GivenTask,
    reference_date: ReferenceDate = None,
    date_order: DateOrderOption = None,
    decimal_mark: DecimalMarkOption = None,
    max_error_rate: MaxErrorRate = None,
    as_json: JsonFlag = False,
    options: RunOptions,
) -> None:
    """Extract from labelled cases, and count right, wrong and missed records."""
    from cotejar.cli.eval_display import show_evaluation
    from cotejar.cli.extract_display import Display
    from cotejar.engine.sync import run_sync
    from cotejar.files.dates import parse_date
    from cotejar.records.measure.evaluation import run_evaluation
    from cotejar.records.measure.summary import Summary
    from cotejar.records.preparing import cases_in

    if not given.has_schema:
        raise InputError("Say what the cases are labelled with, by --schema FILE or --fields.")
    task = replace(given.make(), date_order=date_order, decimal_mark=decimal_mark)
    labelled = cases_in(cases, task.schema)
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
