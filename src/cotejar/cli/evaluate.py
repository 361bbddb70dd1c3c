"""`cotejar eval`."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from cotejar.cli.options import (
    DateOrderOption,
    DecimalMarkOption,
    GivenTask,
    JsonFlag,
    MaxErrorRate,
    ReferenceDate,
    run_options,
    task_options,
    with_options,
)
from cotejar.cli.terminal import counted, describe_cost, describe_usage, one_line, print_table, report, say
from cotejar.errors import CotejarError, InputError
from cotejar.evaluation.calibration import Share, share
from cotejar.evaluation.scores import Evaluation, ScoredCase
from cotejar.extraction.summary import Summary
from cotejar.messages import tr
from cotejar.model import Usage
from cotejar.options import RunOptions

# JOINED: `cotejar eval`.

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
    from cotejar.cli.extract import Display
    from cotejar.evaluation.api import run_evaluation
    from cotejar.extraction.setup import cases_in
    from cotejar.extraction.summary import Summary
    from cotejar.inputs.dates import parse_date
    from cotejar.util.loops import run_sync

    if not given.has_schema:
        raise InputError(tr("Say what the cases are labelled with, by --schema FILE or --fields."))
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
            tr(
                "{pending_cause} {pending} pending and not scored; the same command goes on from here.",
                pending_cause=summary.pending_cause,
                pending=pending,
            )
        )


# JOINED: What `eval` shows people: the details first, so that the totals stay on the screen.

SHOWN_ROWS = 10
_SHOWN_THRESHOLDS = (0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def show_evaluation(evaluation: Evaluation) -> None:
    if not evaluation.cases:
        return
    summary = evaluation.summary
    mistakes = sorted(evaluation.mistakes, key=lambda case: case.verdict != "wrong")
    title = "Mistakes" + (f" (first {SHOWN_ROWS} of {len(mistakes):,})" if len(mistakes) > SHOWN_ROWS else "")
    _table(title, ["case", "verdict", "expected", "got"], [_mistake(case) for case in mistakes[:SHOWN_ROWS]])
    errors: list[list[object]] = [[name, *kinds.values()] for name, kinds in evaluation.field_errors.items()]
    _table("Errors by field", ["field", "left null", "not labelled", "different"], errors)
    rejects: list[list[object]] = [
        [reason, name, count] for (reason, name), count in summary.groups.most_common(SHOWN_ROWS)
    ]
    _table("Rejects by reason and field", ["reason", "field", "count"], rejects)
    _table("By confidence", ["at least", "right", "wrong", "wrong share", "95% interval"], list(_curve(evaluation)))
    if len(summary.models) > 1:
        _table("Models", ["model", "cases", "calls", "cost"], [_model(summary, name) for name in summary.models])

    labelled, saved = counted(evaluation.labelled, "labelled record"), counted(summary.records, "saved record")
    totals = [
        ["right", evaluation.right, *_share(evaluation.right_rate), labelled],
        ["wrong", evaluation.wrong, *_share(evaluation.error_rate), saved],
        ["missed", evaluation.missed, *_share(evaluation.miss_rate), labelled],
    ]
    title = counted(summary.answered, "case") + (f", without {summary.pending:,} pending" if summary.pending else "")
    _table(title, ["", "records", "share", "95% interval", "of"], totals)
    for line in _remarks(evaluation):
        say(line)


def _mistake(case: ScoredCase) -> list[object]:
    saved = [record.data for record in case.outcome.records]
    labels = case.case.records
    if len(saved) == len(labels) == 1:
        differing = [name for name in labels[0] if any(_is_under(error.field, name) for error in case.score.errors)]
        saved, labels = ([{name: records[0].get(name) for name in differing}] for records in (saved, labels))
    got = _records(saved) if saved else f"rejected: {case.outcome.reason}"
    return [one_line(case.case.id, 40), case.verdict, _records(labels) if labels else "no record", got]


def _is_under(field: str, name: str) -> bool:
    return field == name or field.startswith(f"{name}.")


def _records(records: Sequence[object]) -> str:
    return one_line(", ".join(json.dumps(record, ensure_ascii=False) for record in records), 70)


def _curve(evaluation: Evaluation) -> Iterator[list[object]]:
    chosen = evaluation.calibration.threshold if evaluation.calibration else None
    for position, point in enumerate(evaluation.curve):
        if point.saved and (position == 0 or point.threshold in (*_SHOWN_THRESHOLDS, chosen)):
            yield [f"{point.threshold:g}", point.right, point.wrong, *_share(share(point.wrong, point.saved))]


def _model(summary: Summary, name: str) -> list[object]:
    usage = summary.usage_by_model.get(name, Usage())
    return [name, summary.texts_by_model[name], usage.calls, describe_cost(usage.cost)]


def _share(part: Share) -> tuple[str, str]:
    return ("", "") if part.value is None else (f"{part.value:.1%}", f"{part.low:.1%} to {part.high:.1%}")


def _remarks(evaluation: Evaluation) -> Iterator[str]:
    summary = evaluation.summary
    if evaluation.spurious:
        yield f"{counted(evaluation.spurious, 'wrong record has', 'wrong records have')} no labelled record at all."
    if summary.fallback:
        yield f"The fallback model answered {counted(summary.fallback, 'case')}."
    if summary.recorded:
        yield f"Recorded replies, not a live model, answered {counted(summary.recorded, 'case')}."
    if summary.calibration:
        yield summary.calibration.message
    yield from (f"Hint: {hint}" for hint in summary.advice)
    usage, cases = summary.usage, summary.answered
    yield f"{describe_usage(usage, summary.seconds)}."
    if usage.calls:
        tokens = (usage.input_tokens + usage.output_tokens) / cases
        yield f"A case: {tokens:,.0f} tokens, {summary.seconds / cases:.2f} s."
    if usage.calls < cases and not summary.recorded:
        yield "Replies from the ledger add no tokens or time; --fresh asks for them again."


def _table(title: str, headers: list[str], rows: list[list[object]]) -> None:
    if rows:
        print_table(headers, rows, title=title)
        say()
